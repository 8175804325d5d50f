"""The y axis of each score: its title, the level to read it against, and its limits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calibrate.measures.pathwise import USEFUL_CORRELATION
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import CAUTION, SMALL, Style, shorten


class Scale(NamedTuple):
    """A score's title, the level to read it against, and the most that its axis may span.

    The axis reaches at least `slack` either side of that level, so small misses style small.
    """

    title: str
    guide: float | None = None
    low: float = -math.inf
    high: float = math.inf
    log: bool = False
    slack: float = 0


SCALES = {
    "correlation": Scale("Correlation", USEFUL_CORRELATION, -0.2, 1),
    "rmse": Scale("RMSE ({units})", low=0),
    "amplitude_ratio": Scale("Amplitude ratio", 1, 0, 2),
    "amplitude_error": Scale("Amplitude error ({units})", 0),
    "phase_error": Scale("Phase error (degrees)", 0, -90, 90),
    "entropy": Scale("Entropy of the error (nats)"),
    "relative_entropy": Scale("Relative entropy (nats)", None, 0.01, 30, log=True),
    "mutual_information": Scale("Mutual information (nats)", None, 0, 3),
    "criterion": Scale("Criterion", None, 0.05, 100, log=True),
    "spread": Scale("Spread ({units})", low=0),
    "spread_ratio": Scale("Spread / RMSE", 1, 0, 2, slack=0.2),
    "coverage_50": Scale("Share within the 50% region", 0.5, -0.02, 1.02, slack=0.1),
    "coverage_90": Scale("Share within the 90% region", 0.9, -0.02, 1.02, slack=0.1),
    "crps": Scale("CRPS ({units})", low=0),
    "log_score": Scale("Log score (nats)"),
}


def share_scale(panels: Sequence[Panel], scale: Scale) -> None:
    """Give drawn panels of one score the same limits."""
    if scale.guide is not None:
        for panel in panels:
            panel.guide(scale.guide)
            panel.update_datalim([(0, scale.guide + side * scale.slack) for side in (-1, 1)])
    lows, highs = np.transpose([panel.dataLim.intervaly for panel in panels])
    low, high = max(lows.min(), scale.low), min(highs.max(), scale.high)
    if not low < high:
        return  # every value lies beyond the usual span, so matplotlib's own limits stand
    margin = 0.04 * (high - low)
    for panel in panels:
        if scale.log:
            panel.logarithmic("y", low / 1.1, high * 1.1)
        else:
            panel.set_ylim(max(low - margin, scale.low), min(high + margin, scale.high))
        _name_curves_above(panel)


def _name_curves_above(panel: Panel) -> None:
    """Name the curves that lie wholly above the axis, lest they pass for absent."""
    names, top = [], panel.get_ylim()[1]
    for line in panel.lines:
        values = np.asarray(line.get_ydata(), dtype=float)
        if (values > top).any() and not (values <= top).any():
            names.append(str(line.get_label()))
    if names:
        text = shorten(f"Above the axis: {', '.join(names)}", 50)
        corner: Style = {"ha": "right", "transform": panel.transAxes, "parse_math": False}
        panel.text(1, 0.04, text, size=SMALL, color=CAUTION, **corner)
