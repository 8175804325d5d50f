"""Which variables settle into a stationary law, and the mean and covariance of that law.

A variable whose equation and whose causes are all linear has a closed form. Others are run freely.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import solve_continuous_lyapunov

from calibrate.arrays import Floats, Mask
from calibrate.compiler.tape import plain, recorded
from calibrate.ensemble import Dynamics, Resolution, States, advance, default_substeps
from calibrate.model import Equations, ParameterSpace

_STEPS = 2_000
_POINTS = 50
_UNDAMPED = 1e-10  # of the fastest rate
_STILL_SPREADING = 1.5  # from a quarter of the run to its end, over which a random walk's is 2


def diffuse_variables(dynamics: Dynamics, space: ParameterSpace) -> tuple[str, ...]:
    """The variables that have no stationary law in some part of the parameters' ranges.

    This is settled once, or a search could gain by changing which values are conditioned on.
    """
    equations = dynamics.equations
    if equations.initial:
        return ()
    positions = np.random.default_rng(0).random((_POINTS, len(space.ranges)))
    vectors = [space.vector(space.at(each)) for each in positions]
    settles = np.all([_linear_part(dynamics, p, dynamics.usual_now)[0] for p in vectors], axis=0)
    hidden = (np.arange(equations.size) >= len(equations.observed)) & (equations.carried > 0)
    if (tried := hidden & ~_linear(equations)).any():
        paths = _free_runs(dynamics, space.middle, dynamics.origin, 512)
        with np.errstate(all="ignore"):
            (early, late), (before, after) = paths.mean(axis=1), paths.std(axis=1)
            settles |= tried & (after < _STILL_SPREADING * before) & (abs(late - early) < after)
    noise = np.reshape(
        [*map(equations.diffusion.is_zero, equations.diffusion.outputs)], (equations.size, -1)
    )
    stirred = (_causes(equations) & ~noise.all(axis=1)).any(axis=1)
    diffuse = ~(settles & stirred) & (equations.carried > 0)
    return tuple(np.array(equations.variables)[diffuse].tolist())


def stationary_law(
    dynamics: Dynamics, parameters: Floats, step: int, wanted: Mask
) -> tuple[Floats, Floats]:
    """The mean and covariance of at least the `wanted` variables, as time stands at a step."""
    size = dynamics.equations.size
    mean, covariance = np.zeros(size), np.zeros((size, size))
    if not wanted.any():
        return mean, covariance
    damped, matrix, forcing, noise = _linear_part(
        dynamics, parameters, dynamics.now(np.array(step))
    )
    if damped[wanted].all():
        block, spread = np.ix_(damped, damped), np.eye(size)[:, damped]
        mean = spread @ np.linalg.solve(matrix[block], -forcing[damped])
        return mean, spread @ _settled_covariance(matrix[block], noise[block]) @ spread.T
    members = _free_runs(dynamics, parameters, step, 128)[-1]
    if len(members := members[np.isfinite(members).all(axis=1)]) < 2:
        return mean + np.nan, covariance
    return members.mean(axis=0), np.atleast_2d(np.cov(members.T))


def _settled_covariance(matrix: Floats, noise: Floats) -> Floats:
    """The C for which A C + C A' + noise = 0."""
    found = solve_continuous_lyapunov(plain(matrix), -plain(noise))

    def pull(weight: Floats) -> tuple[Floats, Floats]:
        by_noise = solve_continuous_lyapunov(plain(matrix).T, -weight)
        return (by_noise + by_noise.T) @ found, by_noise

    return recorded([found], (matrix, noise), pull)[0]


@cache
def _causes(equations: Equations) -> Mask:
    """For each variable, those on which its path depends, itself among them."""
    size = equations.size
    causes = np.eye(size, dtype=bool)
    for program in equations.drift, equations.diffusion:
        for output, sources in enumerate(program.sources(0)):
            causes[output * size // len(program.outputs), list(sources)] = True
    return np.linalg.matrix_power(causes, size)


@cache
def _linear(equations: Equations) -> Mask:
    everything = range(equations.size)
    rows = (np.flatnonzero(causes).tolist() for causes in _causes(equations))
    return np.array([equations.linear_in(everything, each) for each in rows])


@np.errstate(all="ignore")
def _linear_part(
    dynamics: Dynamics, parameters: Floats, now: Floats
) -> tuple[Mask, Floats, Floats, Floats]:
    """The variables that are linear and damped, and their matrix, forcing and noise."""
    equations = dynamics.equations
    x = np.eye(equations.size, equations.size + 1)
    rates = (equations.drift.table(x, parameters, now) + np.zeros((len(x) + 1, 1))).T
    matrix, forcing = rates[:, :-1] - rates[:, -1:], rates[:, -1]
    noise = np.nan_to_num(equations.diffusion.table(x[:, -1], parameters, now)).reshape(len(x), -1)

    @cache
    def damped(causes: tuple[bool, ...]) -> bool:
        if not np.isfinite(block := plain(matrix)[np.ix_(causes, causes)]).all():
            return False
        return np.linalg.eigvals(block).real.max() < -_UNDAMPED * np.abs(block).max()

    pairs = zip(_linear(equations), map(tuple, _causes(equations)), strict=True)
    settling = np.array([linear and damped(causes) for linear, causes in pairs], dtype=bool)
    return settling, matrix, forcing, noise @ noise.T


def _free_runs(dynamics: Dynamics, parameters: Floats, step: int, members: int) -> Floats:
    """States (2, members, variables) a quarter of the way through a long run, and at its end."""
    found = advance(
        replace(dynamics, origin=step),
        parameters,
        States.exactly(dynamics.equations, np.array([step - _STEPS]), dynamics.usual_state[None]),
        np.array([_STEPS // 4, _STEPS]),
        resolution=Resolution("heun", default_substeps(dynamics, parameters), members),
        seed=0,
    )
    assert found.members is not None
    return found.members[0].astype(float)
