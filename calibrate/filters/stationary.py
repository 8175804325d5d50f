"""Which variables settle into a stationary law, and the mean and covariance of that law.

A variable whose equation and whose causes are all linear has a closed form. Others are run freely.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from calibrate.arrays import Floats, Mask, complete
from calibrate.compiler import Program, Symbols
from calibrate.compiler.loop import built_once, tabulate
from calibrate.compiler.tape import plain, recorded
from calibrate.errors import InputError
from calibrate.filters.paths import Graph
from calibrate.filters.regimes import lasting, regimes_of, trapped
from calibrate.model import Equations, ParameterSpace
from calibrate.process import Process, States, Timeline, advance
from calibrate.process.linear import coefficients_of

SETTLING = 2_000  # steps
_POINTS, _TRIED_FOR_CHAOS, _LEVELS = 50, 4, 16
_MOST_AT_ONCE = 6  # variables
_UNDAMPED = 1e-10  # of the fastest rate
_STILL_SPREADING = 1.5  # from a quarter of the run to its end, over which a random walk's is 2


def diffuse_variables(
    process: Process, timeline: Timeline, space: ParameterSpace
) -> tuple[str, ...]:
    """The variables that have no stationary law in some part of the parameters' ranges.

    This is settled once, or a search could gain by changing which values are conditioned on.
    Regimes always have one, however seldom they switch.
    """
    equations = process.equations
    if equations.initial:
        return ()
    settles: Any = np.zeros(equations.size, bool)
    few = np.array([isinstance(each, frozenset) for each in equations.domains])
    if _linear(equations).any():
        vectors = space.vectors(np.random.default_rng(0).random((_POINTS, len(space.ranges))))
        matrices, *_ = _linear_part(process, vectors, timeline.usual_now)
        settles = _damped(process, matrices).all(axis=0)
    hidden = (np.arange(equations.size) >= len(equations.observed)) & (equations.carried > 0)
    tried, regimes = hidden & ~_linear(equations), regimes_of(equations)
    tried[regimes.variables if regimes else []] = False
    if any(tried[k] and equations.domains[k] != "real" for k in lasting(equations)):
        tried[: len(equations.observed)] = True  # Where they settle, they tell of a hidden count.
    if tried.any():
        paths = _free_runs(process, timeline, space.middle, timeline.origin, 512)
        with np.errstate(all="ignore"):
            (early, late), (before, after) = paths.mean(axis=1), paths.std(axis=1)
            settles |= tried & (after < _STILL_SPREADING * before) & (abs(late - early) < after)
        _refuse_lawless(equations, [k for k in _switching(equations) if tried[k] and not after[k]])
    stirred = (_causes(equations) & equations.noisy).any(axis=1)
    diffuse = ~(settles & stirred) & ~(few & hidden) & (equations.carried > 0)
    return tuple(np.array(equations.variables)[diffuse].tolist())


def refuse_lawless_regimes(equations: Equations, space: ParameterSpace) -> None:
    """Regimes need `initial`, unless the transition tells their values and their long run."""
    if equations.gaussian or equations.initial:
        return
    if equations.unnumbered:
        names = _names(equations, equations.unnumbered)
        raise InputError(
            f"the transition does not tell which values the hidden {names} can have. Number "
            "regimes from 0, or give the model `initial`."
        )
    _refuse_lawless(equations, trapped(equations, space.sample(_POINTS)))


def _refuse_lawless(equations: Equations, variables: list[int]) -> None:
    if variables:
        raise InputError(
            f"the hidden {_names(equations, variables)} can stay in one state for good, so its "
            "long run does not tell where it begins. Give the model `initial`."
        )


def _names(equations: Equations, variables: list[int]) -> str:
    return " and ".join(equations.variables[k] for k in variables)


def _switching(equations: Equations) -> list[int]:
    """The lasting variables whose draws only choose between values."""
    if not (transition := equations.transition):
        return []
    graph, outputs = Graph(transition), transition.program.outputs
    return [k for k in lasting(equations) if equations.noisy[k] and graph.is_chosen(outputs[k], ())]


def is_chaotic(process: Process, timeline: Timeline, space: ParameterSpace) -> bool:
    """Whether its law comes from free runs, which the least change of a parameter scatters."""
    equations = process.equations
    sampled = ~_linear(equations)[len(equations.observed) :]
    if equations.initial or not (sampled.any() and equations.smooth):
        return False
    for vector in space.middle, *space.sample(_TRIED_FOR_CHAOS):
        one, other = (
            _free_runs(process, timeline, vector * e, timeline.origin, 32)[0] for e in (1, 1 + 1e-5)
        )
        with np.errstate(all="ignore"):
            if (np.median(abs(one - other), axis=0) > one.std(axis=0) / 4).any():
                return True
    return False


def stationary_law(
    process: Process,
    timeline: Timeline,
    parameters: Floats,
    step: int,
    wanted: Mask,
    chaotic: bool = False,
) -> tuple[Floats, Floats]:
    """For each member the mean and covariance of at least the `wanted` variables.

    Time stands still at the step. A `chaotic` run has no useful gradient, so its law is that of
    the parameters when they are rounded to a few percent.
    """
    solved, laws = np.zeros(len(parameters), bool), None
    if _linear(process.equations)[wanted].all():
        matrix, forcing, noise = _linear_part(process, parameters, timeline.now(np.array(step)))
        damped = _damped(process, matrix)
        both = damped[:, None] & damped[..., None]
        # Any other variable is cut off from these, and left to rest at zero.
        matrix = np.where(both, matrix, -np.eye(damped.shape[1]) / process.dt)
        mean = np.linalg.solve(matrix, np.where(damped, -forcing, 0)[..., None])[..., 0]
        laws = mean, _settled_covariance(process, matrix, np.where(both, noise, 0))
        if (solved := np.logical_and.reduce(damped | ~wanted, axis=1)).all():
            return laws
    if timeline.steady and not process.equations.changes_with_time:
        step = 0  # so that the law is the same wherever a filter begins
    sampled = _sampled_nearby if chaotic else _sampled
    found = [
        (laws[0][k], laws[1][k]) if laws and solved[k] else sampled(process, timeline, each, step)
        for k, each in enumerate(parameters)
    ]
    mean, covariance = map(np.stack, zip(*found, strict=True))
    return mean, covariance


def _sampled_nearby(
    process: Process, timeline: Timeline, parameters: Floats, step: int
) -> tuple[Floats, Floats]:
    digits, exponents = np.frexp(plain(parameters))
    rounded = np.ldexp((digits * _LEVELS).round() / _LEVELS, exponents)
    return _kept_sample(process, timeline, tuple(rounded.tolist()), step)


@lru_cache(maxsize=1024)
def _kept_sample(
    process: Process, timeline: Timeline, parameters: tuple[float, ...], step: int
) -> tuple[Floats, Floats]:
    return _sampled(process, timeline, np.array(parameters), step, 1024)


def _sampled(
    process: Process, timeline: Timeline, parameters: Floats, step: int, count: int = 128
) -> tuple[Floats, Floats]:
    members, size = (
        _free_runs(process, timeline, parameters, step, count)[-1],
        process.equations.size,
    )
    if len(members := members[np.isfinite(members).all(axis=1)]) < 2:
        return np.full(size, np.nan), np.zeros((size, size))
    return members.mean(axis=0), np.atleast_2d(np.cov(members.T))


def _settled_covariance(process: Process, matrix: Floats, noise: Floats) -> Floats:
    """Each C for which A C + C A' + noise = 0, or which Euler's steps leave as it is."""
    if process.discrete:  # Cayley's transform turns the one equation into the other.
        half = process.substep / 2
        inverse = np.linalg.inv(np.eye(matrix.shape[-1]) + matrix * half)
        matrix, noise = inverse @ matrix, inverse @ noise @ inverse.mT
    found = _lyapunov(plain(matrix), plain(noise))

    def pull(weight: Floats) -> tuple[Floats, Floats]:
        by_noise = _lyapunov(plain(matrix).mT, weight)
        return (by_noise + by_noise.mT) @ found, by_noise

    return recorded([found], (matrix, noise), pull)[0]


def _lyapunov(matrices: Floats, rates: Floats) -> Floats:
    """Small equations are all solved at once, with an unknown for each entry."""
    count, size, _ = matrices.shape
    if size > _MOST_AT_ONCE:
        from scipy.linalg import solve_continuous_lyapunov  # which is slow to import

        return np.array(
            [
                solve_continuous_lyapunov(a, -q) if np.isfinite(q).all() else q * np.nan
                for a, q in zip(matrices, rates, strict=True)
            ]
        )
    left = np.einsum("mik,jl->mijkl", matrices, np.eye(size))
    system = (left + left.transpose(0, 2, 1, 4, 3)).reshape(count, size**2, size**2)
    return np.linalg.solve(system, -rates.reshape(count, -1, 1)).reshape(matrices.shape)


@built_once
def _causes(equations: Equations) -> Mask:
    """For each variable, those on which its path depends, itself among them."""
    size = equations.size
    causes = np.eye(size, dtype=bool)
    for program in equations.dynamics:
        for output, sources in enumerate(program.sources(0)):
            causes[output * size // len(program.outputs), list(sources)] = True
    return np.linalg.matrix_power(causes, size)


@built_once
def _linear(equations: Equations) -> Mask:
    if equations.linear:
        return np.ones(equations.size, bool)
    rows = (np.flatnonzero(causes).tolist() for causes in _causes(equations))
    return np.array([equations.linear_in(range(equations.size), each) for each in rows])


def _linear_part(
    process: Process, parameters: Floats, now: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each member the matrix, forcing and noise, which hold for the linear variables."""
    size = process.equations.size
    if process.equations.linear:  # whose coefficients are compiled anyway
        model = coefficients_of(process.equations)
        both = tabulate(model.matrices, parameters, np.append(now, 1)[None]).reshape(
            -1, 2, size, size
        )
        forcing = (
            tabulate(model.forcing, parameters, now[None])[:, 0] if model.forced else np.zeros(size)
        )
        return both[:, 0], forcing, both[:, 1]
    table = tabulate(_linearized(process.equations), parameters, now[None])
    table = table.reshape(len(parameters), size, -1)
    noise = table[..., size + 1 :]
    return table[..., :size], table[..., size], noise @ noise.mT


@built_once
def _linearized(equations: Equations) -> Program:
    def rows(p: Symbols, now: Symbols) -> Symbols:
        zero = np.zeros(equations.size)
        forcing = equations.drift(zero, p, now)
        columns = [equations.drift(unit, p, now) - forcing for unit in np.eye(equations.size)]
        noise = equations.diffusion(zero, p, now).reshape(equations.size, -1)
        table = np.column_stack([*columns, forcing, noise])
        return np.where(_linear(equations)[:, None], table, 0.0).ravel()

    return Program.trace(rows, *equations.drift.inputs[1:])


@built_once
def _linear_groups(equations: Equations) -> Mask:
    """The distinct sets of causes that the linear variables have."""
    return np.unique(_causes(equations)[_linear(equations)], axis=0)


def _damped(process: Process, matrices: Floats) -> Mask:
    """For each matrix, the variables that are linear and that it damps."""
    equations, matrices = process.equations, plain(matrices)
    damped = np.zeros(matrices.shape[:2], bool)
    for causes in _linear_groups(equations):
        blocks = matrices[:, causes][:, :, causes]
        finite = complete(blocks.reshape(len(blocks), -1))
        rates = np.linalg.eigvals(np.where(finite[:, None, None], blocks, 0))
        growth = rates.real
        if process.discrete:
            growth = growth + abs(rates) ** 2 * (process.substep / 2)
        least = _UNDAMPED * np.abs(blocks).max(axis=(1, 2))
        alike = (_causes(equations) == causes).all(axis=1)
        damped[:, alike] = (growth.max(axis=1) < -least)[:, None]
    return damped


def _free_runs(
    process: Process, timeline: Timeline, parameters: Floats, step: int, members: int
) -> Floats:
    """States (2, members, variables) a quarter of the way through a long run, and at its end."""
    found = advance(
        process.by("heun").following(timeline, parameters),
        replace(timeline, origin=step),
        parameters,
        States.exactly(process.equations, np.array([step - SETTLING]), process.usual_state[None]),
        np.array([SETTLING // 4, SETTLING]),
        members=members,
        seed=0,
    )
    assert found.members is not None
    return found.members[0].astype(float)
