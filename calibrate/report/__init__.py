"""Sentences, tables and figures, and the page that gathers them."""

from calibrate.lazy import lazy_names

# Imported on first use, so that printing a sentence or a table need not wait for matplotlib.
_HOMES = {
    "climate": ("climate_figure", "free_run_figure", "predictability_figure"),
    "conditions": ("folds_figure", "season_figure", "strength_figure", "year_figure"),
    "events": ("event_skill_figure", "reliability_figure"),
    "examples": ("forecast_figure", "phase_figure", "plume_figure"),
    "fit": ("filter_figure", "fit_figure", "residual_figure", "states_figure"),
    "horizons": ("horizon_figure",),
    "layout": ("save_figure",),
    "outcomes": ("rank_figure", "series_figure"),
    "page": ("write_report",),
    "pairs": ("pair_figure",),
    "search": ("correlations_figure", "history_figure", "profile_figure"),
    "skill": (
        "amplitude_figure",
        "columns_figure",
        "information_figure",
        "skill_figure",
        "spread_figure",
    ),
    "starts": ("hidden_figure", "record_figure"),
    "uncertainty": ("covariance_figure", "ellipse_figure"),
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
