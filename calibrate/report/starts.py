"""The values that forecasts start from: the record, its reconstructions and hidden variables."""

import numpy as np
from matplotlib.figure import Figure

from calibrate.errors import InputError
from calibrate.filters import Spectrum, filter_for
from calibrate.report import curves
from calibrate.report.choices import (
    MOST_COLUMNS,
    NotApplicable,
    calibration_of,
    excerpt,
    featured,
    subject,
    versions,
)
from calibrate.report.sheet import label, share_height, sheet, time_axis
from calibrate.study.results import Results


def record_figure(results: Results) -> Figure:
    """The record, with each SSA reconstruction that a strategy starts from and its share."""
    record, period = results.record, excerpt(results.cases[0], 365)
    # Strategies that start alike share a curve, in the colour of the featured or the first one.
    names = sorted(results.strategies, key=lambda name: name != featured(results))
    methods: dict[tuple[int, int], str] = {}
    for name in names:
        start = results.calibration(name).start
        if start.method == "ssa" and results.calibration(name).columns == record.columns:
            methods.setdefault((start.window, start.modes), name)
    if not (rows := list(methods.values())[:3]):
        raise NotApplicable("No strategy starts from an SSA reconstruction.")
    columns = record.columns[:2]
    shown = [each for name in rows for each in versions(results, name)]
    figure, panels = sheet(
        len(columns) * len(rows),
        len(columns),
        "The first part of the validation period",
        height=1.3,
        key={"observed": curves.BACKDROP} | curves.key_of(results, shown),
        **curves.marks(shown),
    )
    for index, panel in enumerate(panels):
        row, column = divmod(index, len(columns))
        panel.plot(period, record.at(period)[:, column], **curves.BACKDROP)
        time_axis(panel, record.clock, period, 5)
        calibration = calibration_of(results, rows[row])
        start, scaled = calibration.start, calibration.scaling.applied_to(record)
        fitted = scaled if start.lookahead else scaled.within(calibration.training(record.clock))
        share = Spectrum.fit(start.anomalies(fitted)[:, column], start.window).share(start.modes)
        label(panel, f"{columns[column]}: {start.modes} SSA modes hold {share:.0%} of the variance")
        for each in versions(results, rows[row]):
            ahead = each.lookahead and start.lookahead
            series = calibration.forecaster(record, future_starts=ahead).series.at(period)
            look = curves.plain(results, each)
            panel.plot(period, calibration.scaling.undo(series)[:, column], **look)
    return figure


def hidden_figure(results: Results, strategy: str | None = None) -> Figure:
    """The filtered hidden variables, with one standard deviation either side."""
    name = featured(results, strategy)
    calibration, shown = calibration_of(results, name), versions(results, name)
    equations, period = calibration.equations, excerpt(shown[0], 365)
    if not (hidden := equations.hidden[:MOST_COLUMNS]):
        raise NotApplicable(f"{name} has no hidden variables.")
    figure, panels = sheet(
        len(hidden) * len(shown),
        len(shown),
        f"{subject(results, name)}: {filter_for(equations).name} filter, in the model's units",
        height=1.2,
        **curves.marks(shown),
    )
    for column, each in enumerate(shown):
        ahead = each.lookahead and calibration.start.lookahead
        forecaster = calibration.forecaster(results.record, future_starts=ahead)
        known = np.isfinite(forecaster.series.at(period)).all(axis=1)
        starts = forecaster.states(calibration.vector, np.array(period)[known], calibration.seed)
        mean, variance = np.full((2, len(period), len(equations.hidden)), np.nan)
        mean[known] = starts.mean[:, len(equations.observed) :]
        variance[known] = starts.covariance.diagonal(0, 1, 2).clip(0)
        if not np.isfinite(mean[known] + variance[known]).all():
            raise InputError(f"The filter of {name} diverges.")
        look = curves.plain(results, each)
        for k, panel in enumerate(panels[column :: len(shown)]):
            low, high = (mean[:, k] + sign * np.sqrt(variance[:, k]) for sign in (-1, 1))
            panel.fill_between(period, low, high, color=look["color"], alpha=0.2, linewidth=0)
            panel.plot(period, mean[:, k], **look)
            time_axis(panel, each.clock, period, 5)
            label(panel, f"{hidden[k]}, {curves.mode(each.lookahead)}", ahead=each.lookahead)
    for k in range(len(hidden)):
        share_height(panels[k * len(shown) :][: len(shown)])
    return figure
