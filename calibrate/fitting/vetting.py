"""Faults that would make a fit silently wrong, and so are looked for before every search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Mask, complete
from calibrate.compiler import Program, apply
from calibrate.compiler.expression import DRAWS
from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.forecast import ModelFile
from calibrate.model import Equations, Model, Parameters, ParameterSpace, grouped
from calibrate.model.random import OutsideDomain, PlainDraws, Random
from calibrate.model.tracing import Part, locate_error
from calibrate.process import ORIGIN, Process, Timeline

POINTS = 200
_RUNS, _PLAIN_STEPS = 19, 2_000  # of a transition in plain Python, and their steps in all


class LoadedModel(NamedTuple):
    """A model as it was `declared`, what tracing read from it, and its file if that is a user's."""

    name: str
    equations: Equations
    declared: Model
    file: ModelFile | None
    bundled: bool = False


@dataclass(frozen=True, eq=False)
class Setup:
    """A model as a study would use it. `values` are the data's, in the model's units, if any."""

    model: LoadedModel
    process: Process
    timeline: Timeline
    searched: ParameterSpace
    values: Floats | None = None
    filter: FilterSettings = FilterSettings("none")  # noqa: RUF009

    @property
    def equations(self) -> Equations:
        return self.model.equations

    @property
    def space(self) -> ParameterSpace:
        """Of the model's own parameters. The one that is `searched` may have more, for series."""
        return self.searched.of_model

    @property
    def observations(self) -> Floats:
        """The rows of the data that give every observed variable, and those columns alone."""
        d = len(self.equations.observed)
        rows = np.empty((0, d)) if self.values is None or not d else self.values[:, :d]
        return rows[np.isfinite(rows).all(axis=1)]

    def states(self, count: int = POINTS) -> Floats:
        """Normal values of the variables' usual sizes, with rows of the data where there is any."""
        random = np.random.default_rng(1)
        states = self.process.magnitudes.states(
            random.standard_normal((count, self.equations.size))
        )
        if len(rows := self.observations):
            states[:, : rows.shape[1]] = random.choice(rows, count)
        states = np.where(
            np.isin(self.equations.variables, self.equations.positive), abs(states), states
        )
        return np.column_stack(list(self.equations.admissible(states.T)))

    def moments(self, count: int = POINTS) -> Floats:
        """Values of `now` from the first steps, in any season, and with or without guidance."""
        angles = np.random.default_rng(2).uniform(0, 2 * np.pi, count)
        steps, guidance = self.timeline.origin + np.arange(count), self.timeline.guidance
        if guidance:
            steps[::2] += guidance.starts[0] - steps[0]
        moments = np.nan_to_num(self.timeline.now(steps))
        moments[:, 0], moments[:, 1] = np.cos(angles), np.sin(angles)
        return moments

    def in_python(
        self, part: Part, x: Floats, p: Floats, now: Floats, random: Random | None = None
    ) -> Floats:
        """What one of the author's functions gives on plain numbers."""
        given = {
            "x": x.copy(),
            "p": Parameters(
                {name: p[k] if np.ndim(k) else p.item(k) for name, k in self._places.items()}
            ),
            "now": self.equations.layout.now(now.copy(), with_dt=part.is_step),
            "random": random or PlainDraws(0),
        }
        with np.errstate(all="ignore"):
            return part.call(part.function, **given).astype(float)

    @cached_property
    def _places(self) -> dict[str, Any]:
        """Of each parameter's entries in a vector."""
        return grouped(self.space.names, range(len(self.space.names)), int)

    def describe(self, x: Floats, vector: Floats) -> str:
        values = "".join(map(", {} = {:.3g}".format, self.space.names, vector))
        return f"x = ({', '.join(f'{value:.4g}' for value in x)}){values}"


def vet(setup: Setup) -> None:
    """Refuse a model that could be tuned, but not as it was written."""
    compiled = [] if setup.model.bundled else [difference_from_python]  # which their tests ask
    for find in impossible_draw, *compiled, data_outside_domain:
        if problem := find(setup):
            raise InputError(f"{setup.model.name}: {problem}")


def difference_from_python(setup: Setup) -> str | None:
    """Where the recorded arithmetic is not what the author's functions do to plain numbers."""
    points = setup.states(), setup.space.sample(POINTS), setup.moments()
    for part, program in zip(setup.model.declared.parts(), setup.equations.programs, strict=True):
        plain = np.full((POINTS, len(program.outputs)), np.nan)
        draws, random = np.full((limits.DRAWS, POINTS), np.nan), PlainDraws(0)
        for k, point in enumerate(zip(*points, strict=True)):
            try:
                random.made.clear()
                values = setup.in_python(part, *point, random)
                draws[: len(random.made), k] = random.made
            except Exception:
                continue  # outside its domain, or not runnable on numbers, which `check` reports
            plain[k] = values if values.shape == plain[k].shape else np.finfo(float).max
        recorded = _replayed(program, points, draws)
        if (wrong := complete(plain) & ~_agree(recorded, plain)).any():
            return (
                f"once compiled, {part.name} differs from what plain Python gives at "
                f"{setup.describe(*(each[wrong.argmax()] for each in points[:2]))}. It is compiled "
                "by running it on stand-ins for numbers, so it must not test their type, as "
                "np.isscalar and isinstance do, nor catch their errors."
            )
    return None


def impossible_draw(setup: Setup, vectors: Floats | None = None) -> str | None:
    """Where a transition asks for a draw outside its domain, on runs with some parameters.

    By default those are from across the ranges. Observed variables follow the data.
    """
    equations, space, rows = setup.equations, setup.space, setup.observations
    if not equations.transition:
        return None
    parts = {each.name: each for each in setup.model.declared.parts()}
    substeps, d, random = equations.transition.substeps, rows.shape[1], PlainDraws(0)
    vectors = np.vstack([space.middle, space.sample(_RUNS)]) if vectors is None else vectors
    times = np.arange(_PLAIN_STEPS // len(vectors))
    moments = np.nan_to_num(setup.timeline.now(setup.timeline.origin + times / substeps))
    if len(rows):  # Every run meets the extremes too.
        rows = np.vstack([rows[[*rows.argmin(axis=0), *rows.argmax(axis=0)]], rows])
    for p in vectors:
        x = equations.admissible(setup.process.usual_state).astype(float)
        try:
            if equations.initial:
                x[d:] = setup.in_python(parts["initial"], x, p, moments[0])[::2]
            for k, now in enumerate(moments):
                if k % substeps == 0:
                    x *= equations.carried
                if k % substeps == 0 and len(rows):
                    x[:d] = rows[k // substeps % len(rows)]
                x = equations.clipped(
                    setup.in_python(parts["transition"], x, p, now, random)
                ).astype(float)
        except OutsideDomain as error:
            error.args = (f"{error}. That was at {setup.describe(x, p)}.",)
            return locate_error(error)
        except Exception:
            continue  # It has diverged, or cannot run on numbers, which `check` reports.
    return None


def _replayed(program: Program, points: tuple[Floats, ...], draws: Floats) -> Floats:
    """A program's outputs at some points. With a key of 0, each draw's key is its number."""

    def operate(operation: str, *operands: Any) -> Any:
        return draws[int(operands[0])] if operation in DRAWS else apply(operation, *operands)

    x, p, now = (each.T for each in points)
    inputs = [*x[: program.inputs[0]], *p, *now, *np.zeros(sum(program.inputs[3:]))]
    return np.column_stack(np.broadcast_arrays(*program.interpret(inputs, operate), x[0])[:-1])


def data_outside_domain(setup: Setup) -> str | None:
    """A value of the data at which the model is undefined, whatever its parameters."""
    if not (len(rows := setup.observations) and setup.equations.gaussian):
        return None
    equations, rows = setup.equations, rows[[*rows.argmin(axis=0), *rows.argmax(axis=0)]]
    vectors, hidden = setup.space.sample(POINTS).T, setup.states()[:, rows.shape[1] :]
    hidden[0] = ORIGIN
    for row in rows:
        for name in "drift", "diffusion":
            results = getattr(equations, name)([*row, *hidden.T], vectors, setup.moments().T)
            if not complete(np.array(np.broadcast_arrays(*results)).T).any():
                state = ", ".join(map("{} = {:.4g}".format, equations.observed, row))
                culprit = "transition" if equations.transition else name
                return (
                    f"{culprit} is not finite at {state}, which the data reaches. Check the units, "
                    "and `standardize`, or guard roots and logarithms with max(x, ...)."
                )
    return None


@np.errstate(all="ignore")
def _agree(recorded: Floats, plain: Floats) -> Mask:
    allowed = 1e-6 * np.abs(plain) + 1e-9 * np.abs(plain).max(axis=1, keepdims=True)
    return np.all(np.abs(recorded - plain) <= allowed, axis=1)
