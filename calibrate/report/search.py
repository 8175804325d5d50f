"""How the search went, and how firmly the data holds each parameter."""

import math
from itertools import chain

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.report.choices import recommended
from calibrate.report.colours import FAINT, INK, MUTED, colours
from calibrate.report.layout import Key, Style, new_figure
from calibrate.study.results import NotApplicable, Results

_MOST_DOTS = 400
_TOLERANCES_SHOWN = 8


def history_figure(results: Results) -> Figure:
    """Each strategy's trials, its best score so far, and the confirmed score."""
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
    figure, rows = new_figure(shape, heading, marks, key, height=1.4, xlabel="Trial", count=count)
    for panel, (name, tuned) in zip(chain(*rows), searched.items(), strict=True):
        score, colour, done = tuned.calibration.score, colours(results)[name], 0
        sign = 1 if score.direction == "minimize" else -1
        for stage in tuned.stages:
            scores = np.array(stage.scores, dtype=float)
            trials, thin = done + 1 + np.arange(len(scores)), math.ceil(score.trials / _MOST_DOTS)
            panel.plot(trials[::thin], scores[::thin], color=colour, **dots)
            best = sign * np.fmin.accumulate(sign * scores)
            panel.plot(trials, best, color=colour, drawstyle="steps-post", label="best so far")
            if done:
                panel.axvline(done, color=FAINT, linewidth=0.8)
            done += len(scores)
            panel.plot(done, np.array(stage.confirmed, dtype=float), zorder=3, **confirmed)
        # Early trials can be worse by many orders of magnitude, so the axis shows the better ones.
        tried = sign * np.array([e for stage in tuned.stages for e in stage.scores], dtype=float)
        ends = [sign * e for s in tuned.stages for e in (s.search, s.confirmed) if e is not None]
        low = min(np.nanmin(tried), *ends)
        usual = min(np.nanpercentile(tried, 80), low + 40 * score.tolerance)
        span = max(usual, *ends) - low + score.tolerance
        panel.set_ylim(*sorted([sign * (low - 0.08 * span), sign * (low + span)]))
        panel.set_xlim(0, 1.04 * done)
        ahead = tuned.calibration.tuned_with_lookahead
        title = name + ", look-ahead" * ahead + f": {score.name}" * (len(names) > 1)
        panel.label(title, ahead=ahead)
    return figure


def profile_figure(results: Results, strategy: str | None = None) -> Figure:
    """The change of the score along each parameter, in training and in validation."""
    name = recommended(results, strategy)
    if name not in results.strategies or not (profiles := results.strategies[name].profiles):
        raise NotApplicable(f"{name} has no profiles, which need a forecast score and a search.")
    calibration, colour = results.calibration(name), colours(results)[name]
    score = calibration.score
    looks: dict[str, Style] = {
        "training": {"color": colour, "linewidth": 1.7, "marker": "o", "markersize": 3},
        "validation": {"color": MUTED, "linewidth": 1, "marker": "s", "ms": 3, "mfc": "white"},
    }
    if not calibration.data.validation:
        del looks["validation"]
    band: Style = {"color": colour, "alpha": 0.13, "linewidth": 0}
    better = "lower" if score.direction == "minimize" else "higher"
    heading = f"Strategy {name}: change in {score.name} from the tuned value, {better} is better"
    key: Key = {**looks, "about as good in training": Patch(**band)}
    count, marks = len(profiles), calibration.marks
    across = 3 if count in (1, 2, 3, 5, 6, 9) else 4
    shape = math.ceil(count / across), across
    figure, rows = new_figure(shape, heading, marks, key, height=1.2, xlabel="Value", count=count)
    reach = _TOLERANCES_SHOWN * score.tolerance * (1 if score.direction == "minimize" else -1)
    for panel, profile in zip(chain(*rows), profiles, strict=True):
        for period, look in looks.items():
            scores = np.array(getattr(profile, period), dtype=float)
            # Far beyond the axis the renderer loses precision, and the slope looks the same.
            change = (scores - scores[len(scores) // 2]).clip(-100 * abs(reach), 100 * abs(reach))
            panel.plot(profile.values, change, label=period, **look)
        panel.axvspan(profile.low, profile.high, **band)
        panel.guide(0)
        bounds = calibration.ranges[profile.parameter]
        panel.set(xlim=(bounds.low, bounds.high), ylim=sorted([-0.45 * reach, reach]))
        if bounds.log:
            panel.logarithmic("x", bounds.low, bounds.high)
        panel.label(profile.parameter + ", not constrained" * (not profile.constrained))
    return figure
