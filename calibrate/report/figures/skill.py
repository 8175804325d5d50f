"""Skill against lead, for every forecast at once."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from calibrate.errors import InputError, suggestion
from calibrate.mjo import CONVENTIONS
from calibrate.report.choices import (
    MOST_COLUMNS,
    featured,
    recommended,
    spread_from_errors,
    versions,
)
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.scales import SCALES, Scale, share_scale
from calibrate.report.figures.styles import (
    Style,
    colours,
    lead_label,
    shorten,
)
from calibrate.report.selection import Names, Run, Selection, select
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import BASELINES, Cases, skill_bands
from calibrate.verification.baselines import REFERENCE
from calibrate.words import listed

_OF_THE_SPREAD = {"spread", "spread_ratio", "coverage_50", "coverage_90", "crps", "log_score"}


def skill_figure(
    results: Run,
    scores: Sequence[str] = ("correlation", "rmse"),
    *,
    lookahead: bool = True,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Scores by lead.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    scores : sequence of str, optional
        Columns of skill.csv, or `spread_ratio`. By default correlation and RMSE.
    lookahead : bool, optional
        If false, a forecast with look-ahead is left out where it exists in real time.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each score, and another beside it for look-ahead. If `ax` has only one for each
        score, both kinds share it.

    Examples
    --------
    >>> report.skill_figure(results, ["crps"], forecasts=["2", "regression"], subset="strong")
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset)
    return _scores_figure(canvas, results, scores, lookahead)


def information_figure(
    results: Run,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """The three measures of Chen and Majda (2015), and the criterion that joins them.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Each measure by lead.

    Examples
    --------
    >>> report.information_figure(results, forecasts=["1a", "1b", "2"])
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset)
    scores = ["entropy", "relative_entropy", "mutual_information", "criterion"]
    return _scores_figure(canvas, results, scores)


def amplitude_figure(
    results: Run,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Lost amplitude by lead and, for an MJO index, the error in phase.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        The amplitude ratio by lead, and the error in phase or in amplitude.

    Examples
    --------
    >>> report.amplitude_figure(results, subset="strong")
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset)
    has_phase = CONVENTIONS.plane(results.verified[0].columns)
    second = "phase_error" if has_phase else "amplitude_error"
    return _scores_figure(canvas, results, ["amplitude_ratio", second])


def columns_figure(
    results: Run,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Pearson's correlation for each column alone.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Correlation by lead, for each of the first four columns.

    Examples
    --------
    An MJO index is scored as a whole, so this example gives its columns other names.

    >>> table = results.record.to_frame().set_axis(["x", "y"], axis="columns")
    >>> hindcast = calibrate.predict("fit.json", "data.csv", first="2007-01-01", last="2007-12-31")
    >>> renamed = hindcast[["RMM1", "RMM2"]].rename(RMM1="x", RMM2="y")
    >>> report.columns_figure(calibrate.verify(renamed, table), size=(7, 3))
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset)
    first = results.verified[0]
    if len(first.columns) in (1, len(CONVENTIONS.plane(first.columns))):
        raise NotApplicable("The columns are scored as one index.")
    return _scores_figure(
        canvas, results, [f"correlation_{each}" for each in first.columns[:MOST_COLUMNS]]
    )


def spread_figure(
    results: Run,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Spread against error, coverage of the 50% and 90% ellipses, and the log score.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Four panels by lead, of the real-time forecasts.

    Examples
    --------
    >>> report.spread_figure(results, forecasts="real-time")
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset)
    scores = ["spread_ratio", "log_score", "coverage_50", "coverage_90"]
    return _scores_figure(canvas, results, scores, lookahead=False)


def skill_rows(results: Results, shown: Sequence[Cases], subset: str) -> dict[Cases, pd.DataFrame]:
    """Each forecast's rows of the skill table, for one subset."""
    rows = results.skill[results.skill["subset"].isin([subset])]
    names, lookahead = rows["forecast"].to_numpy(), rows["lookahead"].to_numpy()
    return {each: rows[(names == each.name) & (lookahead == each.lookahead)] for each in shown}


def _scores_figure(
    canvas: Canvas, results: Results, scores: Sequence[str], lookahead: bool = True
) -> Figure:
    first = results.verified[0]
    scales = _scales(first, scores)
    shown = [e for e in results.cases if lookahead or e is versions(results, e.name)[0]]
    skill = skill_rows(results, shown, "all")
    if "spread_ratio" in scores:
        skill = {
            e: rows.assign(spread_ratio=rows["spread"] / rows["rmse"]) for e, rows in skill.items()
        }
    given = [each for each in shown if each.name not in BASELINES] or shown
    drawn = [s for s in scores if any(np.isfinite(skill[each][s]).any() for each in given)]
    if not drawn:
        raise NotApplicable(f"These forecasts have no {' or '.join(scores)}.")

    # Each score has a panel in real time and one with look-ahead, if there are axes for both.
    modes, key = [[mode] for mode in sorted({e.lookahead for e in shown})], _key(results, shown)
    if len(modes) > 1 and 0 < len(canvas.axes) <= len(drawn):
        modes, key = [[False, True]], styles.key(results, shown)
    count = len(drawn) * len(modes)
    figure, grid = canvas.subplots(
        (1, count) if count <= 3 else (math.ceil(count / 2), 2),
        _heading(results, shown, drawn),
        styles.marks(shown),
        key,
        height=2.2 if count <= 3 else 1.7 if count == 4 else 1.3,
        xlabel=lead_label(first.clock),
        count=count,
    )
    panels = list(chain(*grid))
    for index, score in enumerate(drawn):
        pair, scale = panels[index * len(modes) :][: len(modes)], scales[score]
        for panel, held in zip(pair, modes, strict=True):
            title = scale.title.replace("{units}", styles.score_units(first))
            if len(held) == 1 and any(each.lookahead for each in results.cases):
                title += f", {styles.mode(*held)}"
            panel.label(title, lookahead=all(held))
            panel.lead_axis(first.leads[-1])
            for each, rows in skill.items():
                if each.lookahead in held or each.name == REFERENCE:
                    style = styles.by_lead(results, each)
                    panel.curve(rows["lead"], rows[score], styles.name(each), **style)
                    if score in ("correlation", "rmse") and _has_band(results, each, all(held)):
                        _draw_band(panel, results, each, score)
        if score == "log_score":
            # A forecast that is far too sure of itself would flatten all the others.
            plain = [rows[score].max() for each, rows in skill.items() if each.name == REFERENCE]
            scale = scale._replace(high=np.nanmin([math.inf, *plain]) + 1.5 * len(first.columns))
        share_scale(pair, scale)
    return figure


def _scales(cases: Cases, scores: Sequence[str]) -> dict[str, Scale]:
    known = SCALES | {
        f"correlation_{column}": SCALES["correlation"]._replace(title=f"{column}: correlation")
        for column in cases.columns
    }
    for score in scores:
        if score not in known:
            raise InputError(f"There is no score {score!r}. {suggestion(score, known)}")
    return known


def _heading(results: Results, shown: Sequence[Cases], scores: Sequence[str]) -> str:
    comparison = results.comparison
    heading = f"{', '.join(shown[0].columns)}: {comparison.starts:,} starts from "
    heading += f"{comparison.first_start} to {comparison.last_start}"
    names = dict.fromkeys(each.name for each in shown if spread_from_errors(results, each.name))
    if names and _OF_THE_SPREAD.intersection(scores):
        heading += f", with spread from past errors for {listed(list(names))}"
    return heading


def _draw_band(panel: Panel, results: Results, cases: Cases, score: str) -> None:
    band, colour = getattr(skill_bands(cases), score), colours(results)[cases.name]
    alpha = 0.08 if cases.name == REFERENCE else 0.15
    label = f"{styles.name(cases)}, 95% interval"
    panel.band(cases.leads, band.low, band.high, label, color=colour, alpha=alpha)


def _has_band(results: Results, cases: Cases, lookahead: bool) -> bool:
    if isinstance(results, Selection) and len({each.name for each in results.cases}) <= 3:
        return cases.lookahead >= lookahead
    names = [featured(results)] if lookahead else [recommended(results), REFERENCE]
    return cases.name in names


def _key(results: Results, shown: Sequence[Cases]) -> dict[str, Style]:
    """A line for each name, with its model where the strategies differ in that."""
    models = {name: results.calibration(name).model for name in results.strategies}
    key: dict[str, Style] = {}
    for each in sorted(shown, key=lambda each: (each.name in BASELINES, each.lookahead)):
        model = models.get(each.name, "") if len(set(models.values())) > 1 else ""
        name = shorten(each.name, 44)
        if model not in each.name:
            name += f" ({model})"
        key.setdefault(name, styles.by_lead(results, each))
    return key
