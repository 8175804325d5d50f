"""The law of the state at a series' first row: the model's `initial`, stationary, or diffuse."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.compiler import Program, Symbols
from calibrate.compiler.loop import built_once, tabulate
from calibrate.compiler.tape import differenced
from calibrate.errors import InputError
from calibrate.filters.stationary import stationary_law
from calibrate.model import Equations
from calibrate.process import Process, Timeline
from calibrate.record import Record

_GUESSES = np.array([0, *(sign * 3.0**power for power in range(-12, 25) for sign in (1, -1))])


class FirstRows(NamedTuple):
    """For each series its timeline, its first step, and there its `values` and `now`.

    Its `known` variables are those that it observes there. Of the `diffuse` variables, those that
    it does not are `unknown`. Whether the model is `chaotic` decides how its law is found.
    """

    timelines: Sequence[Timeline]
    steps: Sequence[int]
    values: Floats
    now: Floats
    known: Mask
    diffuse: Mask
    chaotic: bool

    @classmethod
    def of(
        cls,
        timelines: Sequence[Timeline],
        records: Sequence[Record],
        steps: Sequence[int],
        diffuse: Sequence[str],
        chaotic: bool,
    ) -> Self:
        equations, d = timelines[0].equations, len(timelines[0].equations.observed)
        values = np.array(
            [e.values[k - e.first] for e, k in zip(records, steps, strict=True)], float
        )
        now = np.array([e.now(np.array(k)) for e, k in zip(timelines, steps, strict=True)])
        known = np.zeros((len(steps), equations.size), bool)
        known[:, :d] = np.isfinite(values[:, :d])
        marks = np.array([name in diffuse for name in equations.variables])
        return cls(timelines, steps, values, now, known, marks, chaotic)

    @property
    def unknown(self) -> Mask:
        return self.diffuse & ~self.known


def first_step(timeline: Timeline, record: Record, needed: Mask) -> int:
    """The origin if the model has `initial`, and otherwise the first with the needed columns."""
    equations, present = timeline.equations, np.isfinite(record.values)
    usable: Any = present[:, needed].all(axis=1) & (present.any(axis=1) | bool(equations.initial))
    if equations.inputs:
        usable &= np.isfinite(timeline.now(record.steps)).all(axis=1)
    if usable[:1].any() or (usable.any() and not equations.initial):
        return record.first + int(usable.argmax())
    names = " and ".join([*np.array(record.columns)[needed], *equations.inputs]) or "any column"
    if equations.initial:
        raise InputError(
            f"The model's initial holds at the origin, {record.clock.label(record.first)}, where "
            f"{record.source} must therefore give {names}. Move the origin to a row that does."
        )
    raise InputError(f"The filter cannot begin, since no row of {record.source} gives {names}.")


def initial_state(
    process: Process, first: FirstRows, parameters: Floats, leave_unknown: bool
) -> tuple[Floats, Floats]:
    """The mean and covariance (members or 1, series, ...), given the observed variables.

    Diffuse variables take what the first row's measurements say of them, unless they can be left
    unknown.
    """
    if leave_unknown or not first.unknown.any():
        return _given_observed(process, first, parameters)
    laws = [differenced(partial(_with_unknowns, process, first), each) for each in parameters]
    mean, covariance = map(np.stack, zip(*laws, strict=True))
    return mean, covariance


def declared_law(equations: Equations, parameters: Floats, now: Floats) -> tuple[Floats, Floats]:
    """What `initial` gives over (members, rows of `now`, ...). Observed variables get zeros."""
    size = equations.size
    table = tabulate(_declared(equations), parameters, now)
    table = np.broadcast_to(table, (len(table), len(now), table.shape[-1]))
    return table[..., :size], table[..., size:, None] * np.eye(size)


@built_once
def _declared(equations: Equations) -> Program:
    def means_and_variances(p: Symbols, now: Symbols) -> Symbols:
        assert equations.initial
        mean, deviation = equations.initial([], p, now).reshape(-1, 2).T
        observed = np.zeros(len(equations.observed))
        return np.concatenate([observed, mean, observed, deviation * deviation])

    return Program.trace(means_and_variances, *equations.drift.inputs[1:])


@np.errstate(all="ignore")
def _given_observed(
    process: Process, first: FirstRows, parameters: Floats
) -> tuple[Floats, Floats]:
    equations, (series, size) = process.equations, first.known.shape
    d, settled = len(equations.observed), ~first.diffuse & (equations.carried > 0)
    values = np.zeros((series, size))
    values[:, :d] = np.where(first.known[:, :d], first.values[:, :d], 0)
    if equations.initial:
        mean, covariance = declared_law(equations, parameters, first.now)
        return mean + values, covariance
    if not (wanted := settled & ~first.known.all(axis=0)).any():
        return values[None], np.zeros((1, series, size, size))

    mean, covariance = _stationary_laws(process, first, parameters, wanted)
    mean = mean * settled + np.zeros((series, 1))
    covariance = covariance * np.outer(settled, settled) + np.zeros((series, 1, 1))
    for k in np.flatnonzero((settled & first.known).any(axis=0)):
        cross, variance = covariance[..., k, :], covariance[..., k, k : k + 1]
        usable = first.known[:, k : k + 1] & (variance > 0)
        gain = np.where(usable, cross / np.where(usable, variance, 1), 0)
        mean = mean + gain * (values - mean)[..., k : k + 1]
        covariance = covariance - gain[..., None] * cross[..., None, :]
    return np.where(first.known, values, mean), covariance


def _stationary_laws(
    process: Process, first: FirstRows, parameters: Floats, wanted: Mask
) -> tuple[Floats, Floats]:
    """Over (members, series or 1, ...)."""
    if not process.equations.changes_with_time:
        vectors = (
            parameters.reshape(-1, parameters.shape[-1]) if parameters.ndim == 3 else parameters
        )
        laws = stationary_law(
            process, first.timelines[0], vectors, first.steps[0], wanted, first.chaotic
        )
        mean, covariance = (each.reshape(len(parameters), -1, *each.shape[1:]) for each in laws)
        return mean, covariance
    by_series = [
        stationary_law(
            process,
            timeline,
            parameters[:, k] if parameters.ndim == 3 else parameters,
            step,
            wanted,
            first.chaotic,
        )
        for k, (timeline, step) in enumerate(zip(first.timelines, first.steps, strict=True))
    ]
    mean, covariance = (np.stack(each, axis=1) for each in zip(*by_series, strict=True))
    return mean, covariance


def _with_unknowns(process: Process, first: FirstRows, parameters: Floats) -> list[Floats]:
    mean, covariance = (
        each[0].copy() for each in _given_observed(process, first, parameters[None])
    )
    for k in np.flatnonzero(first.unknown.any(axis=1)):
        row = first.unknown[k], first.values[k], first.now[k]
        mean[k], covariance[k] = _read_off(
            process.equations, parameters, mean[k], covariance[k], *row
        )
    return [mean, covariance]


@np.errstate(all="ignore")
def _read_off(
    equations: Equations,
    parameters: Floats,
    mean: Floats,
    covariance: Floats,
    unknown: Mask,
    values: Floats,
    now: Floats,
) -> tuple[Floats, Floats]:
    """Laplace's approximation to what the measured columns of one row say of the unknowns."""
    from scipy.optimize import approx_fprime, least_squares  # which are slow to import

    # A count of zero says only that its mean is small, and would send a logarithm off to infinity.
    least = [0.5 if each.support == "count" else -np.inf for each in equations.measured]
    targets = np.maximum(values[len(equations.observed) :], least)

    def moments(x: Floats) -> Floats:
        laws = (each.given(x, parameters, now) for each in equations.measured)
        return np.array([law.moments() for law in laws], dtype=float).reshape(-1, 2).T

    def state(guess: Floats) -> Floats:
        x = mean.copy()
        x[unknown] = guess
        return x

    def misfit(guess: Floats) -> Floats:
        return np.nan_to_num(moments(state(guess))[0] - targets, nan=1e100).clip(-1e100, 1e100)

    read = np.any([each.arguments.reads(0) for each in equations.measured], axis=0)
    if len(targets) < unknown.sum() or (unknown & ~read).any() or equations.totals.any():
        names = " and ".join(np.array(equations.variables)[unknown])
        raise InputError(
            f"The hidden {names} has no stationary law, and one row of the record does not "
            "determine it. Give the model `initial`, whose values may be parameters."
        )
    guesses = np.outer(_GUESSES, np.ones(unknown.sum()))
    best = state(least_squares(misfit, min(guesses, key=lambda g: np.abs(misfit(g)).sum())).x)
    weights = np.nan_to_num(moments(best)[1] ** -0.5, posinf=0)
    jacobian = approx_fprime(best, lambda x: moments(x)[0] * weights, 1e-7 * (1 + np.abs(best)))
    jacobian = np.nan_to_num(jacobian).reshape(len(targets), -1)
    # Each unknown makes up for the measurement's noise and for the other variables' spread.
    solve = np.zeros((equations.size, len(targets)))
    solve[unknown] = np.linalg.pinv(jacobian[:, unknown])
    others = np.eye(equations.size) - solve @ jacobian
    return best, others @ covariance @ others.T + solve @ solve.T
