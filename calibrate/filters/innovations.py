"""What a filter expected of each value, from the rows before it."""

from typing import NamedTuple

import numpy as np
import scipy

from calibrate.arrays import Floats
from calibrate.filters.base import Estimates, Filter, Request
from calibrate.process import States, derived_seed, integrate

BAND = (0.025, 0.975)
_MEMBERS = 2048
_VALUES_AT_ONCE = 2_000_000


class Expected(NamedTuple):
    """Arrays (steps, columns) that are NaN where the rows before did not limit a value.

    95% of values should lie from `low` to `high`. `rank` is the probability of a value below the
    one that came, which is uniform from 0 to 1 if the model is right.
    """

    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats
    rank: Floats


def pairs_of(source: Filter, parameters: Floats, seed: int) -> Estimates:
    """A pass through one series that keeps all which `expectations` and `smoothed` need.

    Its arrays have no axis of members, and give the observed variables without any rounding.
    """
    request = Request("pairs", np.array([seed]), np.arange(len(source.rows.steps)), _MEMBERS // 2)
    found = Estimates._make(
        None if each is None else each[0] for each in source.run(parameters[None], request)
    )
    observed = source.series[0].record.at(source.rows.steps)
    for k in range(len(source.process.equations.observed)):
        known = np.isfinite(observed[:, k])
        found.mean[known, k] = observed[known, k]
        found.covariance[known, k] = found.covariance[known, :, k] = 0
    return found


@np.errstate(all="ignore")
def expectations(source: Filter, parameters: Floats, pairs: Estimates, seed: int) -> Expected:
    """From the filter itself if it takes each value as Gaussian, and else from members."""
    values, equations = source.series[0].record.at(source.rows.steps), source.process.equations
    normal = all(each.distribution == "Normal" for each in equations.measured)
    if normal and pairs.predicted is not None:
        mean, deviation = pairs.predicted[..., 0], np.sqrt(pairs.predicted[..., 1])
        low, high = (mean + scipy.special.ndtri(share) * deviation for share in BAND)
        found = np.array(
            [mean, deviation, low, high, scipy.special.ndtr((values - mean) / deviation)]
        )
    else:
        found = _from_members(source, parameters, pairs, values, derived_seed(seed, "innovations"))
    found[:, (np.isfinite(values) & ~pairs.scored) | np.isinf(found[1])] = np.nan
    return Expected(*found)


def _from_members(
    source: Filter, parameters: Floats, pairs: Estimates, values: Floats, seed: int
) -> Floats:
    """Forecasts of one step from each row's state, and of none from the law at the first."""
    # Within a step the filter follows the inputs, so these forecasts do too.
    process, timeline = source.process, source.series[0].timeline.with_hindsight()
    steps, size = source.rows.steps, process.equations.size
    filtered = States(
        steps, pairs.mean[:, :size], pairs.covariance[:, :size, :size], pairs.particles
    )
    chunk = max(_VALUES_AT_ONCE // (_MEMBERS * size), 1)
    jobs = [(source.first_states(parameters, seed, _MEMBERS), 0)]
    for first in range(0, len(steps) - 1, chunk):
        jobs.append((filtered.part(slice(first, min(first + chunk, len(steps) - 1))), 1))

    parts, luck = [], np.random.default_rng(seed).random(values.shape)
    for starts, lead in jobs:
        found = integrate(
            process,
            timeline,
            parameters,
            starts,
            np.array([lead]),
            members=_MEMBERS,
            seed=seed,
            needs="members",
        )
        assert found.members is not None and found.covariance is not None
        members, rows = found.members[:, 0], starts.steps + lead - steps[0]
        below, ties = (
            test(members, values[rows, None]).sum(axis=1) for test in (np.less, np.equal)
        )
        rank = np.where(np.isnan(values[rows]), np.nan, below + luck[rows] * (ties + 1))
        deviation = np.sqrt(found.covariance[:, 0].diagonal(0, 1, 2))
        band = np.quantile(members, BAND, axis=1, method="nearest")
        parts.append([found.mean[:, 0], deviation, *band, rank / (_MEMBERS + 1)])
    return np.concatenate(parts, axis=1)
