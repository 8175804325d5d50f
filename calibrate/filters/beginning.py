"""The law of the state at a series' first row: the model's `initial`, stationary, or diffuse."""

from typing import Any, NamedTuple

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.compiler.tape import Taped, differenced
from calibrate.data import Record
from calibrate.ensemble import Dynamics
from calibrate.errors import InputError
from calibrate.filters.stationary import stationary_law
from calibrate.filters.timetables import now_of

_GUESSES = np.array([0, *(sign * 3.0**power for power in range(-12, 25) for sign in (1, -1))])


class Beginning(NamedTuple):
    """The state at a step, given the observed variables there, and its `spent` measured columns.

    Nothing at all is known of the `unknown` variables.
    """

    step: int
    mean: Floats
    covariance: Floats
    unknown: Mask
    spent: Mask


def beginning(
    dynamics: Dynamics,
    parameters: Floats,
    record: Record,
    diffuse: tuple[str, ...],
    *,
    leave_unknown: bool = False,
) -> Beginning:
    """Diffuse variables take what the first row says of them, unless they can be left unknown."""
    equations, d = dynamics.equations, len(dynamics.equations.observed)
    unknown, needed = np.isin(equations.variables, diffuse), np.zeros(len(equations.columns), bool)
    if equations.initial or not leave_unknown:
        needed[:d], needed[d:] = unknown[:d] | bool(equations.initial), unknown[d:].any()
    step = first_step(dynamics, record, needed)
    values = record.values[step - record.first]
    known = np.pad(np.isfinite(values[:d]), (0, equations.size - d))

    if equations.initial:
        mean, covariance = initial_law(dynamics, parameters, step)
    else:
        wanted = ~unknown & equations.carried.astype(bool) & ~known
        mean, covariance = stationary_law(dynamics, parameters, step, wanted)
        kept = equations.carried * ~unknown
        mean, covariance = mean * kept, covariance * np.outer(kept, kept)
    for k in np.flatnonzero(known):
        if covariance[k, k] > 0:
            slopes = covariance[k] / covariance[k, k]
            mean = mean + slopes * (values[k] - mean[k])
            covariance = covariance - slopes[:, None] * covariance[k]
    mean = np.where(known, np.resize(values, equations.size), mean)

    prior = Beginning(step, mean, covariance, unknown & ~known, equations.totals)
    if leave_unknown or not prior.unknown.any():
        return prior
    if not isinstance(parameters, Taped):
        return _read_off(prior, dynamics, parameters, values)
    mean, covariance = differenced(
        lambda p: beginning(dynamics, p, record, diffuse)[1:3], parameters
    )
    return Beginning(step, mean, covariance, unknown & False, np.arange(len(values)) >= d)


def first_step(dynamics: Dynamics, record: Record, needed: Mask) -> int:
    """The origin if the model has `initial`, and otherwise the first with the needed columns."""
    equations, present = dynamics.equations, np.isfinite(record.values)
    if present[0].all() and np.isfinite(dynamics.now(np.array(record.first))).all():
        return record.first
    usable: Any = present[:, needed].all(axis=1) & (present.any(axis=1) | bool(equations.initial))
    if equations.inputs:
        usable &= np.isfinite(now_of(dynamics, record.span)).all(axis=1)
    names = " and ".join([*np.array(record.columns)[needed], *equations.inputs]) or "any column"
    if equations.initial and not usable[0]:
        raise InputError(
            f"The model's initial holds at the origin, {record.clock.label(record.first)}, where "
            f"{record.source} must therefore give {names}. Move the origin to a row that does."
        )
    if not usable.any():
        raise InputError(f"The filter cannot begin, since no row of {record.source} gives {names}.")
    return record.first + int(usable.argmax())


def initial_law(dynamics: Dynamics, parameters: Floats, step: int) -> tuple[Floats, Floats]:
    """The mean and covariance that `initial` gives, with zeros for the observed variables."""
    equations = dynamics.equations
    assert equations.initial
    hidden = equations.initial.table([], parameters, dynamics.now(np.array(step)))
    mean, deviation = np.pad(hidden.reshape(-1, 2).T, ((0, 0), (len(equations.observed), 0)))
    return mean, np.diag(deviation**2)


@np.errstate(all="ignore")
def _read_off(
    prior: Beginning, dynamics: Dynamics, parameters: Floats, values: Floats
) -> Beginning:
    """Laplace's approximation to what the measured columns of one row say of the unknowns."""
    from scipy.optimize import approx_fprime, least_squares  # which are slow to import

    equations, unknown = dynamics.equations, prior.unknown
    now, d = dynamics.now(np.array(prior.step)), len(equations.observed)
    # A count of zero says only that its mean is small, and would send a logarithm off to infinity.
    least = [0.5 if each.support == "count" else -np.inf for each in equations.measured]
    targets = np.maximum(values[d:], least)

    def moments(x: Floats) -> Floats:
        laws = (each.given(x, parameters, now) for each in equations.measured)
        return np.array([law.moments() for law in laws], dtype=float).reshape(-1, 2).T

    def state(guess: Floats) -> Floats:
        x = prior.mean.copy()
        x[unknown] = guess
        return x

    def misfit(guess: Floats) -> Floats:
        return np.nan_to_num(moments(state(guess))[0] - targets, nan=1e100).clip(-1e100, 1e100)

    read = np.any([each.arguments.reads(0) for each in equations.measured], axis=0)
    if len(targets) < unknown.sum() or (unknown & ~read).any() or prior.spent.any():
        names = " and ".join(np.array(equations.variables)[unknown])
        raise InputError(
            f"The hidden {names} has no stationary law, and one row of the record does not "
            "determine it. Give the model `initial`, whose values may be parameters."
        )
    guesses = np.outer(_GUESSES, np.ones(unknown.sum()))
    mean = state(least_squares(misfit, min(guesses, key=lambda g: np.abs(misfit(g)).sum())).x)
    weights = np.nan_to_num(moments(mean)[1] ** -0.5, posinf=0)
    slopes = approx_fprime(mean, lambda x: moments(x)[0] * weights, 1e-7 * (1 + np.abs(mean)))
    slopes = np.nan_to_num(slopes).reshape(len(targets), -1)
    # Each unknown makes up for the measurement's noise and for the other variables' spread.
    solve = np.zeros((equations.size, len(targets)))
    solve[unknown] = np.linalg.pinv(slopes[:, unknown])
    others = np.eye(equations.size) - solve @ slopes
    covariance = others @ prior.covariance @ others.T + solve @ solve.T
    return Beginning(prior.step, mean, covariance, unknown & False, np.arange(len(values)) >= d)
