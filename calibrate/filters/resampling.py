"""Systematic resampling: evenly spaced picks along the particles' weights, laid end to end.

The weights are laid in the order of some bins, which costs far less than to sort the particles.
Indices are unsigned, since numba would test each signed one for counting from the end.
"""

import numpy as np
from numba import uint64

from calibrate.arrays import Floats, Integers
from calibrate.compiler.kernel import helper

_BITS = 32  # Weights are counted in whole parts of a pick, so that their sums are exact.


@helper
def put_in_bins(values: Floats, low: float, high: float, bins: Integers) -> None:
    """As many bins as there are values. Those out of range, or NaN, go to either end."""
    last = len(values) - 1.0
    scale = last / (high - low) if high > low else 0.0
    for k in range(len(values)):
        place = (values[k] - low) * scale
        bins[k] = np.int32(min(place, last) if place > 0 else 0.0)


@helper
def resample(particles: Floats, bins: Integers, offset: float, work: Integers) -> None:
    """Replace the particles, a column each. Their last row is weights of sum 1, and is used up.

    `offset` is uniform from 0 to 1. `work` has four rows, with two more columns than `particles`.
    """
    count, weights = len(bins), particles[-1]
    parts, starts, edges, parents = work[0], work[1], work[2], work[3]
    edges.fill(0)
    parents.fill(0)
    for k in range(count):  # with a little extra, so that rounding down leaves no pick uncovered
        parts[k] = weights[k] * (count * (2**_BITS + 2))
    for k in range(count):
        starts[k] = within = edges[uint64(bins[k])]
        edges[uint64(bins[k])] = within + parts[k]
    reached = int(offset * 2**_BITS)
    for k in range(count):
        edges[k], reached = reached, reached + edges[k]
    # Each particle adds its number at its first pick and takes it off after its last. The running
    # sum then names the parent of every pick, with no branch for the processor to guess.
    for k in range(count):
        start = starts[k] + edges[uint64(bins[k])]
        parents[uint64(start >> _BITS)] += k
        parents[uint64((start + parts[k]) >> _BITS)] -= k
    parent = 0
    for k in range(count):
        parents[k] = parent = parent + parents[k]
    for i in range(len(particles) - 1):
        row = particles[i]
        for k in range(count):
            weights[k] = row[uint64(parents[k])]
        for k in range(count):
            row[k] = weights[k]
