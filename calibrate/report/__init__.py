"""Sentences, tables and figures, and the page that gathers them.

Each figure function returns a matplotlib `Figure`, and takes those of these keywords that apply:

- `forecasts` names the strategies and baselines to draw. A figure of one strategy takes one name.
- `subset` picks the cases, by a name in skill.csv such as "strong", "season_DJF" or "year_2006".
- `size` is the figure's width and height in inches. Its text keeps its size.
- `ax` holds your own axes to draw in, one for each panel. A single one is divided among the panels.

Examples
--------
>>> figure = report.skill_figure(results, forecasts=["2", "regression"], size=(7, 5))
>>> report.save_figure(figure, "skill.pdf")
"""

from calibrate.lazy import lazy_names

# Imported on first use, so that printing a sentence or a table need not wait for matplotlib.
_HOMES = {
    "climate": ("climate_figure", "free_run_figure", "predictability_figure"),
    "conditions": ("folds_figure", "season_figure", "strength_figure", "year_figure"),
    "events": ("event_skill_figure", "reliability_figure"),
    "examples": ("phase_figure", "plume_figure"),
    "fit": ("filter_figure", "fit_figure", "residual_figure", "states_figure"),
    "horizons": ("horizon_figure",),
    "layout": ("save_figure",),
    "methods": ("methods_paragraph",),
    "numbers": ("figure_table",),
    "outlook": ("forecast_figure",),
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
