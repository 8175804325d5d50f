"""The study file and its plug-ins, running it, and the run folder that results."""

from typing import TYPE_CHECKING

from calibrate.lazy import lazy_names

if TYPE_CHECKING:
    from calibrate.study.catalogue import bundled, load_model, load_score  # noqa: F401
    from calibrate.study.plan import Plan, make_plans  # noqa: F401
    from calibrate.study.settings import Settings, Study, load_study  # noqa: F401

# Imported on first use, so that `export` need not wait for the readers and the search.
_HOMES = {
    "catalogue": ("bundled", "load_model", "load_score"),
    "plan": ("Plan", "make_plans"),
    "settings": ("Settings", "Study", "load_study"),
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
