"""The phase diagram of Wheeler and Hendon (2004)."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

_LEAST_REACH = 3

# A name, where it stands, and how it is turned.
_REGIONS = (
    ("Indian Ocean", (0.5, 0.045), 0),
    ("Maritime Continent", (0.955, 0.5), -90),
    ("Western Pacific", (0.5, 0.955), 0),
    ("West. Hem. and Africa", (0.045, 0.5), 90),
)


def draw_phases(panel: Axes, furthest: float, *, ink: str, lines: str, size: float) -> None:
    """Draw the eight phases and their regions behind paths of RMM1 and RMM2 up to `furthest`."""
    reach = max(_LEAST_REACH, 1.25 * furthest)
    panel.set(xlim=(-reach, reach), ylim=(-reach, reach))
    panel.spines[:].set_visible(True)
    panel.add_patch(Circle((0, 0), 1, fill=False, color=ink, linewidth=0.6, zorder=0.5))
    angles = np.radians(45 * np.arange(8) - 180)
    x, y = (np.outer(turn(angles), [1, 2 * reach, np.nan]).ravel() for turn in (np.cos, np.sin))
    panel.plot(x, y, color=lines, linewidth=0.7, zorder=0.5)
    centred: dict[str, Any] = {"ha": "center", "va": "center", "color": ink, "zorder": 0.6}
    centred |= {"size": size, "in_layout": False}
    for phase, angle in enumerate(angles + np.pi / 8, start=1):
        x, y = 0.82 * reach * np.cos(angle), 0.82 * reach * np.sin(angle)
        panel.text(x, y, str(phase), **centred)
    for name, place, rotation in _REGIONS:
        centred |= {"rotation": rotation, "bbox": {"color": "white", "pad": 0}}
        panel.text(*place, name, transform=panel.transAxes, **centred)
