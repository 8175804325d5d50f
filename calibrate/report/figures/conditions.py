"""Skill in parts of the validation period: by strength, season, year and fold."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from calibrate.measures.pathwise import USEFUL_CORRELATION
from calibrate.mjo import CONVENTIONS
from calibrate.record import Record
from calibrate.report.choices import chosen_lead, main_forecasts
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.figures.skill import skill_rows
from calibrate.report.figures.styles import (
    MUTED,
    Style,
    duration,
    lead_label,
)
from calibrate.report.selection import Names, Run, Selection, select
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import BASELINES, skill_bands
from calibrate.verification.baselines import GUIDED, REFERENCE

_FEWEST_YEARS = 3
_FEWEST_STARTS = 10  # in a year: a correlation over fewer tells nothing


def strength_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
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
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset, strategy)
    subsets = {
        "strong": "Strong at the start",
        "weak": "Weak at the start",
        "strong_at_end_uses_outcome": "Strong at the end (uses the outcome)",
    }
    heading = f"Strong means an amplitude above {results.strong:g}"
    if not CONVENTIONS.plane(results.targets.columns):
        heading += f", in {styles.score_units(results.verified[0])}"
    return _by_subset(canvas, results, strategy, subsets, heading, ("correlation", "rmse"))


def season_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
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
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset, strategy)
    subsets = {f"season_{name}": name for name in ("DJF", "MAM", "JJA", "SON")}
    return _by_subset(
        canvas, results, strategy, subsets, "By season of the start", ("correlation",)
    )


def year_figure(
    results: Run,
    strategy: str | None = None,
    lead: int | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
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
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset, strategy)
    lead, shown = chosen_lead(results, lead), main_forecasts(results, strategy)
    skill = results.skill[(results.skill["lead"] == lead) & (results.skill["n"] >= _FEWEST_STARTS)]
    skill = skill[skill["subset"].str.startswith("year_")]
    skill = skill.set_index(skill["subset"].str.removeprefix("year_").astype(int))
    by_year = {
        each: skill[(skill["forecast"] == each.name) & (skill["lookahead"] == each.lookahead)]
        for each in shown
    }
    years = by_year[shown[0]].index
    if len(years) < _FEWEST_YEARS:
        raise NotApplicable(f"Skill by year needs {_FEWEST_YEARS} years of dated starts.")

    span = np.arange(years.min(), years.max() + 1)
    heading, key = f"At a lead of {duration(lead, shown[0].clock)}", styles.key(results, shown)
    shape, xlabel = (3 if results.outside else 2, 1), "Year of the start"
    figure, grid = canvas.subplots(
        shape, heading, styles.marks(shown), key, height=1.1, xlabel=xlabel
    )
    panels = [panel for (panel,) in grid]
    for panel, score in zip(panels, ("correlation", "rmse"), strict=False):
        for each, rows in by_year.items():
            style: Style = styles.by_lead(results, each) | {"marker": "o", "markersize": 3}
            panel.curve(span, rows[score].reindex(span), styles.name(each), **style)
        panel.constants = {lead_label(shown[0].clock): lead}
    panels[0].guide(USEFUL_CORRELATION)
    panels[0].label("Correlation")
    panels[1].label(f"RMSE ({styles.score_units(shown[0])})")
    if results.outside:
        means = _yearly_means(results.outside).reindex(span)
        panels[2].bar(span, means, 0.7, color=MUTED)
        panels[2].tabulate(span, {results.outside.columns[0]: means})
        panels[2].guide(0)
        panels[2].label(f"{results.outside.columns[0]}, mean of the year")
    for panel in panels:
        panel.set_xlim(span[0] - 0.6, span[-1] + 0.6)
        panel.count_axis(12)
    return figure


def folds_figure(
    results: Run, *, forecasts: Names = None, size: Size = None, ax: Ax = None
) -> Figure:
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
    canvas, results = Canvas(size, ax), select(results, forecasts)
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
    key = styles.key(results, shown)
    figure, ((pooled, apart),) = canvas.subplots(
        (1, 2), heading, styles.marks(shown), key, height=2.1
    )
    folds = np.arange(1, len(periods) + 1)
    for each, shift in zip(shown, np.linspace(-0.22, 0.22, len(shown)), strict=True):
        name, style = styles.name(each), styles.by_lead(results, each)
        pooled.curve(each.leads, skill_bands(each).correlation.value, name, **style)
        parts = [each.starting(*period) for period in periods]
        found = [skill_bands(part).horizon if part.starts.size else None for part in parts]
        ends = [(e.value, e.low, e.high) if e else (np.nan,) * 3 for e in found]
        value, low, high = np.minimum(ends, last).T
        colour = style["color"]
        face = "white" if each.lookahead else colour
        apart.vlines(folds + shift, low, high, color=colour, linewidth=1)
        apart.plot(folds + shift, value, "o", color=colour, mfc=face, ms=4.5)
        numbers = {name: value, f"{name}, low": low, f"{name}, high": high}
        apart.tabulate([first for first, _ in periods], numbers)
    pooled.guide(USEFUL_CORRELATION)
    pooled.lead_axis(last)
    pooled.label("Correlation, folds pooled", x=lead_label(clock))
    apart.label(f"Horizon ({clock.noun}s), with its 95% interval", x="First start of the fold")
    apart.labelled_axis({k: first for k, (first, _) in enumerate(periods, start=1)})
    apart.set_ylim(bottom=0)
    return figure


def _by_subset(
    canvas: Canvas,
    results: Results,
    strategy: str | None,
    subsets: Mapping[str, str],
    heading: str,
    scores: Sequence[str],
) -> Figure:
    shown = main_forecasts(results, strategy)
    skill = {subset: skill_rows(results, shown, subset) for subset in subsets}
    subsets = {
        subset: name for subset, name in subsets.items() if skill[subset][shown[0]]["n"].any()
    }
    if len(subsets) < 2:
        raise NotApplicable("The starts do not fall into two such groups.")
    shape, key = (len(scores), len(subsets)), styles.key(results, shown)
    marks, xlabel = styles.marks(shown), lead_label(shown[0].clock)
    figure, grid = canvas.subplots(
        shape, heading, marks, key, height=1.35, xlabel=xlabel, sharey="row"
    )
    for column, (subset, name) in enumerate(subsets.items()):
        for panels in grid:
            panels[column].label(name)
        for each, rows in skill[subset].items():
            style = styles.by_lead(results, each)
            for panels, score in zip(grid, scores, strict=True):
                panels[column].curve(rows["lead"], rows[score], styles.name(each), **style)
    units = styles.score_units(shown[0]).replace("standard deviations", "s.d.")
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
