"""The long-run law of hidden counts and regimes, as particles. No Gaussian can stand in for it."""

from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.filters.initial_state import FirstRows, initial_state
from calibrate.filters.regimes import lasting, long_run_law, regimes_of
from calibrate.filters.stationary import SETTLING
from calibrate.model import Equations
from calibrate.process import Process, States, Timeline, advance

_FROM_EACH_RUN = 8  # particles


def begins_by_particles(equations: Equations) -> bool:
    hidden = range(len(equations.observed), equations.size)
    whole = any(equations.carried[k] and equations.domains[k] != "real" for k in hidden)
    return whole and not equations.initial


@np.errstate(all="ignore")
def first_particles(
    process: Process, first: FirstRows, parameters: Floats, seed: int, count: int
) -> States:
    """At each series' first row, from parameters for all series or for each.

    Regimes are drawn from their exact law, and the model then runs for as long as its other
    variables need. A variable that has no such law comes from its Gaussian.
    """
    equations, d = process.equations, len(process.equations.observed)
    usual = equations.admissible(process.usual_state).astype(float)
    states = np.tile(usual, (len(first.steps), 1))
    states[:, :d] = np.where(first.known[:, :d], first.values[:, :d], usual[:d])
    particles = np.repeat(states[..., None], count, axis=-1)
    settled = ~first.diffuse & (equations.carried > 0)
    wanted, slow = (
        settled & ~first.known,
        np.isin(range(equations.size), [*range(d), *lasting(equations)]),
    )
    if regimes := regimes_of(equations):
        (laws,) = long_run_law(equations, parameters[None], states[:, :d], first.now)
        shares = (np.arange(count) + np.random.default_rng(seed).random()) / count
        chosen = (laws.cumsum(axis=-1)[:, :-1, None] < shares).sum(axis=1)
        particles[:, regimes.variables] = np.array(regimes.states)[chosen].swapaxes(1, 2)
        wanted[:, regimes.variables] = False

    vectors = np.broadcast_to(parameters, (len(states), parameters.shape[-1]))
    runs = dict[tuple[bytes, bytes, int], Floats]()  # which series that are alike can share
    for k in np.flatnonzero(wanted.any(axis=1)).tolist():
        if long := (wanted[k] & slow).any():
            particles[k, :d] = usual[:d, None]
        key = vectors[k].tobytes(), particles[k].tobytes(), k if equations.changes_with_time else 0
        if key not in runs:
            when = replace(first.timelines[k], origin=first.steps[k])
            runs[key] = _run(process, when, vectors[k], particles[k], seed, SETTLING if long else 1)
        particles[k] = runs[key]
        if long and (given := first.known[k] & settled).any():
            particles[k] = _shifted(equations, particles[k], given, states[k])
    particles[:, equations.carried == 0] = 0
    if first.unknown.any():
        drawn = _gaussian(process, first, parameters, seed, count)
        particles = np.where(first.unknown[..., None], drawn, particles)
    particles = np.where(first.known[..., None], states[..., None], particles)
    spread = particles - (mean := particles.mean(axis=-1))[..., None]
    return States(np.array(first.steps), mean, spread @ spread.mT / count, particles)


def _gaussian(
    process: Process, first: FirstRows, parameters: Floats, seed: int, count: int
) -> Floats:
    (mean,), (covariance,) = initial_state(process, first, parameters[None], leave_unknown=False)
    variances, axes = np.linalg.eigh(np.nan_to_num(covariance, posinf=0, neginf=0))
    noise = np.random.default_rng(seed).standard_normal((*mean.shape, count))
    drawn = mean[..., None] + axes * np.sqrt(variances.clip(0))[:, None] @ noise
    return np.stack(list(process.equations.admissible(drawn.swapaxes(0, 1))), axis=1)


def _run(
    process: Process, timeline: Timeline, parameters: Floats, start: Floats, seed: int, steps: int
) -> Floats:
    """Particles after so many steps up to the origin. With no seasons, a long run gives several."""
    (size, count), leads = start.shape, np.array([steps])
    if steps == SETTLING and not process.equations.seasonal:
        leads = np.linspace(steps // 4, steps, _FROM_EACH_RUN).astype(int)
    begun = np.array([timeline.origin - steps]), start.T[:1], np.zeros((1, 0, 0)), start[None]
    members = 2 * -(-count // (2 * len(leads)))
    found = advance(
        process, timeline, parameters, States(*begun), leads, members=members, seed=seed
    )
    assert found.members is not None
    return found.members.reshape(-1, size)[-count:].T.astype(float)


def _shifted(equations: Equations, particles: Floats, given: Mask, state: Floats) -> Floats:
    """Moved along their regression on the `given` variables, to where those are as in a state."""
    finite = particles[:, np.isfinite(particles[given]).all(axis=0)]
    spread = finite - finite.mean(axis=1, keepdims=True)
    gain = spread @ np.linalg.pinv(spread[given])
    moved = particles + gain @ (state[given, None] - particles[given])
    return np.array(list(equations.admissible(moved)))
