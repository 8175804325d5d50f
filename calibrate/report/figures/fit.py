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
from scipy.special import ndtri

from calibrate.arrays import Floats
from calibrate.forecast.tracking import EXPECTED, FILTERED, SMOOTHED, Track
from calibrate.report import choices
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.returned import TrackedStates
from calibrate.report.figures.styles import (
    CAUTION,
    FAINT,
    MUTED,
    OBSERVED,
    PALETTE,
    Style,
    colours,
)
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.report.text.residuals import residuals_of
from calibrate.study.results import NotApplicable, Results

_MOST_PANELS, _ACROSS = 12, 4
_MOST_ROWS = 5_000
_CROWDED = 600  # rows, beyond which a picture is smaller than the shapes that it shows
_BAND = 0.2
_SUFFIXES = {EXPECTED: "", FILTERED: " (hidden)", "innovation": " innovation"}


class _Quantity(NamedTuple):
    """A row of panels. Its `kind` is EXPECTED or "innovation" for a column, or else FILTERED."""

    name: str
    kind: str


def fit_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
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
    canvas = Canvas(size, ax)
    results, strategy = select(results), one_forecast(strategy, forecasts)
    name = _fit_of(results, strategy)
    track = TrackedStates.of(results.track(name))
    heading = f"{choices.subject(results, name)}: the fit, by the {track.filter}"
    return _against_time(canvas, track, _columns(track, EXPECTED), heading, colours(results)[name])


def states_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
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
    canvas = Canvas(size, ax)
    results, strategy = select(results), one_forecast(strategy, forecasts)
    name = _fit_of(results, strategy)
    if not results.calibration(name).equations.hidden:
        raise NotApplicable(f"{name} has no hidden variables.")
    track = TrackedStates.of(results.track(name))
    heading = f"{choices.subject(results, name)}: hidden variables, in the model's units"
    return _against_time(canvas, track, _hidden(track), heading, colours(results)[name])


def filter_figure(track: pd.DataFrame | Track, *, size: Size = None, ax: Ax = None) -> Figure:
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
    canvas = Canvas(size, ax)
    states = TrackedStates.of(track)
    quantities = [*_columns(states, EXPECTED), *_hidden(states), *_columns(states, "innovation")]
    heading = f"{states.subject}, by the {states.filter}"
    return _against_time(canvas, states, quantities, heading, PALETTE[0])


def residual_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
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
    canvas = Canvas(size, ax)
    results, strategy = select(results), one_forecast(strategy, forecasts)
    name = _fit_of(results, strategy)
    track, colour = results.track(name), colours(results)[name]
    if not (found := list(residuals_of(track, results.scored(name)).items())):
        raise NotApplicable(f"{name} has no residuals.")
    found = found[: choices.MOST_COLUMNS]
    heading = f"{choices.subject(results, name)}: residuals, which should be standard normal"
    figure, rows = canvas.subplots((len(found), 3), heading, track.marks, height=1.45)
    first = "Value, series after series" if track.record.series else "Value, in order"
    for (column, residuals), (series, memory, quantiles) in zip(found, rows, strict=True):
        values, count = residuals.values, len(residuals.values)
        dots, order = _dots(count, colour), np.arange(1, count + 1)
        series.axhspan(*ndtri([0.025, 0.975]), color=FAINT, alpha=0.6, linewidth=0)
        series.curve(order, values, "residual", **dots)
        series.label(f"{column}: residuals", x=first)
        series.count_axis(4)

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
        quantiles.curve(ndtri((order - 0.5) / count), np.sort(values), "residual", **dots)
        quantiles.label(f"{column}: quantiles (QQ plot)", x="Normal quantile")
    return figure


def _fit_of(results: Results, strategy: str | None) -> str:
    name = strategy or next(iter(choices.fitted(results)), None)
    if (name := choices.recommended(results, name)) not in results.strategies:
        raise NotApplicable(f"{name} is not a tuned strategy, and this needs its model.")
    return name


def _columns(track: TrackedStates, kind: str) -> list[_Quantity]:
    return [_Quantity(name, kind) for name in track.record.columns[: choices.MOST_COLUMNS]]


def _hidden(track: TrackedStates) -> list[_Quantity]:
    hidden = track.hidden[: choices.MOST_COLUMNS]
    return [_Quantity(name, FILTERED) for name in hidden]


def _against_time(
    canvas: Canvas, track: TrackedStates, quantities: Sequence[_Quantity], heading: str, colour: str
) -> Figure:
    """A panel against time for each quantity and each of the first few series."""
    record, kinds = track.record, {quantity.kind for quantity in quantities}
    series = (list(record.series) or [""])[: _MOST_PANELS if len(quantities) == 1 else _ACROSS]
    if len(series) < len(record.series):
        heading += f", in the first {len(series)} of {len(record.series)} series"
    if max(len(part.values) for part in record.parts[: len(series)]) > _MOST_ROWS:
        heading += f", over the last {_MOST_ROWS:,} rows"
    if track.reconstructed:
        heading += ", on the SSA reconstruction"
    line, smoothing = _lines(colour)
    key: dict[str, Style | Artist] = {}
    if EXPECTED in kinds:
        key["observed"] = _dots(0)
    key[" or ".join(each for each in (EXPECTED, FILTERED) if each in kinds)] = line
    smoothed = any(_is_uncertain(track, quantity) for quantity in quantities)
    if smoothed or EXPECTED in kinds:
        key["its 95% band"] = Patch(facecolor=(colour, _BAND))
    if smoothed:
        key["smoothed (look-ahead), with its 95% band"] = smoothing
    marks = track.marks | ({"lookahead": True} if smoothed else {})
    count, across = len(quantities) * len(series), min(len(series), _ACROSS)
    figure, rows = canvas.subplots(
        (math.ceil(count / across), across),
        heading,
        marks,
        key,
        height=2.1 if count == 1 else 1.1,
        xlabel=_time_label(track),
        count=count,
        sharey=True if len(quantities) == 1 else "row",
    )
    for panel, (quantity, index) in zip(
        chain(*rows), product(quantities, range(len(series))), strict=True
    ):
        _draw(panel, track, quantity, index, colour)
        title = quantity.name + _SUFFIXES[quantity.kind]
        panel.label(f"{title}, series {series[index]}" if record.series else title)
    return figure


def _draw(
    panel: Panel, track: TrackedStates, quantity: _Quantity, series: int, colour: str
) -> None:
    part, (name, kind), (line, smoothing) = track.record.parts[series], quantity, _lines(colour)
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
    panel.curve(period, mean - shift, estimate, **line | thin)
    if _is_uncertain(track, quantity):
        panel.curve(period, column(SMOOTHED), "smoothed, look-ahead", **smoothing | thin)
        edge: Style = {"linewidth": 0.5}
        for end in "low", "high":
            label = f"smoothed, look-ahead, 95% band, {end}"
            panel.curve(period, column(f"{SMOOTHED}_{end}"), label, **smoothing | edge)
    if kind != FILTERED:
        values = (
            column("innovation")
            if kind == "innovation"
            else part.at(period)[:, part.columns.index(name)]
        )
        panel.curve(period, values, "observed", clip_on=False, **_dots(len(period)))
    panel.time_axis(part.clock, period, 5 if track.record.series else 9)


def _is_uncertain(track: TrackedStates, quantity: _Quantity) -> bool:
    """Whether it is a hidden variable that later rows can tell more about, unlike an ODE's."""
    return quantity.kind == FILTERED and any(track.columns[f"{quantity.name}_{FILTERED}_sd"] > 0)


def _lines(colour: str) -> tuple[Style, Style]:
    """The styles of an estimate in real time, and of one with look-ahead."""
    return {"color": colour, "linewidth": 1.4}, {
        "color": CAUTION,
        "linewidth": 1.2,
        "linestyle": styles.DASHES,
    }


def _dots(count: int, colour: str = OBSERVED) -> Style:
    style: Style = {"color": colour, "marker": "o", "linestyle": "", "markeredgewidth": 0}
    return style | {"markersize": 2 if count > _CROWDED else 3.5, "rasterized": count > _CROWDED}


def _time_label(track: TrackedStates) -> str:
    name, unit = track.record.time_name, track.time_unit
    counts = track.record.parts[0].clock.counts
    if name == "time" and (counts or unit in ("hour", "day", "month", "year")):
        return f"Time ({counts or unit}s)"
    return "" if name == "date" else name.capitalize()
