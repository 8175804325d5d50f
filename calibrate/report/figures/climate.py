"""The model on its own: its climate against the record's, and its predictability."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.forecast import Calibration, default_leads, simulate
from calibrate.io.as_tuned import record_for
from calibrate.predictability import assess
from calibrate.predictability.assessment import require_climate
from calibrate.record import Record
from calibrate.report.choices import MOST_COLUMNS, calibration_of, featured, recommended
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.figures.returned import record_of_frame
from calibrate.report.figures.styles import (
    OBSERVED,
    PALETTE,
    Style,
    colours,
    duration,
    lead_label,
)
from calibrate.report.figures.uncertainty import draw_variables
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.study.results import NotApplicable, Results

_FREE_RUN = 50_000  # steps


def free_run_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """A strategy's own climate, from a long free run, beside that of the record.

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
        The distribution, autocorrelation and spectrum of each column.

    Examples
    --------
    >>> report.free_run_figure(results, "2")
    """
    results, strategy = select(results), one_forecast(strategy, forecasts)
    calibration = _with_climate(results, featured(results, strategy))
    run, colour = simulate(calibration, _FREE_RUN), colours(results)[calibration.strategy]
    return climate_figure(calibration, results.record, run, colour=colour, size=size, ax=ax)


def climate_figure(
    calibration: Calibration,
    record: Any,
    run: Record | pd.DataFrame,
    *,
    colour: str = PALETTE[0],
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """A free run's distribution, autocorrelation and spectrum, beside the record's.

    Parameters
    ----------
    calibration : Calibration
        The model that made the run.
    record : path, DataFrame, Dataset or None
        The data to draw beside it.
    run : DataFrame
        What `simulate` returned.
    colour : str, optional
        That of the run's curves.
    size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Three panels for each column.

    Examples
    --------
    >>> report.climate_figure(calibration, "data.csv", calibrate.simulate(calibration, 9000))
    """
    canvas = Canvas(size, ax)
    if not (record is None or isinstance(record, Record)):
        record = record_for(calibration, record)
    if isinstance(run, pd.DataFrame):
        run = record_of_frame(run)
    clock, columns = run.clock, run.columns[:MOST_COLUMNS]
    sources: dict[str, tuple[Record, Style]] = {
        "free run (synthetic)": (run, {"color": colour, "linewidth": 1.5})
    }
    if record:
        sources["record"] = record, {"color": OBSERVED, "linewidth": 1}
    heading = f"Strategy {calibration.strategy}: a free run of {duration(len(run.values), clock)}"
    if calibration.tuned_with_lookahead:
        heading += ", tuned with look-ahead"
    marks = {"synthetic": record.synthetic if record else calibration.data.synthetic}
    key = {name: style for name, (_, style) in sources.items()}
    figure, rows = canvas.subplots((len(columns), 3), heading, marks, key, height=1.3)
    shortest = min(len(source.values) for source, _ in sources.values())
    lags, window = min(3 * default_leads(clock) // 2, shortest // 2), 8 * default_leads(clock)
    for index, (density, memory, power) in enumerate(rows):
        for name, (source, style) in sources.items():
            values = source.values[:, index].astype(float)
            if len(known := values[np.isfinite(values)]) < 2 or not np.ptp(known):
                continue
            shares, edges = np.histogram(known, min(round(len(known) ** 0.4), 45), density=True)
            density.curve((edges[1:] + edges[:-1]) / 2, shares, name, **style)
            memory.curve(range(lags + 1), autocorrelation(values, lags), name, **style)
            power.curve(*spectrum(values, min(window, len(values) // 2)), name, **style)
        unit, column = f"{clock.noun}s", columns[index]
        density.label(f"{column}: probability density", x="Value")
        memory.label(f"{column}: autocorrelation", x=f"Lag ({unit})")
        title = f"{column}: spectrum (variance \N{MULTIPLICATION SIGN} {unit})"
        power.label(title, x=f"Period ({unit})")
        density.set_ylim(bottom=0)
        memory.guide(0)
        memory.lead_axis(lags)
        (quick, low), (slow, high) = power.dataLim.get_points()
        if quick < slow and high > 0:
            power.logarithmic("x", quick, slow)
            power.logarithmic("y", max(low / 1.5, high * 1e-6), high * 1.5)
    return figure


def predictability_figure(
    results: Run | pd.DataFrame,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """What the model claims to know by lead (DelSole 2004). None of it is verified.

    Parameters
    ----------
    results : Results, path or DataFrame
        A run, or what `predictability_table` returned.
    strategy : str, optional
        By default the recommended one.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Information, relative entropy and variance ratios by lead.

    Examples
    --------
    >>> report.predictability_figure(calibrate.predictability_table("fit.json", "data.csv"))
    """
    canvas, strategy = Canvas(size, ax), one_forecast(strategy, forecasts)
    if isinstance(results, pd.DataFrame):
        if strategy is not None or "predictive_information" not in results:
            raise InputError("Give a run's results, or what predictability_table returned alone.")
        return _predictability(
            canvas, results, "The model's own claim", results.attrs, "Lead", PALETTE[0]
        )
    results = select(results)
    calibration = _with_climate(results, recommended(results, strategy))
    table = assess(calibration, results.record, int(results.verified[0].leads[-1]))
    heading = f"Strategy {calibration.strategy}: the model's own claim ({table.attrs['method']})"
    if calibration.tuned_with_lookahead:
        heading += ", tuned with look-ahead"
    marks = {"lookahead": calibration.index_holds_future, "synthetic": results.record.synthetic}
    colour = colours(results)[calibration.strategy]
    return _predictability(canvas, table, heading, marks, lead_label(results.record.clock), colour)


def _predictability(
    canvas: Canvas,
    table: pd.DataFrame,
    heading: str,
    marks: Mapping[str, bool],
    xlabel: str,
    colour: str,
) -> Figure:
    ratios = [name for name in table if name.startswith("variance_ratio_")]
    groups = {
        "Information (nats)": {
            "predictive": "predictive_information",
            "mutual": "mutual_information",
        },
        "Relative entropy (nats)": {
            "total": "relative_entropy",
            "signal": "signal",
            "dispersion": "dispersion",
        },
        "Forecast variance / climate variance": {
            f"component {number}": name for number, name in enumerate(ratios, start=1)
        },
    }
    figure, (panels,) = canvas.subplots((1, 3), heading, marks, height=2, xlabel=xlabel)
    for panel, (title, names) in zip(panels, groups.items(), strict=True):
        lines = [(name, table[column].to_numpy()) for name, column in names.items()]
        draw_variables(panel, table.index, lines, colour)
        panel.label(title)
        top = max(panel.dataLim.y1, 1 if panel is panels[-1] else 1e-3)
        panel.set_ylim(min(panel.dataLim.y0, 0), 1.3 * top)
    panels[-1].guide(1)
    return figure


def _with_climate(results: Results, name: str) -> Calibration:
    calibration = calibration_of(results, name)
    try:
        require_climate(calibration, results.record)
    except InputError as error:
        raise NotApplicable(str(error)) from None
    if calibration.filter.diffuse:
        raise NotApplicable(f"{name} is not known to settle, so it has no climate to show.")
    return calibration


def autocorrelation(values: Floats, lags: int) -> Floats:
    """From lag 0 to `lags`, each over the pairs that have no gap."""
    known = np.isfinite(values)
    both = np.array([np.where(known, values - values[known].mean(), 0), known])
    products, pairs = np.fft.irfft(np.abs(np.fft.rfft(both, 2 * len(values))) ** 2)[:, : lags + 1]
    covariance = products / np.where(pairs > 0.5, pairs, np.nan)
    return covariance / covariance[0]


def spectrum(values: Floats, window: int) -> tuple[Floats, Floats]:
    """Periods and Welch's one-sided density, over the half-overlapping windows without a gap."""
    segments = sliding_window_view(values - np.nanmean(values), window)[:: max(window // 2, 1)]
    segments = segments[np.isfinite(segments).all(axis=1)]
    if window < 8 or not len(segments):
        return np.empty(0), np.empty(0)
    taper = np.hanning(window + 1)[:-1]
    power = 2 * np.mean(np.abs(np.fft.rfft(segments * taper)) ** 2, axis=0) / (taper @ taper)
    return 1 / np.fft.rfftfreq(window)[1:-1], power[1:-1]
