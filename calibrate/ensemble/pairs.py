"""The arithmetic of one member, and of an antithetic pair, whose variables are interleaved."""

import numpy as np

from calibrate.compiler import Symbols, Value
from calibrate.compiler.linalg import cholesky, square
from calibrate.ensemble.scheme import Step
from calibrate.model import Equations


def moved(
    equations: Equations,
    step: Step,
    x: Symbols,
    p: Symbols,
    now: Symbols,
    dt: Value,
    draws: Symbols,
) -> Symbols:
    """One member after a substep with these standard normal draws."""
    kick = equations.kick(x, p, now, dt, draws)
    return equations.clipped(step(lambda state: equations.rates(state, p, now), x, dt, kick))


def drawn_pair(
    equations: Equations, centre: Symbols, uncertainty: Symbols, draws: Symbols
) -> Symbols:
    """A pair at its start. `uncertainty` is the covariance of the last variables."""
    offset = np.append(np.zeros(len(centre) - len(draws)), cholesky(square(uncertainty)) @ draws)
    return np.column_stack([*map(equations.clipped, (centre + offset, centre - offset))]).ravel()


def moved_pair(
    equations: Equations,
    step: Step,
    pair: Symbols,
    p: Symbols,
    now: Symbols,
    dt: Symbols,
    draws: Symbols,
) -> Symbols:
    both = (pair[0::2], draws), (pair[1::2], -draws)
    return np.column_stack([moved(equations, step, x, p, now, dt[0], z) for x, z in both]).ravel()
