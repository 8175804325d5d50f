"""Where an exactly observed variable has a point mass beside its density, and what that rules out.

Whether a draw can lose its weight is a matter of values: `wild * a + (1 - wild) * b` never
vanishes, and `wild * a` does. So the transition is tried on a few hundred numbers.
"""

from collections.abc import Sequence

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler import Program, Symbols, Value, apply, larger
from calibrate.compiler.derivative import jacobian
from calibrate.compiler.loop import built_once
from calibrate.compiler.tape import as_columns
from calibrate.errors import InputError
from calibrate.filters.base import Use
from calibrate.filters.conditioning import Conditioning, conditioning_of
from calibrate.filters.paths import COUNTS
from calibrate.model import Equations

POINTS = 400


@built_once
def is_mixed(equations: Equations) -> bool:
    """Whether some outcomes of a step give a variable a density, and others a point mass."""
    if equations.gaussian or not (cases := _cases(equations)):
        return False
    most = max(len(each.affine) + len(_continuous(each)) for each in cases)
    if not most:
        return False
    slopes = _slopes(equations)[:, : len(equations.observed), _solved(equations)]
    return bool((_ranks(slopes) < most).any())


def has_censored(equations: Equations) -> bool:
    return any(each.censored for each in _cases(equations))


def refuse_blurred_masses(equations: Equations, gaps: bool) -> None:
    """A point mass is blurred if its place is itself random, and then no particle would hit it."""
    if equations.gaussian or not _cases(equations):
        return
    slopes, solved = _slopes(equations), _solved(equations)
    uncertain = _uncertain(equations, slopes, gaps)
    for k, name in enumerate(equations.observed):
        if (_ranks(slopes[:, : k + 1, uncertain]) > _ranks(slopes[:, : k + 1, solved])).any():
            raise InputError(
                f"in some steps the exactly observed {name} has no noise of its own, and yet it is "
                "uncertain: through another draw, a hidden variable, substeps or a gap in the "
                "record. No filter can score that. Give it a normal draw in every step, or make "
                "it hidden, and its column measured."
            )


def refuse_clipped_zeros(equations: Equations, use: Use) -> None:
    """Of steps that are the model. Only a `censored` variable has the chance of being clipped."""
    for k, name in enumerate(equations.observed):
        zeros = any((each.record.values[1:, k] == 0).any() for each in use.series)
        if name in equations.positive and zeros and not _scores_zeros(equations, k, use):
            raise InputError(
                f"{name} is positive, so its zeros in the record may be steps that were clipped. "
                "Their chance is known only for a transition that adds to it a normal draw, which "
                "no other variable reads. Write it so, or make it hidden, and its column measured."
            )


def _scores_zeros(equations: Equations, variable: int, use: Use) -> bool:
    if not (cases := _cases(equations)):
        return False
    if all(variable in (*each.censored, *each.determined) for each in cases):
        return True
    x, _, now, draws = _points(equations)
    ends = _by_draws(equations)(x, use.space.sample(POINTS).T, now, draws)[variable]
    return not (equations.gaussian or np.any(ends < 0))


def _cases(equations: Equations) -> list[Conditioning]:
    if not (equations.transition and equations.observed):
        return []
    conditioning = conditioning_of(equations)
    return [] if isinstance(conditioning, str) else conditioning.cases


def _continuous(case: Conditioning) -> list[int]:
    return [path.draw for path in case.single if case.graph.lines[path.draw][0] not in COUNTS]


def _solved(equations: Equations) -> list[int]:
    """The places among the slopes of the continuous draws that conditioning sets."""
    places = {e.graph.places[k] for e in _cases(equations) for k in e.normals + _continuous(e)}
    return [equations.size + place for place in sorted(places)]


def _uncertain(equations: Equations, slopes: Floats, gaps: bool) -> Mask:
    """The variables and the draws that can be continuously random when a row's last step begins."""
    assert equations.transition
    size, d, initial = equations.size, len(equations.observed), equations.initial
    uncertain = np.append(
        np.zeros(size, bool), [e not in COUNTS for e in equations.transition.kinds]
    )
    if initial:
        uncertain[d:size] = [not initial.is_zero(each) for each in initial.outputs[1::2]]
    unseen = (np.arange(size) >= d) | gaps | (equations.transition.substeps > 1)
    for _ in range(size):
        uncertain[:size] |= unseen & slopes[..., uncertain].any(axis=(0, 2))
    return uncertain


@built_once
def _slopes(equations: Equations) -> Floats:
    """Of the next state by this one and by the draws, at those points where they are finite."""
    program = _by_draws(equations)
    slopes = Program.trace(lambda *e: jacobian(program, e, [0, 3]).ravel(), *program.inputs)
    table = as_columns([*slopes(*_points(equations)), np.zeros(POINTS)])[:, :-1]
    return table[np.isfinite(table).all(axis=1)].reshape(
        -1, equations.size, program.inputs[0] + program.inputs[3]
    )


def _ranks(matrices: Floats) -> Integers:
    largest = abs(matrices).max(axis=-1, keepdims=True, initial=0)
    values = np.linalg.svdvals(matrices / np.where(largest, largest, 1))
    return np.count_nonzero(values > 1e-12, axis=-1)


@built_once
def _by_draws(equations: Equations) -> Program:
    """The transition from (x, p, now, a number for each draw), which its arguments then limit."""
    transition = equations.transition
    assert transition

    def step(x: Symbols, p: Symbols, now: Symbols, numbers: Symbols) -> Symbols:
        def draw(place: int, kind: str, _: Value, *arguments: Value) -> Value:
            value = numbers[place]
            if kind == "binomial":
                value = -larger(-value, -apply("floor", arguments[0]))
            return apply("where", arguments[-1], value, 0.0) if arguments else value

        return transition(x, p, now, 0.0, draw)

    return Program.trace(step, *transition.program.inputs[:3], len(transition.kinds))


def _points(equations: Equations) -> Sequence[Floats]:
    """Of (x, p, now, the draws). Many draws are extreme, so that rare events happen."""
    assert equations.transition
    random = np.random.default_rng(0)

    def values(kind: str | frozenset[float]) -> Floats:
        if isinstance(kind, frozenset):
            return random.choice(sorted(kind), POINTS)
        if kind in COUNTS or kind == "count":
            return random.choice([0.0, 0, 1, 2, 5], POINTS)
        if kind == "gamma":
            return 10 ** random.uniform(-6, 1, POINTS)
        if kind == "uniform":
            return random.uniform(-0.3, 1.3, POINTS).clip(1e-15, 1 - 1e-15)
        return random.normal(0, 2, POINTS) if kind == "normal" else random.uniform(0.5, 3, POINTS)

    domains = (e if e != "whole" else "count" for e in equations.domains)
    x, draws = ([*map(values, each)] for each in (domains, equations.transition.kinds))
    p, now = (random.uniform(0.1, 0.9, (size, POINTS)) for size in equations.drift.inputs[1:])
    return np.array(x), p, now, np.array(draws)
