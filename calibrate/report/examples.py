"""Single forecasts with their uncertainty: plumes, and paths with ellipses."""

from collections.abc import Iterator, Sequence
from itertools import chain, product

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import ndtri

from calibrate.data import Moment
from calibrate.errors import InputError
from calibrate.forecast import Forecasts, diverged, hindcast, with_past_errors
from calibrate.report import choices, curves
from calibrate.report.colours import OBSERVED
from calibrate.report.layout import Panel, Style, lead_label, new_figure
from calibrate.report.options import figure_function
from calibrate.report.plane import ELLIPSE_ALPHA, OBSERVED_PATH, draw_plane, frame_planes
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import Cases

_HALF_A_YEAR = 180  # days
_BANDS = {90: 0.15, 50: 0.25}  # percent of the members, and opacity


@figure_function("one", subset=True)
def plume_figure(
    results: Results, strategy: str | None = None, dates: Sequence[Moment] | None = None
) -> Figure:
    """Ensembles beside what happened: for days and months, over at least half a year.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one.
    dates : sequence of str, optional
        The starts. By default three fairly strong ones from across the validation period.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A row for each start.

    Examples
    --------
    >>> report.plume_figure(results, "2", dates=["2007-01-01"])
    """
    name, record = choices.exemplar(results, strategy), results.targets
    shown, clock = choices.versions(results, name), record.clock
    starts = choices.example_starts(results, name, 3, dates)
    last = int(shown[0].leads[-1])
    # Inputs may end with the record, and rows or hours are no time scale for half a year.
    if clock.unit in ("day", "month") and not (clock.listed or record.inputs):
        last = max(last, int(_HALF_A_YEAR // clock.days))
    columns = range(1 if len(shown) > 1 else min(len(record.columns), 3))
    figure, rows = new_figure(
        (len(starts), len(shown) * len(columns)),
        choices.subject(results, name),
        curves.marks(shown),
        plume_key(curves.series_style(results, shown[0])),
        height=1.25,
        xlabel=lead_label(clock),
        sharey=True if len(columns) == 1 else "col",
    )
    for version, each in enumerate(shown):
        forecasts = example_forecasts(results, each, starts, last)
        for start, forecast, panels in zip(starts, forecasts, rows, strict=True):
            observed = record.at(range(start, start + last + 1))
            for column, panel in zip(columns, panels[version:], strict=False):
                draw_plume(panel, forecast, column, curves.series_style(results, each), 0)
                panel.plot(observed[:, column], label="observed", **OBSERVED_PATH)
                panel.lead_axis(last)
                title = f"{record.columns[column]} from {clock.label(start)}"
                panel.label(title + _mode(shown, each), ahead=each.lookahead)
    return figure


@figure_function("one", subset=True)
def phase_figure(
    results: Results, strategy: str | None = None, dates: Sequence[Moment] | None = None
) -> Figure:
    """Forecast paths with 50% ellipses: the eight-phase diagram, or the first two columns.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one.
    dates : sequence of str, optional
        The starts. By default three fairly strong ones from across the validation period.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each start, in real time and with look-ahead.

    Examples
    --------
    >>> report.phase_figure(results, subset="start_phase_3")
    """
    name, record = choices.exemplar(results, strategy), results.targets
    if len(record.columns) < 2:
        raise NotApplicable("A path in a plane needs two columns.")
    shown, starts = choices.versions(results, name), choices.example_starts(results, name, 3, dates)
    last = -(-int(shown[0].leads[-1]) // 2)
    look = curves.series_style(results, shown[0])
    key = {"observed": OBSERVED_PATH, "mean": look} | plane_key(look, record.clock.noun)
    count, across = len(starts) * len(shown), max(len(starts), 2)
    heading, marks = choices.subject(results, name), curves.marks(shown)
    shape = -(-count // across), across
    figure, rows = new_figure(shape, heading, marks, key, height=8 / across, count=count)
    panels = list(chain(*rows))
    forecasts = chain(*(example_forecasts(results, each, starts, last) for each in shown))
    for (each, start), forecast, panel in zip(
        product(shown, starts), forecasts, panels, strict=True
    ):
        period = range(start, start + last + 1)
        draw_plane(panel, forecast, record, period, curves.series_style(results, each), last)
        panel.label(record.clock.label(start) + _mode(shown, each), ahead=each.lookahead)
    frame_planes(panels, record)
    return figure


def example_forecasts(
    results: Results, cases: Cases, starts: Sequence[int], last: int, *, hidden: bool = False
) -> Iterator[Forecasts]:
    """The forecast behind `cases` from each start, with its members."""
    calibration = choices.calibration_of(results, cases.name)
    future_starts = cases.lookahead and calibration.future_starts
    calibration = with_past_errors(calibration, results.record, last, future_starts=future_starts)
    forecaster = calibration.forecaster(results.record, future_starts=future_starts)
    wanted = {"lookahead": cases.lookahead, "members": True, "hidden": hidden}
    for start in starts:
        steps, date = np.array([start]), results.record.clock.label(start)
        if not forecaster.can_start(steps).all():
            raise InputError(f"The record has no start value at {date}. Choose another date.")
        (forecast,) = hindcast(calibration, forecaster, steps, np.arange(1, last + 1), **wanted)
        if diverged(calibration, forecast).any():
            raise InputError(f"The forecast of {cases.name} from {date} diverges.")
        if hidden and (forecast.covariance is None or np.isnan(forecast.covariance).any()):
            raise InputError(f"The training period is too short to give {cases.name} a spread.")
        yield forecast


def draw_plume(panel: Panel, forecast: Forecasts, column: int, look: Style, origin: int) -> None:
    """The first start's mean, in bands of its members or, without those, of a Gaussian."""
    steps, mean = origin + forecast.leads, forecast.mean[0, :, column]
    for percent, alpha in _BANDS.items():
        shares = 0.5 + np.array([-percent, percent]) / 200
        if forecast.members is not None:
            low, high = np.quantile(forecast.members[0, :, :, column], shares, axis=1)
        elif forecast.covariance is not None:
            deviation = np.sqrt(forecast.covariance[0, :, column, column])
            low, high = mean + np.outer(ndtri(shares), deviation)
        else:
            break
        panel.band(steps, low, high, f"{percent}% band", color=look["color"], alpha=alpha)
    dots: Style = {"marker": "o"} if len(steps) == 1 else {}
    panel.plot(steps, mean, label="mean", **look | dots)


def _mode(shown: Sequence[Cases], cases: Cases) -> str:
    return f", {curves.mode(cases.lookahead)}" * shown[-1].lookahead


def plume_key(look: Style, of: str = "of members") -> dict[str, Style | Artist]:
    opacities = np.cumsum(list(_BANDS.values()))
    bands = {
        f"{percent}% {of}": Patch(facecolor=(look["color"], alpha))
        for percent, alpha in zip(_BANDS, opacities, strict=True)
    }
    return {"observed": OBSERVED_PATH, "mean": look, **bands}


def plane_key(look: Style, noun: str) -> dict[str, Style | Artist]:
    ellipse = Patch(facecolor=(look["color"], ELLIPSE_ALPHA), edgecolor=(look["color"], 0.5))
    return {
        "start": {"color": OBSERVED, "marker": "s", "markersize": 5, "linestyle": ""},
        f"50% ellipse (lead in {noun}s)": ellipse,
    }
