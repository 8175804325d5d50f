"""What a filter expected of each value, from the rows before it."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from calibrate.arrays import Floats
from calibrate.ensemble import Resolution, States, default_substeps, derived_seed, integrate
from calibrate.filters.base import Estimates, Filter

BAND = (0.025, 0.975)
_MEMBERS = 2048
_VALUES_AT_ONCE = 2_000_000


class Expected(NamedTuple):
    """Arrays (steps, columns) that are NaN where a value was conditioned on.

    95% of values should lie from `low` to `high`. `rank` is the probability of a value below the
    one that came, which is uniform from 0 to 1 if the model is right.
    """

    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats
    rank: Floats


@np.errstate(all="ignore")
def expectations(source: Filter, pairs: Estimates) -> Expected:
    """From the filter itself if it takes each value as Gaussian, and else from members."""
    values, equations = source.record.at(pairs.steps), source.dynamics.equations
    mean, deviation = pairs.predicted[..., 0], np.sqrt(pairs.predicted[..., 1])
    low, high = (mean + ndtri(share) * deviation for share in BAND)
    found = np.array([mean, deviation, low, high, ndtr((values - mean) / deviation)])
    normal = all(each.distribution == "Normal" for each in equations.measured)
    if not normal or np.isnan(mean).any():
        found = _from_members(source, pairs, values)
    # Up to the last value that was conditioned on, the filter did not know what to expect.
    conditioned = np.isfinite(values) & ~pairs.scored
    found[:, np.logical_or.accumulate(conditioned[::-1])[::-1]] = np.nan
    return Expected(*found)


def _from_members(source: Filter, pairs: Estimates, values: Floats) -> Floats:
    """Forecasts of one step from each row's state, and of none from the law at the first."""
    dynamics, size, prior = source.dynamics, source.dynamics.equations.size, pairs.prior
    # Within a step the filter follows the inputs, so these forecasts do too.
    dynamics = dynamics.with_hindsight()
    scheme = source.settings.scheme
    substeps = source.settings.substeps if source.settings.name == "particle" else None
    resolution = Resolution(
        scheme, substeps or default_substeps(dynamics, source.parameters, scheme), _MEMBERS
    )
    seed, chunk = (
        derived_seed(source.seed, "innovations"),
        max(_VALUES_AT_ONCE // (_MEMBERS * size), 1),
    )
    filtered = States(pairs.steps, pairs.mean[:, :size], pairs.covariance[:, :size, :size]).part(
        slice(-1)
    )
    jobs = [(States(pairs.steps[:1], prior.mean[None], prior.covariance[None]), 0)]
    jobs += [(filtered.part(slice(k, k + chunk)), 1) for k in range(0, len(filtered.steps), chunk)]

    parts, luck = [], np.random.default_rng(seed).random(values.shape)
    for starts, lead in jobs:
        found = integrate(
            dynamics,
            source.parameters,
            starts,
            np.array([lead]),
            resolution=resolution,
            seed=seed,
            needs="members",
        )
        assert found.members is not None and found.covariance is not None
        members, rows = found.members[:, 0], starts.steps + lead - pairs.steps[0]
        below, ties = (
            (test(members, values[rows, None])).sum(axis=1) for test in (np.less, np.equal)
        )
        rank = np.where(np.isnan(values[rows]), np.nan, below + luck[rows] * (ties + 1)) / (
            _MEMBERS + 1
        )
        deviation = np.sqrt(found.covariance[:, 0].diagonal(0, 1, 2))
        parts.append(
            [
                found.mean[:, 0],
                deviation,
                *np.quantile(members, BAND, axis=1, method="nearest"),
                rank,
            ]
        )
    return np.concatenate(parts, axis=1)
