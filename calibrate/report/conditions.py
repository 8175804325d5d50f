"""Skill in parts of the validation period: by strength, season, year and fold."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from calibrate import mjo
from calibrate.data import Record
from calibrate.measures.pathwise import USEFUL_CORRELATION
from calibrate.report import curves
from calibrate.report.choices import chosen_lead, main_forecasts
from calibrate.report.colours import MUTED
from calibrate.report.layout import Style, duration, lead_label, new_figure
from calibrate.report.options import figure_function
from calibrate.report.selection import Selection
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import BASELINES, skill_bands
from calibrate.verification.baselines import GUIDED, REFERENCE

_FEWEST_YEARS = 3
_FEWEST_STARTS = 10  # in a year: a correlation over fewer tells nothing


@figure_function("several", subset=True)
def strength_figure(results: Results, strategy: str | None = None) -> Figure:
    """Strong against weak events, selected at the start and, using the outcome, at the end.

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
        Correlation and RMSE by lead, for each group of cases.

    Examples
    --------
    >>> report.strength_figure(results, forecasts=["2", "regression"])
    """
    subsets = {
        "strong": "Strong at the start",
        "weak": "Weak at the start",
        "strong_at_end_uses_outcome": "Strong at the end (uses the outcome)",
    }
    heading = f"Strong means an amplitude above {results.strong:g}"
    if not mjo.components(results.targets.columns):
        heading += f", in {curves.score_units(results.verified[0])}"
    return _by_subset(results, strategy, subsets, heading, ("correlation", "rmse"))


@figure_function("several", subset=True)
def season_figure(results: Results, strategy: str | None = None) -> Figure:
    """Correlation by the season in which a forecast starts.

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
        A panel for each season that has starts.

    Examples
    --------
    >>> report.season_figure(results, subset="strong")
    """
    subsets = {f"season_{name}": name for name in ("DJF", "MAM", "JJA", "SON")}
    return _by_subset(results, strategy, subsets, "By season of the start", ("correlation",))


@figure_function("several", subset=True)
def year_figure(results: Results, strategy: str | None = None, lead: int | None = None) -> Figure:
    """Skill at one lead by year of the start, above the outside index if there is one.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        One to draw beside the regression. By default all, or of many the main ones.
    lead : int, optional
        By default the lead of the comparison.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Correlation and RMSE by year.

    Examples
    --------
    >>> report.year_figure(results, lead=10)
    """
    lead, shown = chosen_lead(results, lead), main_forecasts(results, strategy)
    by_year = {}
    for each in shown:
        rows = curves.skill_of(results, each, None)
        rows = rows[(rows["lead"] == lead) & (rows["n"] >= _FEWEST_STARTS)]
        rows = rows[rows["subset"].str.startswith("year_")]
        by_year[each] = rows.set_index(rows["subset"].str.removeprefix("year_").astype(int))
    years = by_year[shown[0]].index
    if len(years) < _FEWEST_YEARS:
        raise NotApplicable(f"Skill by year needs {_FEWEST_YEARS} years of dated starts.")

    span = np.arange(years.min(), years.max() + 1)
    heading, key = f"At a lead of {duration(lead, shown[0].clock)}", curves.key_of(results, shown)
    shape, xlabel = (3 if results.outside else 2, 1), "Year of the start"
    figure, grid = new_figure(shape, heading, curves.marks(shown), key, height=1.3, xlabel=xlabel)
    panels = [panel for (panel,) in grid]
    for panel, score in zip(panels, ("correlation", "rmse"), strict=False):
        for each, rows in by_year.items():
            look: Style = curves.style(results, each) | {"marker": "o", "markersize": 3}
            panel.plot(span, rows[score].reindex(span), label=curves.title(each), **look)
    panels[0].guide(USEFUL_CORRELATION)
    panels[0].label("Correlation")
    panels[1].label(f"RMSE ({curves.score_units(shown[0])})")
    if results.outside:
        means = _yearly_means(results.outside).reindex(span)
        panels[2].bar(span, means, 0.7, color=MUTED)
        panels[2].tabulate(span, {results.outside.columns[0]: means})
        panels[2].guide(0)
        panels[2].label(f"{results.outside.columns[0]}, mean of the year")
    for panel in panels:
        panel.set_xlim(span[0] - 0.6, span[-1] + 0.6)
        panel.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]))
    return figure


@figure_function("several")
def folds_figure(results: Results) -> Figure:
    """Cross-validation: correlation over all folds, and the horizon in each.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Two panels.

    Examples
    --------
    >>> study = {
    ...     "data": {"training": ["2000-01-01", "2005-12-31"]},
    ...     "cross_validation": {"folds": 2},
    ...     "strategies": {"simple": {"model": "linear2d", "score": "rmse", "leads": [5]}},
    ... }
    >>> folded = calibrate.tune(study, "data.csv", out="runs/folded", report=False)
    >>> report.folds_figure(folded, size=(7, 3))
    """
    if not results.folds:
        raise NotApplicable("The study has no cross-validation.")
    shown = [
        e for e in results.fold_cases if e.name in (REFERENCE, *GUIDED) or e.name not in BASELINES
    ]
    if isinstance(results, Selection):
        shown = list(results.fold_cases)
    clock, last = shown[0].clock, shown[0].leads[-1]
    tunings = (next(iter(fold.values())).calibration.data for fold in results.folds)
    periods = [each.validation for each in tunings if each.validation]
    heading = f"{len(periods)} folds within the training period, each tuned anew"
    key = curves.key_of(results, shown)
    figure, ((pooled, apart),) = new_figure((1, 2), heading, curves.marks(shown), key, height=2.4)
    folds = np.arange(1, len(periods) + 1)
    for each, shift in zip(shown, np.linspace(-0.22, 0.22, len(shown)), strict=True):
        curves.draw(pooled, results, each, each.leads, skill_bands(each).correlation.value)
        parts = [each.select(np.arange(clock.step(a), clock.step(b) + 1)) for a, b in periods]
        found = [skill_bands(part).horizon if part.starts.size else None for part in parts]
        ends = [(e.value, e.low, e.high) if e else (np.nan,) * 3 for e in found]
        value, low, high = np.minimum(ends, last).T
        colour = curves.style(results, each)["color"]
        face = "white" if each.lookahead else colour
        apart.vlines(folds + shift, low, high, color=colour, linewidth=1)
        apart.plot(folds + shift, value, "o", color=colour, mfc=face, ms=4.5)
        name = curves.title(each)
        numbers = {name: value, f"{name}, low": low, f"{name}, high": high}
        apart.tabulate([first for first, _ in periods], numbers)
    pooled.guide(USEFUL_CORRELATION)
    pooled.lead_axis(last)
    pooled.label("Correlation, folds pooled", x=lead_label(clock))
    apart.label(f"Horizon ({clock.noun}s), with its 95% interval", x="First start of the fold")
    stride = -(-len(folds) // 5)
    apart.set_xticks(folds[::stride], [first for first, _ in periods[::stride]])
    apart.set_ylim(bottom=0)
    return figure


def _by_subset(
    results: Results,
    strategy: str | None,
    subsets: Mapping[str, str],
    heading: str,
    scores: Sequence[str],
) -> Figure:
    shown = main_forecasts(results, strategy)
    subsets = {
        subset: name
        for subset, name in subsets.items()
        if curves.skill_of(results, shown[0], subset)["n"].any()
    }
    if len(subsets) < 2:
        raise NotApplicable("The starts do not fall into two such groups.")
    shape, key = (len(scores), len(subsets)), curves.key_of(results, shown)
    marks, xlabel = curves.marks(shown), lead_label(shown[0].clock)
    figure, grid = new_figure(shape, heading, marks, key, height=1.6, xlabel=xlabel, sharey="row")
    for column, (subset, name) in enumerate(subsets.items()):
        for panels in grid:
            panels[column].label(name)
        for each in shown:
            rows = curves.skill_of(results, each, subset)
            for panels, score in zip(grid, scores, strict=True):
                curves.draw(panels[column], results, each, rows["lead"], rows[score])
    units = curves.score_units(shown[0]).replace("standard deviations", "s.d.")
    for panels, score in zip(grid, scores, strict=True):
        panels[0].set(ylim=(0, None) if score == "rmse" else (-0.2, 1))
        for panel in panels:
            panel.label(y=f"RMSE ({units})" if score == "rmse" else "Correlation")
            panel.lead_axis(shown[0].leads[-1])
            if score == "correlation":
                panel.guide(USEFUL_CORRELATION)
    return figure


def _yearly_means(index: Record) -> pd.Series:
    years, _, _ = index.clock.year_month_day(index.steps)
    return pd.Series(index.values[:, 0]).groupby(years).mean()
