"""A model along its data: what it expected of each value, its hidden states and its residuals."""

import math
from collections.abc import Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np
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
from calibrate.report.residuals import residuals_of
from calibrate.study.results import NotApplicable, Results

_MOST_PANELS, _ACROSS = 12, 4
_MOST_ROWS = 5_000
_CROWDED = 600  # rows, beyond which a picture is smaller than the shapes that it shows
_BAND = 0.2


class _Topic(NamedTuple):
    """A row of panels. Its `kind` is EXPECTED or "innovation" for a column, or else FILTERED."""

    name: str
    kind: str


def fit_figure(results: Results, strategy: str | None = None) -> Figure:
    """The data that was fitted, with what the model expected of each value a row earlier."""
    name = _fit_of(results, strategy)
    track = results.track(name)
    heading = f"{choices.subject(results, name)}: the fit, by the {track.filter}"
    return _along(track, _columns(track, EXPECTED), heading, colours(results)[name])


def states_figure(results: Results, strategy: str | None = None) -> Figure:
    """The filtered and the smoothed hidden variables over the data that was fitted."""
    name = _fit_of(results, strategy)
    if not results.calibration(name).equations.hidden:
        raise NotApplicable(f"{name} has no hidden variables.")
    track = results.track(name)
    heading = f"{choices.subject(results, name)}: hidden variables, in the model's units"
    return _along(track, _hidden(track), heading, colours(results)[name])


def filter_figure(track: Track) -> Figure:
    """The data with what was expected of it, the hidden variables, and the innovations."""
    topics = [*_columns(track, EXPECTED), *_hidden(track), *_columns(track, "innovation")]
    heading = f"Strategy {track.calibration.strategy}, by the {track.filter}"
    return _along(track, topics, heading, PALETTE[0])


def residual_figure(results: Results, strategy: str | None = None) -> Figure:
    """The residuals in order, their autocorrelation, and their quantiles against the normal's."""
    name = _fit_of(results, strategy)
    track, colour = results.track(name), colours(results)[name]
    if not (found := list(residuals_of(track, results.scored(name)).items())):
        raise NotApplicable(f"{name} has no residuals.")
    found = found[: choices.MOST_COLUMNS]
    heading = f"{choices.subject(results, name)}: residuals, which should be standard normal"
    figure, rows = new_figure((len(found), 3), heading, track.marks, height=1.6)
    for (column, residuals), (course, memory, quantiles) in zip(found, rows, strict=True):
        values, count = residuals.values, len(residuals.values)
        dots, order = _dots(count, colour), np.arange(1, count + 1)
        course.axhspan(*ndtri([0.025, 0.975]), color=FAINT, alpha=0.6, linewidth=0)
        course.plot(order, values, **dots)
        course.label(f"{column}: {residuals.inside / count:.0%} within the 95% band")
        course.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))

        lags, chance = np.arange(1, len(residuals.pairs) + 1), 1.96 / np.sqrt(residuals.pairs)
        memory.bar(lags, 2 * chance, 1, -chance, color=FAINT, alpha=0.6, linewidth=0)
        memory.bar(lags, residuals.autocorrelation, 0.35, color=colour)
        memory.guide(0)
        top = 1.2 * np.abs([0.1, *chance, *residuals.autocorrelation]).max()
        memory.set(xticks=lags, xlim=(0.5, max(len(lags), 1) + 0.5), ylim=(-top, top))
        memory.label("Autocorrelation" if lags.size else "Too few for an autocorrelation")

        quantiles.axline((0, 0), slope=1, color=MUTED, linewidth=0.9)
        quantiles.plot(ndtri((order - 0.5) / count), np.sort(values), **dots)
        quantiles.label("Quantiles (QQ plot)")
    first = "Value, series after series" if track.record.series else "Value, in order"
    for panel, label in zip(rows[-1], (first, "Lag (values)", "Normal quantile"), strict=True):
        panel.label(x=label)
    return figure


def _fit_of(results: Results, strategy: str | None) -> str:
    name = strategy or next(iter(choices.fitted(results)), None)
    if (name := choices.recommended(results, name)) not in results.strategies:
        raise NotApplicable(f"{name} is not a tuned strategy, and this needs its model.")
    return name


def _columns(track: Track, kind: str) -> list[_Topic]:
    return [_Topic(name, kind) for name in track.record.columns[: choices.MOST_COLUMNS]]


def _hidden(track: Track) -> list[_Topic]:
    hidden = track.calibration.equations.hidden[: choices.MOST_COLUMNS]
    return [_Topic(name, FILTERED) for name in hidden]


def _along(track: Track, topics: Sequence[_Topic], heading: str, colour: str) -> Figure:
    """A panel against time for each topic and each of the first few series."""
    record, kinds = track.record, {topic.kind for topic in topics}
    series = (list(record.series) or [""])[: _MOST_PANELS if len(topics) == 1 else _ACROSS]
    if len(series) < len(record.series):
        heading += f", in the first {len(series)} of {len(record.series)} series"
    if max(len(part.values) for part in record.parts[: len(series)]) > _MOST_ROWS:
        heading += f", over the last {_MOST_ROWS:,} rows"
    heading += ", on the SSA reconstruction" * (track.calibration.start.method == "ssa")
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


def _draw(panel: Panel, track: Track, topic: _Topic, series: int, colour: str) -> None:
    part, (name, kind), (line, ahead) = track.record.parts[series], topic, _lines(colour)
    period = part.span[-_MOST_ROWS:]

    def column(suffix: str) -> Floats:
        return track.by_series(f"{name}_{suffix}")[series][-_MOST_ROWS:]

    estimate = FILTERED if kind == FILTERED else EXPECTED
    mean, low, high = (column(estimate + end) for end in ("", "_low", "_high"))
    shift = mean if kind == "innovation" else 0
    crowded = len(period) > _CROWDED
    band: Style = {"color": colour, "alpha": _BAND, "linewidth": 0, "rasterized": crowded}
    panel.fill_between(period, low - shift, high - shift, **band)
    thin: Style = {"linewidth": 0.7} if crowded else {}
    panel.plot(period, mean - shift, label=estimate, **line | thin)
    if _is_uncertain(track, topic):
        panel.plot(period, column(SMOOTHED), label="smoothed", **ahead | thin)
        edge: Style = {"linewidth": 0.5}
        for end in "_low", "_high":
            panel.plot(period, column(SMOOTHED + end), **ahead | edge)
    if kind != FILTERED:
        values = (
            column("innovation")
            if kind == "innovation"
            else part.at(period)[:, part.columns.index(name)]
        )
        panel.plot(period, values, label="observed", clip_on=False, **_dots(len(period)))
    panel.time_axis(part.clock, period, 5 if track.record.series else 9)


def _is_uncertain(track: Track, topic: _Topic) -> bool:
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


def _time_label(track: Track) -> str:
    name, unit = track.record.time_name, track.calibration.time_unit
    named = name == "time" and unit in ("hour", "day", "month", "year")
    return "" if name == "date" else name.capitalize() + f" ({unit}s)" * named
