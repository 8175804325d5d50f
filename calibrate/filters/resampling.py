"""Systematic resampling: evenly spaced picks along the particles' weights, laid end to end.

The weights are laid in the order of some bins, which costs far less than to sort the particles.
Indices are unsigned, since numba would test each signed one for counting from the end.
"""

import numpy as np
from numba import njit, uint64

from calibrate.arrays import Floats, Integers

_BITS = 32  # Weights are counted in whole parts of a pick, so that their sums are exact.


@njit(error_model="numpy")
def put_in_bins(values: Floats, low: float, high: float, bins: Integers) -> None:
    """As many bins as there are values. Those out of range, or NaN, go to either end."""
    last = len(values) - 1.0
    scale = last / (high - low) if high > low else 0.0
    for k in range(len(values)):
        place = (values[k] - low) * scale
        bins[k] = np.int32(min(place, last) if place > 0 else 0.0)


@njit
def resample(particles: Floats, bins: Integers, offset: float, work: Integers) -> None:
    """The last row of `particles` has weights of sum 1. `work` is four rows, each one longer."""
    count, weights = len(bins), particles[-1]
    parts, starts, edges, parents = work[0], work[1], work[2], work[3]
    for k in range(count):
        parts[k], edges[k], parents[k] = weights[k] * (count << _BITS), 0, 0
    for k in range(count):
        starts[k] = within = edges[uint64(bins[k])]
        edges[uint64(bins[k])] = within + parts[k]
    reached = int(offset * 2**_BITS)
    for k in range(count):
        edges[k], reached = reached, reached + edges[k]
    # Each particle signs its first pick, or a spare place if it has none.
    for k in range(count):
        start = starts[k] + edges[uint64(bins[k])]
        first, end = start >> _BITS, (start + parts[k]) >> _BITS
        starts[k] = first if first < end else count
    for k in range(count):
        parents[uint64(starts[k])] = starts[k] << _BITS | k
    latest = 0
    for k in range(count):
        latest = max(latest, parents[k])
        parents[k] = latest & (2**_BITS - 1)
    for i in range(len(particles) - 1):
        row = particles[i]
        for k in range(count):
            weights[k] = row[uint64(parents[k])]
        for k in range(count):
            row[k] = weights[k]
