"""A model along its data: what it expected of each value, its hidden states and its residuals."""

import math
from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from calibrate.arrays import Floats
from calibrate.forecast.tracking import EXPECTED, FILTERED, SMOOTHED, Track
from calibrate.report import choices, curves
from calibrate.report.colours import CAUTION, FAINT, MUTED, OBSERVED, PALETTE, colours
from calibrate.report.layout import Panel, Style, new_figure
from calibrate.report.options import figure_function
from calibrate.report.residuals import residuals_of
from calibrate.report.returned import Course
from calibrate.study.results import NotApplicable, Results

_MOST_PANELS, _ACROSS = 12, 4
_MOST_ROWS = 5_000
_CROWDED = 600  # rows, beyond which a picture is smaller than the shapes that it shows
_BAND = 0.2


class _Topic(NamedTuple):
    """A row of panels. Its `kind` is EXPECTED or "innovation" for a column, or else FILTERED."""

    name: str
    kind: str


@figure_function("one")
def fit_figure(results: Results, strategy: str | None = None) -> Figure:
    """The data that was fitted, with what the model expected of each value a row earlier.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the fit with the lowest AIC.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each column and series.

    Examples
    --------
    >>> report.fit_figure(nile, size=(7, 3))
    """
    name = _fit_of(results, strategy)
    track = Course.of(results.track(name))
    heading = f"{choices.subject(results, name)}: the fit, by the {track.filter}"
    return _along(track, _columns(track, EXPECTED), heading, colours(results)[name])


@figure_function("one")
def states_figure(results: Results, strategy: str | None = None) -> Figure:
    """The filtered and the smoothed hidden variables over the data that was fitted.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the fit with the lowest AIC.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each hidden variable and series.

    Examples
    --------
    >>> report.states_figure(nile)
    """
    name = _fit_of(results, strategy)
    if not results.calibration(name).equations.hidden:
        raise NotApplicable(f"{name} has no hidden variables.")
    track = Course.of(results.track(name))
    heading = f"{choices.subject(results, name)}: hidden variables, in the model's units"
    return _along(track, _hidden(track), heading, colours(results)[name])


@figure_function()
def filter_figure(track: pd.DataFrame | Track) -> Figure:
    """The data with what was expected of it, the hidden variables, and the innovations.

    Parameters
    ----------
    track : DataFrame or Track
        What `filter_states` or `Results.track` returned.
    size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each column, hidden variable and innovation.

    Examples
    --------
    >>> report.filter_figure(calibrate.filter_states("fit.json", "data.csv"))
    """
    course = Course.of(track)
    topics = [*_columns(course, EXPECTED), *_hidden(course), *_columns(course, "innovation")]
    heading = f"{course.subject}, by the {course.filter}"
    return _along(course, topics, heading, PALETTE[0])


@figure_function("one")
def residual_figure(results: Results, strategy: str | None = None) -> Figure:
    """The residuals in order, their autocorrelation, and their quantiles against the normal's.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the fit with the lowest AIC.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Three panels for each column.

    Examples
    --------
    >>> report.residual_figure(nile)
    """
    name = _fit_of(results, strategy)
    track, colour = results.track(name), colours(results)[name]
    if not (found := list(residuals_of(track, results.scored(name)).items())):
        raise NotApplicable(f"{name} has no residuals.")
    found = found[: choices.MOST_COLUMNS]
    heading = f"{choices.subject(results, name)}: residuals, which should be standard normal"
    figure, rows = new_figure((len(found), 3), heading, track.marks, height=1.7)
    first = "Value, series after series" if track.record.series else "Value, in order"
    for (column, residuals), (course, memory, quantiles) in zip(found, rows, strict=True):
        values, count = residuals.values, len(residuals.values)
        dots, order = _dots(count, colour), np.arange(1, count + 1)
        course.axhspan(*ndtri([0.025, 0.975]), color=FAINT, alpha=0.6, linewidth=0)
        course.plot(order, values, label="residual", **dots)
        course.label(f"{column}: {residuals.inside / count:.0%} within the 95% band", x=first)
        course.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))

        lags, chance = np.arange(1, len(residuals.pairs) + 1), 1.96 / np.sqrt(residuals.pairs)
        memory.bar(lags, 2 * chance, 1, -chance, color=FAINT, alpha=0.6, linewidth=0)
        memory.bar(lags, residuals.autocorrelation, 0.35, color=colour)
        memory.tabulate(lags, {"autocorrelation": residuals.autocorrelation, "by chance": chance})
        memory.guide(0)
        top = 1.2 * np.abs([0.1, *chance, *residuals.autocorrelation]).max()
        memory.set(xticks=lags, xlim=(0.5, max(len(lags), 1) + 0.5), ylim=(-top, top))
        title = "autocorrelation" if lags.size else "too few for an autocorrelation"
        memory.label(f"{column}: {title}", x="Lag (values)")

        quantiles.axline((0, 0), slope=1, color=MUTED, linewidth=0.9)
        quantiles.plot(ndtri((order - 0.5) / count), np.sort(values), label="residual", **dots)
        quantiles.label(f"{column}: quantiles (QQ plot)", x="Normal quantile")
    return figure


def _fit_of(results: Results, strategy: str | None) -> str:
    name = strategy or next(iter(choices.fitted(results)), None)
    if (name := choices.recommended(results, name)) not in results.strategies:
        raise NotApplicable(f"{name} is not a tuned strategy, and this needs its model.")
    return name


def _columns(track: Course, kind: str) -> list[_Topic]:
    return [_Topic(name, kind) for name in track.record.columns[: choices.MOST_COLUMNS]]


def _hidden(track: Course) -> list[_Topic]:
    hidden = track.hidden[: choices.MOST_COLUMNS]
    return [_Topic(name, FILTERED) for name in hidden]


def _along(track: Course, topics: Sequence[_Topic], heading: str, colour: str) -> Figure:
    """A panel against time for each topic and each of the first few series."""
    record, kinds = track.record, {topic.kind for topic in topics}
    series = (list(record.series) or [""])[: _MOST_PANELS if len(topics) == 1 else _ACROSS]
    if len(series) < len(record.series):
        heading += f", in the first {len(series)} of {len(record.series)} series"
    if max(len(part.values) for part in record.parts[: len(series)]) > _MOST_ROWS:
        heading += f", over the last {_MOST_ROWS:,} rows"
    heading += ", on the SSA reconstruction" * track.reconstructed
    line, ahead = _lines(colour)
    key: dict[str, Style | Artist] = {}
    if EXPECTED in kinds:
        key["observed"] = _dots(0)
    key[" or ".join(each for each in (EXPECTED, FILTERED) if each in kinds)] = line
    smoothed = any(_is_uncertain(track, topic) for topic in topics)
    if smoothed or EXPECTED in kinds:
        key["its 95% band"] = Patch(facecolor=(colour, _BAND))
    if smoothed:
        key["smoothed (look-ahead), with its 95% band"] = ahead
    marks = track.marks | ({"lookahead": True} if smoothed else {})
    count, across = len(topics) * len(series), min(len(series), _ACROSS)
    figure, rows = new_figure(
        (math.ceil(count / across), across),
        heading,
        marks,
        key,
        height=2.4 if count == 1 else 1.3,
        xlabel=_time_label(track),
        count=count,
        sharey=True if len(topics) == 1 else "row",
    )
    for panel, (topic, index) in zip(
        chain(*rows), product(topics, range(len(series))), strict=True
    ):
        _draw(panel, track, topic, index, colour)
        title = topic.name + {FILTERED: " (hidden)", "innovation": " innovation"}.get(
            topic.kind, ""
        )
        panel.label(title + f", series {series[index]}" * bool(record.series))
    return figure


def _draw(panel: Panel, track: Course, topic: _Topic, series: int, colour: str) -> None:
    part, (name, kind), (line, ahead) = track.record.parts[series], topic, _lines(colour)
    period = part.span[-_MOST_ROWS:]

    def column(suffix: str) -> Floats:
        return track.by_series(f"{name}_{suffix}")[series][-_MOST_ROWS:]

    estimate = FILTERED if kind == FILTERED else EXPECTED
    mean, low, high = (column(estimate + end) for end in ("", "_low", "_high"))
    shift = mean if kind == "innovation" else 0
    crowded = len(period) > _CROWDED
    band: Style = {"color": colour, "alpha": _BAND, "rasterized": crowded}
    panel.band(period, low - shift, high - shift, f"{estimate}, 95% band", **band)
    thin: Style = {"linewidth": 0.7} if crowded else {}
    panel.plot(period, mean - shift, label=estimate, **line | thin)
    if _is_uncertain(track, topic):
        panel.plot(period, column(SMOOTHED), label="smoothed, look-ahead", **ahead | thin)
        edge: Style = {"linewidth": 0.5}
        for end in "low", "high":
            label = f"smoothed, look-ahead, 95% band, {end}"
            panel.plot(period, column(f"{SMOOTHED}_{end}"), label=label, **ahead | edge)
    if kind != FILTERED:
        values = (
            column("innovation")
            if kind == "innovation"
            else part.at(period)[:, part.columns.index(name)]
        )
        panel.plot(period, values, label="observed", clip_on=False, **_dots(len(period)))
    panel.time_axis(part.clock, period, 5 if track.record.series else 9)


def _is_uncertain(track: Course, topic: _Topic) -> bool:
    """Whether it is a hidden variable that later rows can tell more about, unlike an ODE's."""
    return topic.kind == FILTERED and any(track.columns[f"{topic.name}_{FILTERED}_sd"] > 0)


def _lines(colour: str) -> tuple[Style, Style]:
    """The looks of an estimate in real time, and of one with look-ahead."""
    return {"color": colour, "linewidth": 1.4}, {
        "color": CAUTION,
        "linewidth": 1.2,
        "linestyle": curves.DASHES,
    }


def _dots(count: int, colour: str = OBSERVED) -> Style:
    look: Style = {"color": colour, "marker": "o", "linestyle": "", "markeredgewidth": 0}
    return look | {"markersize": 2 if count > _CROWDED else 3.5, "rasterized": count > _CROWDED}


def _time_label(track: Course) -> str:
    name, unit = track.record.time_name, track.time_unit
    named = name == "time" and unit in ("hour", "day", "month", "year")
    return "" if name == "date" else name.capitalize() + f" ({unit}s)" * named
