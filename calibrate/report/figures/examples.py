"""Single forecasts with their uncertainty: plumes, and paths with ellipses."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from calibrate.errors import InputError
from calibrate.forecast import Forecasts, diverged, hindcast, with_past_errors
from calibrate.record import Moment
from calibrate.report import choices
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import WIDTH, Ax, Canvas, Size
from calibrate.report.figures.ensembles import Path, draw_planes, draw_plume, plane_key, plume_key
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import OBSERVED_PATH, lead_label
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import Cases

_HALF_A_YEAR = 180  # days


def plume_figure(
    results: Run,
    strategy: str | None = None,
    dates: Sequence[Moment] | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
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
    canvas = Canvas(size, ax, subset)
    results, strategy = select(results, subset=subset), one_forecast(strategy, forecasts)
    name, record = choices.example_strategy(results, strategy), results.targets
    shown, clock = choices.versions(results, name), record.clock
    starts = choices.example_starts(results, name, 3, dates)
    last = int(shown[0].leads[-1])
    # Inputs may end with the record, and rows or hours are no time scale for half a year.
    if clock.unit in ("day", "month") and not (clock.listed or record.inputs):
        last = max(last, int(_HALF_A_YEAR // clock.days))
    columns = range(1 if len(shown) > 1 else min(len(record.columns), 3))
    figure, rows = canvas.subplots(
        (len(starts), len(shown) * len(columns)),
        choices.subject(results, name),
        styles.spread_marks(results, shown),
        plume_key(styles.in_time(results, shown[0]), "of members"),
        height=1.05,
        xlabel=lead_label(clock),
        sharey=True if len(columns) == 1 else "col",
    )
    for version, each in enumerate(shown):
        examples = example_forecasts(results, each, starts, last)
        for start, forecast, panels in zip(starts, examples, rows, strict=True):
            observed = record.at(range(start, start + last + 1))
            for column, panel in zip(columns, panels[version:], strict=False):
                draw_plume(panel, forecast, column, styles.in_time(results, each), 0)
                panel.curve(range(last + 1), observed[:, column], "observed", **OBSERVED_PATH)
                panel.lead_axis(last)
                title = f"{record.columns[column]} from {clock.label(start)}"
                _label(panel, title, each, shown)
    return figure


def phase_figure(
    results: Run,
    strategy: str | None = None,
    dates: Sequence[Moment] | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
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
    canvas = Canvas(size, ax, subset)
    results, strategy = select(results, subset=subset), one_forecast(strategy, forecasts)
    name, record = choices.example_strategy(results, strategy), results.targets
    if len(record.columns) < 2:
        raise NotApplicable("A path in a plane needs two columns.")
    shown, starts = choices.versions(results, name), choices.example_starts(results, name, 3, dates)
    last = -(-int(shown[0].leads[-1]) // 2)
    style = styles.in_time(results, shown[0])
    key = {"observed": OBSERVED_PATH, "mean": style} | plane_key(style, record.clock.noun)
    count, across = len(starts) * len(shown), max(len(starts), 2)
    heading, marks = choices.subject(results, name), styles.spread_marks(results, shown)
    shape = -(-count // across), across
    figure, rows = canvas.subplots(
        shape, heading, marks, key, height=WIDTH / across - 0.5, count=count
    )
    panels, paths = chain(*rows), {}
    for each in shown:
        examples = example_forecasts(results, each, starts, last)
        for start, forecast, panel in zip(starts, examples, panels, strict=False):
            paths[panel] = Path(
                forecast, range(start, start + last + 1), styles.in_time(results, each)
            )
            _label(panel, record.clock.label(start), each, shown)
    draw_planes(paths, record, last, record.clock.noun)
    return figure


def example_forecasts(
    results: Results, cases: Cases, starts: Sequence[int], last: int, *, own: bool = False
) -> list[Forecasts]:
    """The forecast behind `cases` from each start, with its members.

    With `own` it is the model's own ensemble, hidden variables included, and never has the spread
    of past errors.
    """
    calibration, record = choices.calibration_of(results, cases.name), results.record
    future_starts = cases.lookahead and calibration.future_starts
    if own:
        calibration = calibration.model_copy(update={"spread": "model"})
    calibration = with_past_errors(calibration, record, last, future_starts=future_starts)
    forecaster, steps = (
        calibration.forecaster(record, future_starts=future_starts),
        np.unique(starts),
    )
    if (unknown := steps[~forecaster.can_start(steps)]).size:
        date = record.clock.label(unknown[0])
        raise InputError(f"The record has no start value at {date}. Choose another date.")
    wanted = {"lookahead": cases.lookahead, "members": True, "hidden": own}
    first, *others = hindcast(calibration, forecaster, steps, np.arange(1, last + 1), **wanted)
    whole = first.joined(*others)
    if (lost := steps[diverged(calibration, whole).any(axis=1)]).size:
        raise InputError(
            f"The forecast of {cases.name} from {record.clock.label(lost[0])} diverges."
        )
    return [whole.select([start]) for start in starts]


def _label(panel: Panel, title: str, cases: Cases, shown: Sequence[Cases]) -> None:
    if any(each.lookahead for each in shown):
        title += f", {styles.mode(cases.lookahead)}"
    panel.label(title, lookahead=cases.lookahead)
