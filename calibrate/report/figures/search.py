"""How the search went, and how firmly the data holds each parameter."""

import math
from itertools import chain

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, NullLocator

from calibrate.report.choices import recommended
from calibrate.report.figures.canvas import Ax, Canvas, Key, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import (
    FAINT,
    INK,
    MUTED,
    SMALL,
    Style,
    colours,
    shorten,
)
from calibrate.report.figures.ticks import Spaced, plain_number
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.report.text.cells import number
from calibrate.study.results import NotApplicable

_MOST_DOTS = 400
_MOST_LINEAR = 8
_MOST_PROFILES, _MOST_CORRELATED = 16, 20


def history_figure(
    results: Run, *, forecasts: Names = None, size: Size = None, ax: Ax = None
) -> Figure:
    """Each strategy's trials, its best score so far, and the confirmed score.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each strategy that was searched.

    Examples
    --------
    >>> report.history_figure(results, forecasts=["1a", "2"])
    """
    canvas, results = Canvas(size, ax), select(results, forecasts)
    searched = {
        name: tuned for name, tuned in results.strategies.items() if tuned.calibration.ranges
    }
    if not searched:
        raise NotApplicable("No parameter was searched for.")
    dots: Style = {"marker": "o", "markersize": 2, "mew": 0, "alpha": 0.45, "linestyle": ""}
    confirmed: Style = {"color": INK, "marker": "D", "markersize": 4.5, "linestyle": ""}
    calibrations = [tuned.calibration for tuned in searched.values()]
    names = dict.fromkeys(each.score.name for each in calibrations)
    trial = dots | {"color": MUTED, "markersize": 3}
    key: Key = {"trial": trial, "best so far": {"color": MUTED}, "confirmed": confirmed}
    marks = {mark: True for each in calibrations for mark in each.marks}
    heading, count = f"On the training period: {', '.join(names)}", len(searched)
    across = 2 if count == 4 else min(count, 3)
    shape = math.ceil(count / across), across
    figure, rows = canvas.subplots(
        shape, heading, marks, key, height=1.2, xlabel="Trial", count=count
    )
    for panel, (name, tuned) in zip(chain(*rows), searched.items(), strict=True):
        score, colour, done = tuned.calibration.score, colours(results)[name], 0
        sign = 1 if score.direction == "minimize" else -1
        for stage in tuned.stages:
            scores = np.array(stage.scores, dtype=float)
            trials, thin = done + 1 + np.arange(len(scores)), math.ceil(score.trials / _MOST_DOTS)
            panel.plot(trials[::thin], scores[::thin], color=colour, **dots)
            best = sign * np.fmin.accumulate(sign * scores)
            panel.plot(trials, best, color=colour, drawstyle="steps-post")
            panel.tabulate(trials, {"trial": scores, "best so far": best})
            if done:
                panel.axvline(done, color=FAINT, linewidth=0.8)
            done += len(scores)
            value = np.array([stage.confirmed], dtype=float)
            panel.curve([done], value, "confirmed", zorder=3, **confirmed)
        # Early trials can be worse by many orders of magnitude, so the axis shows the better ones.
        tried = sign * np.array([e for stage in tuned.stages for e in stage.scores], dtype=float)
        ends = [sign * e for s in tuned.stages for e in (s.search, s.confirmed) if e is not None]
        low = min(np.nanmin(tried), *ends)
        usual = min(np.nanpercentile(tried, 80), low + 40 * score.tolerance)
        usual = max(usual, np.nanmedian(np.fmin.accumulate(tried)))
        span = max(usual, *ends) - low + max(score.tolerance, 1e-9 * abs(low))
        panel.set_ylim(*sorted([sign * (low - 0.08 * span), sign * (low + span)]))
        panel.set_xlim(0, 1.04 * done)
        lookahead = tuned.calibration.tuned_with_lookahead
        title = f"{name}, look-ahead" if lookahead else name
        panel.label(f"{title}: {score.name}" if len(names) > 1 else title, lookahead=lookahead)
    return figure


def profile_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """The change of the score along each parameter, in training and in validation.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each parameter. An axis with very large changes is logarithmic away from zero.

    Examples
    --------
    >>> report.profile_figure(results, "2")
    """
    canvas = Canvas(size, ax)
    results, strategy = select(results), one_forecast(strategy, forecasts)
    name = recommended(results, strategy)
    if name not in results.strategies or not (profiles := results.strategies[name].profiles):
        raise NotApplicable(f"{name} has no profiles, which need a finished search.")
    calibration, colour = results.calibration(name), colours(results)[name]
    score = calibration.score
    periods: dict[str, Style] = {
        "training": {"color": colour, "linewidth": 1.5, "marker": "o", "markersize": 3},
        "validation": {"color": MUTED, "linewidth": 1, "marker": "s", "ms": 3, "mfc": "white"},
    }
    if not calibration.data.validation:
        del periods["validation"]
    band: Style = {"color": colour, "alpha": 0.13, "linewidth": 0}
    noun = "log-likelihood" if results.strategies[name].calibration.by_likelihood else score.name
    better = "lower" if score.direction == "minimize" else "higher"
    heading = f"Strategy {name}: change in {noun} from the tuned value, {better} is better"
    shaded = "95% interval" if calibration.uncertainty else "about as good in training"
    if len(profiles) > _MOST_PROFILES:
        heading += f" (the first {_MOST_PROFILES} parameters)"
    key: Key = {**periods, shaded: Patch(**band)}
    profiles = profiles[:_MOST_PROFILES]
    count, marks = len(profiles), calibration.marks
    across = 3 if count in (1, 2, 3, 5, 6, 9) else 4
    shape = math.ceil(count / across), across
    figure, rows = canvas.subplots(shape, heading, marks, key, height=1.05, count=count)
    sign = 1 if score.direction == "minimize" else -1
    rises = [sign * (np.array(each.training, dtype=float) - score.search) for each in profiles]
    reach = sign * max(1.3 * np.median([np.nanmax(each) for each in rises]), score.tolerance / 100)
    for panel, profile in zip(chain(*rows), profiles, strict=True):
        tuned = np.abs(
            np.subtract(profile.values, calibration.parameters[profile.parameter])
        ).argmin()
        changes = [0.0, reach]
        for period, style in periods.items():
            scores = np.array(getattr(profile, period), dtype=float)
            change = scores - scores[tuned]
            changes += change[np.isfinite(change)].tolist()
            if period == "training" and calibration.uncertainty:
                panel.plot(*_smooth_curve(profile.values, change), color=colour, linewidth=1.5)
                style = style | {"linestyle": ""}
            panel.curve(profile.values, change, period, **style)
        panel.axvspan(profile.low, profile.high, **band)
        panel.guide(0)
        low, high = min(profile.low, *profile.values), max(profile.high, *profile.values)
        _fit_y_axis(panel, min(changes), max(changes), abs(reach))
        if calibration.ranges[profile.parameter].log and high > 10 * low:
            panel.logarithmic("x", low / 1.1, high * 1.1)
        title = profile.parameter if profile.constrained else f"{profile.parameter}, open-ended"
        panel.label(title, x="Value")
    return figure


def _fit_y_axis(panel: Panel, low: float, high: float, usual: float) -> None:
    """Fit the axis to every point. Far beyond the `usual` size, it turns logarithmic."""
    if high - low > _MOST_LINEAR * usual:
        unit = 10 ** math.floor(math.log10(usual))
        decades = math.ceil(math.log10(max(high, -low) / unit))
        panel.set_yscale("symlog", linthresh=unit, linscale=decades / 3)
        powers = unit * 10.0 ** np.arange(decades + 1)[:: math.ceil(decades / 3)]
        panel.yaxis.set(major_formatter=plain_number, minor_locator=NullLocator())
        panel.yaxis.set_major_locator(Spaced(FixedLocator([*-powers[::-1], 0, *powers])))
    scale = panel.yaxis.get_transform()
    ends = scale.transform([low, high])
    panel.set_ylim(*scale.inverted().transform(ends + np.ptp(ends) * np.array([-0.08, 0.08])))


def _smooth_curve(values: list[float], change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A curve through the few points of a profile. It is a parabola between each two."""
    places, count = np.linspace(0, len(values) - 1, 20 * len(values) - 19), np.arange(len(values))
    roots = np.interp(places, count, np.sign(change) * np.sqrt(np.abs(change)))
    return np.interp(places, count, values), roots * np.abs(roots)


def correlations_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """How the errors of each pair of estimates go together.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        The lower half of the correlation matrix.

    Examples
    --------
    >>> report.correlations_figure(results, size=(5, 3))
    """
    canvas = Canvas(size, ax)
    results, strategy = select(results), one_forecast(strategy, forecasts)
    name = recommended(results, strategy)
    found = results.calibration(name).correlation if name in results.strategies else {}
    if not 2 <= (count := len(found)) <= _MOST_CORRELATED:
        raise NotApplicable(
            f"It needs from 2 to {_MOST_CORRELATED} estimates with a standard error."
        )
    heading, marks = (
        f"Strategy {name}: correlations of the estimates",
        results.calibration(name).marks,
    )
    figure, ((panel,),) = canvas.subplots((1, 1), heading, marks, height=0.2 * count + 0.2)
    matrix = np.array([[*row.values()] for row in found.values()])[1:, :-1]
    lower = np.where(np.tri(count - 1), matrix, np.nan)
    panel.imshow(lower, cmap="RdBu_r", vmin=-1, vmax=1, aspect=0.5)
    cell: Style = {"size": SMALL, "ha": "center", "va": "center", "in_layout": False}
    for row, column in np.argwhere(np.isfinite(lower)):
        value = lower[row, column]
        ink = "white" if abs(value) > 0.6 else INK
        panel.text(column, row, number(value), color=ink, **cell)
    panel.tabulate(list(found), {e: list(row.values()) for e, row in found.items()}, "Parameter")
    names = [shorten(each, 16) for each in found]
    panel.set_xticks(range(count - 1), names[:-1], parse_math=False, rotation=45, ha="right")
    panel.set_yticks(range(count - 1), names[1:], parse_math=False)
    return figure
