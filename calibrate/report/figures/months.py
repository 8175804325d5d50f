"""Skill by the month of the start and the lead, where a seasonal barrier shows as a diagonal."""

import calendar
import math
from itertools import chain, pairwise

import matplotlib as mpl
import numpy as np
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.arrays import Floats
from calibrate.measures.pathwise import pathwise_scores, pathwise_terms
from calibrate.report.choices import main_forecasts
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.selection import Names, Run, select
from calibrate.study.results import NotApplicable
from calibrate.verification import Cases
from calibrate.verification.terms import scaled_pairs

_FEWEST_STARTS = 8  # in a month: a correlation over fewer tells nothing
_EDGES = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9)
# Orange below the correlation that sets the horizon, and ever darker blue above it.
_SHADES = ["#fdb863", "#fee8c8", *mpl.colormaps["Blues"](np.linspace(0.2, 0.95, 5))]


def month_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Correlation by the month of the start and the lead, for a monthly or seasonal record.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        One to draw beside the regression. By default all, or of many the main ones.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each forecast. A month with under eight verified starts is blank.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> months = pd.date_range("1980-01", "2009-12", freq="MS", name="date")
    >>> noise = pd.DataFrame({"x": np.random.default_rng(0).normal(size=360)}, months)
    >>> strategies = {"lim": {"model": "lim", "score": "likelihood"}}
    >>> study = {"data": {"validation": ["2000-01", "2009-12"]}, "strategies": strategies}
    >>> monthly = calibrate.tune(study, noise.ewm(alpha=0.1).mean(), out="runs/x", report=False)
    >>> report.month_figure(monthly)
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset, strategy)
    clock = results.verified[0].clock
    if clock.unit != "month" or clock.length >= 12:
        raise NotApplicable("It needs a record with steps of a month or a season.")
    shown = main_forecasts(results, strategy)
    months = np.unique(clock.year_month_day(shown[0].starts)[1])
    tables = [_correlations(each, months.tolist()) for each in shown]
    if all(np.isnan(each).all() for each in tables):
        raise NotApplicable(f"No month has {_FEWEST_STARTS} verified starts.")
    bins = [f"under {_EDGES[0]}", *(f"{a} to {b}" for a, b in pairwise(_EDGES))]
    bins.append(f"over {_EDGES[-1]}")
    figure, rows = canvas.subplots(
        (math.ceil(len(shown) / 2), min(len(shown), 2)),
        "Correlation by the month of the start",
        styles.marks(shown),
        {name: Patch(color=shade) for name, shade in zip(bins, _SHADES, strict=True)},
        height=0.145 * max(len(months), 7),
        xlabel=styles.lead_label(clock),
        count=len(shown),
    )
    names = [calendar.month_abbr[each] for each in months]
    shades, scale = ListedColormap(_SHADES), BoundaryNorm([-2, *_EDGES, 2], len(_SHADES))
    for panel, cases, table in zip(chain(*rows), shown, tables, strict=True):
        first, last = cases.leads[[0, -1]]
        cells = np.full((len(months), last - first + 1), np.nan)
        cells[:, cases.leads - first] = table
        extent = first - 0.5, last + 0.5, len(months) - 0.5, -0.5
        panel.imshow(cells, shades, scale, aspect="auto", interpolation="none", extent=extent)
        panel.set_yticks(range(len(months)), names)
        panel.count_axis(7, (1, 2, 3, 6, 10))
        panel.label(styles.name(cases), lookahead=cases.lookahead)
        panel.tabulate(cases.leads, dict(zip(names, table, strict=True)))
    return figure


def _correlations(cases: Cases, months: list[int]) -> Floats:
    """That of skill.csv, over the starts in each month, (months, leads)."""
    chosen = np.equal.outer(months, cases.clock.year_month_day(cases.starts)[1]) * 1.0
    known, terms = cases.known, pathwise_terms(*scaled_pairs(cases))
    sums: dict[str, Floats] = {
        name: chosen @ np.where(known, term, 0) for name, term in terms.items()
    }
    return np.where(sums["n"] >= _FEWEST_STARTS, pathwise_scores(sums)["correlation"], np.nan)
