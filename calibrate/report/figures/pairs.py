"""The pair plot of a posterior."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.ndimage import gaussian_filter

from calibrate.arrays import Floats
from calibrate.errors import InputError, suggestion
from calibrate.forecast import Posterior
from calibrate.model import Range
from calibrate.report.figures.canvas import WIDTH, Ax, Canvas, Key, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import (
    INK,
    PALETTE,
    SMALL,
    Style,
)

_MOST, _BINS = 8, 60
_SMOOTHING = 2.0  # bins
_REGIONS = {0.95: 0.25, 0.5: 0.6}  # the share of the draws, and the opacity
_CHAIN: Style = {"color": PALETTE[0], "linewidth": 0.9}
_ESTIMATE: Style = {"color": INK, "marker": "+", "markersize": 9, "linestyle": ""}


def pair_figure(
    posterior: Posterior,
    parameters: Sequence[str] | None = None,
    *,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Each parameter's draws by chain, and the densest regions of each pair.

    Parameters
    ----------
    posterior : Posterior
        What `sample` returned.
    parameters : sequence of str, optional
        By default all, or of more than eight those that are most correlated. Derived quantities
        may be named too.
    size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A triangle of panels.

    Examples
    --------
    >>> report.pair_figure(posterior, ["sigma", "tau"])
    """
    canvas = Canvas(size, ax)
    sampling, names = posterior.sampling, _shown(posterior, parameters)
    heading = f"Posterior of strategy {sampling.strategy}"
    every, estimates = posterior.draws | posterior.derived, posterior.estimates
    if 0 < (sampled := len(posterior.draws.keys() & names)) < len(posterior.draws):
        heading += f", for {sampled} of its {len(posterior.draws)} parameters"
    if not posterior.converged:
        heading += ": NOT CONVERGED"
    key: Key = {
        "each chain": _CHAIN,
        "estimate of the search": _ESTIMATE,
        **{
            f"{share:.0%} of draws": Patch(facecolor=(PALETTE[0], opacity))
            for share, opacity in reversed(_REGIONS.items())
            if len(names) > 1
        },
    }
    marks, count = {"lookahead": sampling.lookahead, "synthetic": sampling.synthetic}, len(names)
    height = min(0.9 * WIDTH / count - 0.55, 2.4)
    places = [(i, j) for i, j in np.ndindex(count, count) if j <= i]
    figure, rows = canvas.subplots(
        (count, count), heading, marks, key, height=height, places=places
    )
    ranges = {name: sampling.ranges.get(name) or _around(name, every[name]) for name in names}
    edges = {name: _edges(every[name], estimates[name], ranges[name]) for name in names}
    for (i, j), panel in zip(places, chain(*rows), strict=True):
        x, y = names[j], names[i]
        if i == j:
            for number, draws in enumerate(every[x], start=1):
                counts = gaussian_filter(1.0 * np.histogram(draws, edges[x])[0], _SMOOTHING)
                panel.plot(_centres(edges[x]), np.pad(counts, 1, "edge"), **_CHAIN)
                panel.tabulate(_centres(edges[x])[1:-1], {f"chain {number}": counts}, x)
            panel.plot(estimates[x], 0, clip_on=False, zorder=3, **_ESTIMATE)
            panel.set(yticks=[], ylim=(0, None))
            panel.spines["left"].set_visible(False)
        else:
            pair = every[x].ravel(), every[y].ravel()
            _draw_regions(panel, *np.histogram2d(*pair, (edges[x], edges[y])))
            panel.plot(estimates[x], estimates[y], **_ESTIMATE)
            _scale(panel, "y", edges[y], ranges[y].log)
        _scale(panel, "x", edges[x], ranges[x].log)
        panel.label(x=x if i == count - 1 else "", y=y if j == 0 < i else "")
        panel.tick_params(labelbottom=i == count - 1, labelleft=j == 0)
        if count > 4:
            panel.tick_params("x", labelrotation=45, labelsize=SMALL - 1)
    return figure


def _shown(posterior: Posterior, parameters: Sequence[str] | None) -> list[str]:
    names = list(posterior.draws)
    if parameters:
        for name in parameters:
            if name not in (known := [*names, *posterior.derived]):
                raise InputError(f"{name!r} was not sampled. {suggestion(name, known)}")
        return list(parameters)
    if len(names) <= _MOST:
        return names
    correlation = np.corrcoef([each.ravel() for each in posterior.draws.values()])
    strongest = np.abs(correlation - np.eye(len(names))).max(axis=0)
    return [names[k] for k in sorted(np.argsort(-strongest)[:_MOST])]


def _around(name: str, draws: Floats) -> Range:
    """A range for a derived quantity, which was not searched in any."""
    if not (np.isfinite(draws).all() and np.ptp(draws)):
        raise InputError(f"{name} is constant, or not finite in every draw. Leave it out.")
    return Range(draws.min(), draws.max(), log=bool(draws.min() > 0))


def _edges(draws: Floats, estimate: float, bounds: Range) -> Floats:
    """Bins that are even on the search scale, over nearly all draws and the estimate."""
    shown = np.clip([*np.quantile(draws, [0.001, 0.999]), estimate], bounds.low, bounds.high)
    ends = [bounds.position(each) for each in shown]
    margin = max(np.ptp(ends) / 20, 1e-9)
    places = np.linspace(max(min(ends) - margin, 0), min(max(ends) + margin, 1), _BINS + 1)
    return np.array([bounds.value(place) for place in places])


def _centres(edges: Floats) -> Floats:
    """The middle of each bin, between the two outer edges."""
    return np.hstack([edges[0], (edges[1:] + edges[:-1]) / 2, edges[-1]])


def _scale(panel: Panel, axis: str, edges: Floats, log: bool) -> None:
    if log and edges[-1] > 5 * edges[0]:
        panel.logarithmic(axis, edges[0], edges[-1])
    else:
        panel.set(**{f"{axis}lim": (edges[0], edges[-1])})


def _draw_regions(panel: Panel, counts: Floats, x: Floats, y: Floats) -> None:
    """The levels come from the counts themselves, so that smoothing does not widen the regions."""
    moments = np.cov(np.indices(counts.shape).reshape(2, -1), aweights=counts.ravel()) + np.eye(2)
    thickness = np.sqrt(np.linalg.det(moments) / moments.diagonal().prod())  # a ridge has little
    density = gaussian_filter(counts, 1.5 * _SMOOTHING * thickness)
    order = np.argsort(-density, axis=None)
    held = counts.flat[order].cumsum() / counts.sum()
    levels = density.flat[order[np.searchsorted(held, list(_REGIONS))]] * [1 - 1e-9, 1]
    x, y = _centres(x), _centres(y)
    colours = [to_rgba(PALETTE[0], opacity) for opacity in _REGIONS.values()]
    panel.contourf(x, y, np.pad(density, 1, "edge").T, [*levels, 2 * density.max()], colors=colours)
