"""The values that forecasts start from: the record, its reconstructions and hidden variables."""

import numpy as np
from matplotlib.figure import Figure

from calibrate.errors import InputError
from calibrate.filters import FILTERS, Spectrum
from calibrate.forecast.forecaster import startable
from calibrate.report import choices
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.study.results import NotApplicable


def record_figure(
    results: Run, *, forecasts: Names = None, size: Size = None, ax: Ax = None
) -> Figure:
    """The record, with each SSA reconstruction that a strategy starts from and its share.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A row for each of up to three reconstructions, over the first 365 steps of validation.

    Examples
    --------
    >>> report.record_figure(results, forecasts="1a")
    """
    canvas, results = Canvas(size, ax), select(results, forecasts)
    record, period = results.record, choices.excerpt(results.verified[0], 365)
    # Strategies that start alike share a curve, in the colour of the featured or the first one.
    names = sorted(results.strategies, key=lambda name: name != choices.featured(results))
    methods: dict[tuple[int, int], str] = {}
    for name in names:
        start = results.calibration(name).start
        if start.method == "ssa" and results.calibration(name).columns == record.columns:
            methods.setdefault((start.window, start.modes), name)
    if not (rows := list(methods.values())[:3]):
        raise NotApplicable("No strategy starts from an SSA reconstruction.")
    columns = record.columns[:2]
    shown = [each for name in rows for each in choices.versions(results, name)]
    shape, heading = (len(rows), len(columns)), "The first part of the validation period"
    key = {"observed": styles.BACKDROP} | styles.key(results, shown)
    figure, grid = canvas.subplots(shape, heading, styles.marks(shown), key, height=1.1)
    for name, panels in zip(rows, grid, strict=True):
        calibration = choices.calibration_of(results, name)
        start, scaled = calibration.start, calibration.scaling.applied_to(record)
        fitted = scaled if start.lookahead else scaled.within(calibration.training(record.clock))
        for k, panel in enumerate(panels):
            panel.curve(period, record.at(period)[:, k], "observed", **styles.BACKDROP)
            panel.time_axis(record.clock, period)
            share = Spectrum.fit(start.anomalies(fitted)[:, k], start.window).share(start.modes)
            panel.label(f"{columns[k]}: {start.modes} SSA modes hold {share:.0%} of the variance")
        for each in choices.versions(results, name):
            future_starts = each.lookahead and start.lookahead
            series = calibration.forecaster(record, future_starts=future_starts).series.at(period)
            for panel, values in zip(panels, calibration.scaling.undo(series).T, strict=False):
                style = styles.in_time(results, each)
                panel.curve(period, values, styles.name(each), **style)
    return figure


def hidden_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """The filtered hidden variables, with one standard deviation either side.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the featured one: the recommended one, unless some have look-ahead.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A row for each hidden variable, over the first 365 steps of validation.

    Examples
    --------
    >>> report.hidden_figure(results, "2")
    """
    canvas = Canvas(size, ax)
    results, strategy = select(results), one_forecast(strategy, forecasts)
    name = choices.featured(results, strategy)
    calibration, shown = choices.calibration_of(results, name), choices.versions(results, name)
    equations, period = calibration.equations, choices.excerpt(shown[0], 365)
    if not (hidden := equations.hidden[: choices.MOST_COLUMNS]):
        raise NotApplicable(f"{name} has no hidden variables.")
    heading = f"{choices.subject(results, name)}: {FILTERS[calibration.filter.name].title}"
    heading += ", in the model's units"
    shape = len(hidden), len(shown)
    figure, grid = canvas.subplots(shape, heading, styles.marks(shown), height=1, sharey="row")
    for each, *panels in zip(shown, *grid, strict=True):
        future_starts = each.lookahead and calibration.future_starts
        forecaster = calibration.forecaster(results.record, future_starts=future_starts)
        known = startable(equations, forecaster.series.at(period))
        starts = forecaster.states(calibration.vector, np.array(period)[known], calibration.seed)
        mean, variance = np.full((2, len(period), len(equations.hidden)), np.nan)
        mean[known] = starts.mean[:, len(equations.observed) :]
        variance[known] = starts.covariance.diagonal(0, 1, 2).clip(0)
        if not np.isfinite(mean[known] + variance[known]).all():
            raise InputError(f"The filter of {name} diverges.")
        style = styles.in_time(results, each)
        for k, panel in enumerate(panels):
            low, high = (mean[:, k] + sign * np.sqrt(variance[:, k]) for sign in (-1, 1))
            panel.band(period, low, high, "one deviation", color=style["color"], alpha=0.2)
            panel.curve(period, mean[:, k], "mean", **style)
            panel.time_axis(each.clock, period)
            panel.label(f"{hidden[k]}, {styles.mode(each.lookahead)}", lookahead=each.lookahead)
    return figure
