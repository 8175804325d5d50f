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
    "figures.arrays": ("arrays_figure",),
    "figures.canvas": ("save_figure",),
    "figures.climate": ("climate_figure", "free_run_figure", "predictability_figure"),
    "figures.conditions": ("folds_figure", "season_figure", "strength_figure", "year_figure"),
    "figures.events": ("event_skill_figure", "reliability_figure"),
    "figures.examples": ("phase_figure", "plume_figure"),
    "figures.fit": ("filter_figure", "fit_figure", "residual_figure", "states_figure"),
    "figures.horizons": ("horizon_figure",),
    "figures.months": ("month_figure",),
    "figures.outcomes": ("rank_figure", "series_figure"),
    "figures.outlook": ("forecast_figure",),
    "figures.pairs": ("pair_figure",),
    "figures.search": ("correlations_figure", "history_figure", "profile_figure"),
    "figures.skill": (
        "amplitude_figure",
        "columns_figure",
        "information_figure",
        "skill_figure",
        "spread_figure",
    ),
    "figures.starts": ("hidden_figure", "record_figure"),
    "figures.table": ("figure_table",),
    "figures.uncertainty": ("covariance_figure", "ellipse_figure"),
    "text.methods": ("methods_paragraph",),
    "page.writing": ("write_report",),
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
