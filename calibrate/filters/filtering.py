"""Hidden variables given the observed path, by the filter that the model's structure allows."""

import numpy as np

from calibrate.arrays import Floats, Integers, for_kernel
from calibrate.data import Record
from calibrate.ensemble import Starts, Tempo, noise
from calibrate.filters.conditional_gaussian import conditional_gaussian_kernel
from calibrate.filters.ensemble_kalman import ensemble_kalman_kernel
from calibrate.model import Equations

_SPIN_UP = 365  # steps, so at least a year
_SHARED = 3 * _SPIN_UP


def filter_name(equations: Equations) -> str:
    if not equations.hidden:
        return "none"
    return "conditional Gaussian" if equations.conditionally_gaussian else "ensemble Kalman"


def filtered_starts(
    equations: Equations,
    parameters: Floats,
    series: Record,
    steps: Integers,
    tempo: Tempo,
    seed: int,
) -> Starts:
    """Start values at increasing steps, at each of which `series` is known."""
    hidden, rows = len(equations.hidden), steps - series.first
    moments = np.empty((len(steps), hidden + hidden**2))
    if hidden:
        values, p = for_kernel(series.values), for_kernel(parameters)
        angles = tempo.angles(series.steps) if equations.seasonal else np.zeros(len(values))
        shared = p, values, rows, _beginnings(series, steps), angles, tempo.turn, moments
        if equations.conditionally_gaussian:
            centre = tempo.magnitudes.states(np.zeros(equations.size))
            conditional_gaussian_kernel(equations)(*shared, tempo.dt, centre)
        else:
            seed, precision = noise.derived_seed(seed, "filter"), tempo.magnitudes.precision
            draws = series.first, seed, noise.pool(seed, equations.noises, precision)
            ensemble_kalman_kernel(equations, precision)(
                *shared, tempo.dt, tempo.substeps(equations, p), *draws
            )
    mean = np.hstack([series.values[rows], moments[:, :hidden]])
    return Starts(steps, mean, moments[:, hidden:].reshape(len(steps), hidden, hidden))


def _beginnings(series: Record, steps: Integers) -> Integers:
    """The row at which each start's filter is switched on.

    It depends on the date alone, so a forecast is the same alone or in a range, and neighbouring
    dates share it, so one pass serves many. After a gap the filter begins again.
    """
    anchors = steps // _SHARED * _SHARED - _SPIN_UP - series.first
    gaps = np.append(-1, np.flatnonzero(np.isnan(series.values.ravel())) // len(series.columns))
    last_gaps = gaps[np.searchsorted(gaps, steps - series.first) - 1]
    return np.maximum(anchors, last_gaps + 1)
