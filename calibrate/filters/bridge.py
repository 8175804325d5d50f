"""Steering a particle to an exact observation (Durham and Gallant 2002).

Left to itself, no particle would hit the value. So each substep draws its noise as if the rest of
the way were one Gaussian step that ends on the value, and the particle's weight makes up for that.
"""

import math
from functools import partial

import numpy as np

from calibrate.compiler import Symbols, Value, apply, symbols
from calibrate.compiler.special import LOG_ROOT_TWO_PI
from calibrate.process import Process

_FLAT = 1e-20  # of a variable's variance, if no more of it is left once the others are known


def steered(
    process: Process,
    particle: Symbols,
    p: Symbols,
    now: Symbols,
    times: Symbols,
    target: Symbols,
    draws: Symbols,
) -> Symbols:
    """A particle, which is a state and its log weight, after any substep but the last.

    `times` are the substep's length and the time left to the `target`, in which NaN is missing.
    """
    x, weight, (dt, left), d = particle[:-1], particle[-1], times, len(target)
    expected = x[:d] + process.equations.rates(x, p, now)[:d] * left
    share = dt / left
    response = process.equations.noise_matrix(x, p, now)[:d] * left**0.5
    for axis, distance, inverse in axes(response, target - expected, given(target - expected)):
        free = axis @ draws
        chosen = share**0.5 * distance + (1 - share) ** 0.5 * free
        draws = draws + axis * (chosen - free)
        weight += (
            free * free - chosen * chosen + apply("where", inverse, apply("log", 1 - share), 0.0)
        ) / 2
    return np.append(process.step(x, p, now, dt, draws), weight)


def landed(
    process: Process,
    particle: Symbols,
    p: Symbols,
    now: Symbols,
    times: Symbols,
    target: Symbols,
    draws: Symbols,
) -> Symbols:
    """The same after the last substep, which is made linear in its noise and ends on the target.

    A factor of the weight follows. It spares the logarithm of one deviation, which is a fifth of
    the work on a small model. A product of several might overflow.
    """
    x, weight, (dt, _), d = particle[:-1], particle[-1], times, len(target)
    kicked = partial(process.kicked, x, p, now, dt)
    centre, kicks = kicked(np.zeros(len(x))), process.equations.noise_matrix(x, p, now).T * dt**0.5
    response = np.array([(kicked(kick) - kicked(-kick)) * 0.5 for kick in kicks]).T
    draws, density, factor = pinned(response[:d], target - centre[:d], given(target), draws)
    after = centre + response @ draws
    after[:d] = symbols(map(partial(apply, "where"), given(target), target, after))
    return np.append(process.equations.clipped(after), (weight + density, factor))


def pinned(
    response: Symbols, misses: Symbols, present: Symbols, draws: Symbols
) -> tuple[Symbols, Value, Value]:
    """Standard normal draws, changed so that their `response` makes up the misses that are present.

    The density of those misses follows, as a logarithm and a factor.
    """
    found, total = axes(response, misses, present), 0.0
    for k, (counts, (axis, distance, inverse)) in enumerate(zip(present, found, strict=True)):
        draws = draws + axis * (distance - axis @ draws)
        density = (apply("log", inverse) if k else 0) - distance * distance / 2 - LOG_ROOT_TWO_PI
        total += apply("where", counts, apply("where", inverse, density, -math.inf), 0.0)
    return draws, total, apply("where", found[0][2], found[0][2], 1.0)


def given(values: Symbols) -> Symbols:
    """For each value 1, or 0 if it is NaN."""
    return symbols(apply("equal", each, each) for each in values)


def axes(
    response: Symbols, misses: Symbols, present: Symbols
) -> list[tuple[Symbols, Value, Value]]:
    """For each observed variable in turn, what is new in it, by Gram and Schmidt.

    That is a unit vector among the noises, the noise along it that would make up the miss, and the
    inverse of the response to one unit. All are 0 if the value is missing or no noise moves it.
    """
    found: list[tuple[Symbols, Value, Value]] = []
    for row, miss, counts in zip(response, misses, present, strict=True):
        rest = row
        for axis, distance, _ in found:
            rest, miss = rest - axis * (row @ axis), miss - distance * (row @ axis)
        usable = apply("where", counts, apply("less", _FLAT * (row @ row), rest @ rest), 0.0)
        inverse = apply("where", usable, apply("divide", 1.0, apply("sqrt", rest @ rest)), 0.0)
        found.append((rest * inverse, apply("where", usable, miss * inverse, 0.0), inverse))
    return found
