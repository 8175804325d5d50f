"""Skill against lead, for every forecast at once."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from calibrate import mjo
from calibrate.errors import InputError, suggestion
from calibrate.measures.pathwise import USEFUL_CORRELATION
from calibrate.report import curves
from calibrate.report.choices import MOST_COLUMNS, featured, recommended, versions
from calibrate.report.colours import CAUTION, colours
from calibrate.report.layout import FONT, REQUEST, Panel, Style, lead_label, new_figure, shorten
from calibrate.report.options import figure_function
from calibrate.report.selection import Selection
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import BASELINES, Cases, skill_bands
from calibrate.verification.baselines import REFERENCE


class _Scale(NamedTuple):
    """A score's title, the level to read it against, and the most that its axis may span.

    The axis reaches at least `slack` either side of that level, so small misses look small.
    """

    title: str
    guide: float | None = None
    low: float = -math.inf
    high: float = math.inf
    log: bool = False
    slack: float = 0


_SCALES = {
    "correlation": _Scale("Correlation", USEFUL_CORRELATION, -0.2, 1),
    "rmse": _Scale("RMSE ({units})", low=0),
    "amplitude_ratio": _Scale("Amplitude ratio", 1, 0, 2),
    "amplitude_error": _Scale("Amplitude error ({units})", 0),
    "phase_error": _Scale("Phase error (degrees)", 0, -90, 90),
    "entropy": _Scale("Entropy of the error (nats)"),
    "relative_entropy": _Scale("Relative entropy (nats)", None, 0.01, 30, log=True),
    "mutual_information": _Scale("Mutual information (nats)", None, 0, 3),
    "criterion": _Scale("Criterion", None, 0.05, 100, log=True),
    "spread": _Scale("Spread ({units})", low=0),
    "spread_ratio": _Scale("Spread / RMSE", 1, 0, 2, slack=0.2),
    "coverage_50": _Scale("Share within the 50% region", 0.5, -0.02, 1.02, slack=0.1),
    "coverage_90": _Scale("Share within the 90% region", 0.9, -0.02, 1.02, slack=0.1),
    "crps": _Scale("CRPS ({units})", low=0),
    "log_score": _Scale("Log score (nats)"),
}


@figure_function("several", subset=True)
def skill_figure(
    results: Results, scores: Sequence[str] = ("correlation", "rmse"), *, lookahead: bool = True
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
    scales = _SCALES | {
        f"correlation_{column}": _SCALES["correlation"]._replace(title=f"{column}: correlation")
        for column in results.verified[0].columns
    }
    for score in scores:
        if score not in scales:
            raise InputError(f"There is no score {score!r}. {suggestion(score, scales)}")
    shown = [e for e in results.cases if lookahead or e is versions(results, e.name)[0]]
    given = [each for each in shown if each.name not in BASELINES] or shown
    skill = {each: curves.skill_of(results, each) for each in shown}
    skill = {
        each: rows.assign(spread_ratio=rows["spread"] / rows["rmse"])
        for each, rows in skill.items()
    }
    drawn = [s for s in scores if any(np.isfinite(skill[each][s]).any() for each in given)]
    if not drawn:
        raise NotApplicable(f"These forecasts have no {' or '.join(scores)}.")

    modes = [[mode] for mode in sorted({each.lookahead for each in shown})]
    key = _key(results, shown)
    if len(modes) > 1 and 0 < len(REQUEST.get().axes) <= len(drawn):
        modes, key = [[False, True]], curves.key_of(results, shown)
    count, first = len(drawn) * len(modes), results.verified[0]
    figure, grid = new_figure(
        (1, count) if count <= 3 else (math.ceil(count / 2), 2),
        f"{', '.join(first.columns)}: {results.comparison.starts:,} starts from "
        f"{results.comparison.first_start} to {results.comparison.last_start}",
        curves.marks(shown),
        key,
        height=2.5 if count <= 3 else 2 if count == 4 else 1.5,
        xlabel=lead_label(first.clock),
        count=count,
    )
    panels = list(chain(*grid))
    for index, score in enumerate(drawn):
        pair, scale = panels[index * len(modes) :][: len(modes)], scales[score]
        for panel, held in zip(pair, modes, strict=True):
            name = scale.title.replace("{units}", curves.score_units(first))
            if len(held) == 1 and any(each.lookahead for each in results.cases):
                name += f", {curves.mode(*held)}"
            panel.label(name, ahead=all(held))
            panel.lead_axis(first.leads[-1])
            for each, rows in skill.items():
                if each.lookahead in held or each.name == REFERENCE:
                    curves.draw(panel, results, each, rows["lead"], rows[score])
                    if score in ("correlation", "rmse") and _has_band(results, each, all(held)):
                        _draw_band(panel, results, each, score)
        if score == "log_score":
            # A forecast that is far too sure of itself would flatten all the others.
            plain = [rows[score].max() for each, rows in skill.items() if each.name == REFERENCE]
            scale = scale._replace(high=np.nanmin([math.inf, *plain]) + 1.5 * len(first.columns))
        _share_scale(pair, scale)
    return figure


@figure_function("several", subset=True)
def information_figure(results: Results) -> Figure:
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
    return skill_figure(results, ["entropy", "relative_entropy", "mutual_information", "criterion"])


@figure_function("several", subset=True)
def amplitude_figure(results: Results) -> Figure:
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
    second = "phase_error" if mjo.components(results.verified[0].columns) else "amplitude_error"
    return skill_figure(results, ["amplitude_ratio", second])


@figure_function("several", subset=True)
def columns_figure(results: Results) -> Figure:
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
    first = results.verified[0]
    if len(first.columns) == (2 if mjo.components(first.columns) else 1):
        raise NotApplicable("The columns are scored as one index.")
    return skill_figure(results, [f"correlation_{each}" for each in first.columns[:MOST_COLUMNS]])


@figure_function("several", subset=True)
def spread_figure(results: Results) -> Figure:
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
    scores = ["spread_ratio", "log_score", "coverage_50", "coverage_90"]
    return skill_figure(results, scores, lookahead=False)


def _draw_band(panel: Panel, results: Results, cases: Cases, score: str) -> None:
    band, colour = getattr(skill_bands(cases), score), colours(results)[cases.name]
    alpha = 0.08 if cases.name == REFERENCE else 0.15
    label = f"{curves.title(cases)}, 95% interval"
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
        name = shorten(each.name, 44) + f" ({model})" * (model not in each.name)
        key.setdefault(name, curves.style(results, each))
    return key


def _share_scale(panels: Sequence[Panel], scale: _Scale) -> None:
    if scale.guide is not None:
        for panel in panels:
            panel.guide(scale.guide)
            panel.update_datalim([(0, scale.guide + side * scale.slack) for side in (-1, 1)])
    lows, highs = np.transpose([panel.dataLim.intervaly for panel in panels])
    low, high = max(lows.min(), scale.low), min(highs.max(), scale.high)
    if not low < high:
        return  # every value lies beyond the usual span, so matplotlib's own limits stand
    margin = 0.04 * (high - low)
    for panel in panels:
        if scale.log:
            panel.logarithmic("y", low / 1.1, high * 1.1)
        else:
            panel.set_ylim(max(low - margin, scale.low), min(high + margin, scale.high))
        _name_the_unseen(panel)


def _name_the_unseen(panel: Panel) -> None:
    """A curve too bad for the axis must not pass for absent."""
    names, top = [], panel.get_ylim()[1]
    for line in panel.lines:
        values = np.asarray(line.get_ydata(), dtype=float)
        if (values > top).any() and not (values <= top).any():
            names.append(str(line.get_label()))
    if names:
        text = shorten(f"Above the axis: {', '.join(names)}", 50)
        corner: Style = {"ha": "right", "transform": panel.transAxes, "parse_math": False}
        panel.text(1, 0.04, text, size=FONT - 1, color=CAUTION, **corner)
