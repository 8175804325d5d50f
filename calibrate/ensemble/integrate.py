"""From start values to forecasts, by any scheme."""

from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers, for_kernel
from calibrate.ensemble import noise
from calibrate.ensemble.members import ensemble_kernel
from calibrate.ensemble.moments import moments_kernel
from calibrate.ensemble.resolution import Resolution, Tempo
from calibrate.model import Equations
from calibrate.score import Needs


class Starts(NamedTuple):
    """At each step, the mean (starts, variables) and the hidden variables' covariance."""

    steps: Integers
    mean: Floats
    hidden_covariance: Floats

    def part(self, rows: slice) -> "Starts":
        return Starts(self.steps[rows], self.mean[rows], self.hidden_covariance[rows])


class Outcome(NamedTuple):
    """Arrays over (starts, leads), shaped further as in `Prediction`."""

    mean: Floats
    covariance: Floats | None
    members: Floats | None
    sample_size: int = 0


def integrate(
    equations: Equations,
    parameters: Floats,
    starts: Starts,
    leads: Integers,
    *,
    tempo: Tempo,
    resolution: Resolution,
    seed: int,
    needs: Needs = "covariance",
    hidden: bool = False,
) -> Outcome:
    """Forecast the observed variables, and the hidden ones if asked, at increasing leads.

    Noise depends on the seed, the date and the member alone: every trial meets the same noise,
    and a forecast is the same whichever other starts and leads go with it.
    """
    kept = equations.size if hidden else len(equations.observed)
    cases, substeps = (len(starts.steps), len(leads)), resolution.substeps
    sampled, precision = resolution.scheme != "moments", tempo.magnitudes.precision
    mean = np.empty((*cases, kept))
    covariance = np.empty((*cases, kept, 0 if sampled and needs == "mean" else kept))
    members = np.empty((*cases, kept, resolution.members if needs == "members" else 0), precision)
    uncertainties = starts.hidden_covariance.reshape(cases[0], len(equations.hidden) ** 2)
    shared = (
        *(for_kernel(each) for each in (parameters, starts.mean, uncertainties)),
        *(tempo.angles(starts.steps), for_kernel(leads, np.int64)),
        *(substeps, tempo.dt / substeps, tempo.turn / substeps, mean, covariance),
    )
    if sampled:
        pool = noise.pool(seed, max(equations.noises, len(equations.hidden)), precision)
        dates = for_kernel(starts.steps, np.int64)
        kernel = ensemble_kernel(equations, resolution.scheme, precision)
        kernel(*shared, dates, seed, pool, resolution.members // 2, members)
    else:
        moments_kernel(equations)(*shared)
        if needs == "members":
            _draw_gaussian(mean, covariance, starts.steps, seed, members)
    return Outcome(
        mean,
        None if needs == "mean" else covariance,
        members.swapaxes(2, 3) if needs == "members" else None,
        resolution.sample_size,
    )


def _draw_gaussian(
    mean: Floats, covariance: Floats, steps: Integers, seed: int, members: Floats
) -> None:
    """Antithetic members with the given moments. Each keeps its place in the cloud at all leads."""
    variances, axes = np.linalg.eigh(np.nan_to_num(covariance, posinf=0, neginf=0))
    roots = axes * np.sqrt(variances.clip(0))[..., None, :] @ axes.swapaxes(2, 3)
    kept, count = members.shape[2:]
    for start, step in enumerate(steps.tolist()):
        draws = np.random.default_rng([seed, step % 2**64]).standard_normal((kept, count // 2))
        with np.errstate(over="ignore"):
            members[start] = mean[start, ..., None] + roots[start] @ np.hstack([draws, -draws])
