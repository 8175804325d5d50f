"""The study file and its plug-ins, running it, and the run folder that results."""

from calibrate.study.catalogue import bundled, load_model, load_score
from calibrate.study.plan import Plan, make_plans
from calibrate.study.settings import Settings, Study, load_study

__all__ = [
    "Plan",
    "Settings",
    "Study",
    "bundled",
    "load_model",
    "load_score",
    "load_study",
    "make_plans",
]
