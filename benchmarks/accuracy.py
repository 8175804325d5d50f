"""Error against time, and the time that each tool needs to bring the amplitude within 2%."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import peers
from benchmarks.common import ours, reported, seconds, start_values

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "error-against-time.png"
TOOLS = {
    "calibrate": ours,
    "JAX scan": peers.jax_scan,
    "NumPy": peers.vectorized_numpy,
    "diffrax": peers.diffrax_solve,
}
SUBSTEPS = {"euler": (1, 4, 8, 16, 32), "heun": (1, 2)}
COLOURS = "#0072B2", "#009E73", "#E69F00", "#CC79A7"
ENOUGH = 2


def run(data):
    starts = start_values(210)
    truth = np.linalg.norm(ours(starts, "heun", 16, 16384)())

    def measure(tool, scheme, substeps):
        work = tool(starts, scheme, substeps)
        error = 100 * abs(np.linalg.norm(work()) / truth - 1)
        return seconds(work, 20 if tool is ours else 1), error

    figure = Figure((7, 4), layout="constrained")
    axes, needed = figure.add_subplot(xscale="log", yscale="log"), {}
    for (name, tool), colour in zip(TOOLS.items(), COLOURS, strict=True):
        for (scheme, choices), style in zip(SUBSTEPS.items(), ("o-", "s:"), strict=True):
            times, errors = np.transpose(list(map(partial(measure, tool, scheme), choices)))
            axes.plot(times, errors, style, color=colour, label=f"{name}, {scheme}")
            needed[name, scheme] = min(times[errors < ENOUGH], default=np.inf)
    axes.axhline(ENOUGH, color="grey", linewidth=0.8)
    axes.set(
        xlabel="seconds for 210 synthetic starts, one core",
        ylabel="error in the mean's amplitude at 45 days (%)",
    )
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(PICTURE, dpi=110)

    for name in list(TOOLS)[1:]:
        euler, heun = (needed[name, scheme] / needed["calibrate", "heun"] for scheme in SUBSTEPS)
        yield reported(
            f"at equal accuracy, against {name} with Euler",
            euler,
            detail=f"{heun:,.0f}x against its Heun",
        )
