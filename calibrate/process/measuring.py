"""From forecasts of the state to forecasts of the record's columns, with their noise."""

from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.model.distributions import Distribution
from calibrate.process.timeline import Timeline
from calibrate.record.forecasts import Forecasts
from calibrate.score import Needs


@np.errstate(all="ignore")
def measured(
    states: Forecasts,
    timeline: Timeline,
    parameters: Floats,
    *,
    seed: int,
    needs: Needs,
    hidden: bool,
) -> Forecasts:
    """The columns, and the `hidden` variables if asked, from members of the whole state.

    The mean and covariance take each member's measurement at its exact moments, so only the
    members themselves hold drawn measurements.
    """
    assert states.members is not None
    equations, x = timeline.equations, np.moveaxis(states.members, -1, 0).astype(float)
    now = np.moveaxis(timeline.ahead(states.starts, states.leads), -1, 0)
    laws = [each.given(x, parameters, now[..., None]) for each in equations.measured]
    means, variances = zip(*(law.moments() for law in laws), strict=True)

    d, shape = len(equations.observed), x.shape[1:]
    columns = [
        *x[:d],
        *(np.broadcast_to(each, shape) for each in means),
        *(x[d:] if hidden else ()),
    ]
    values = np.stack(columns, axis=2)
    mean, covariance = values.mean(axis=-1), None
    if needs != "mean":
        anomalies = values - mean[..., None]
        covariance = anomalies @ anomalies.mT / shape[-1]
        for axis, variance in zip(np.eye(len(columns))[d:], variances, strict=False):
            typical = np.broadcast_to(variance, shape).mean(axis=-1)
            covariance = covariance + np.where(np.diag(axis), typical[..., None, None], 0)
    if needs == "members":
        for k, law in enumerate(laws, start=d):
            values[:, :, k] = _drawn(
                law, shape, [[seed, k, step % 2**64] for step in states.starts.tolist()]
            )
    return replace(
        states,
        columns=equations.columns + (equations.hidden if hidden else ()),
        mean=mean,
        covariance=covariance,
        members=values.swapaxes(2, 3) if needs == "members" else None,
        ensemble_size=shape[-1],
    )


def _drawn(law: Distribution, shape: tuple[int, ...], seeds: list[list[int]]) -> Floats:
    """Each start's own draws, so that they do not depend on the others. NaN where it diverged."""
    arguments = np.array([np.broadcast_to(each, shape) for each in vars(law).values()])
    possible, values = np.isfinite(arguments).all(axis=0), np.full(shape, np.nan)
    for start, seed in enumerate(seeds):
        here = type(law)(*arguments[:, start, possible[start]])
        try:
            values[start, possible[start]] = here.draw(np.random.default_rng(seed))
        except ValueError:  # arguments outside the distribution's domain
            continue
    return values
