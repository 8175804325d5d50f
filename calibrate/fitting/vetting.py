"""Faults that would make a fit silently wrong, and so are looked for before every search."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Mask, complete
from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.forecast import ModelFile
from calibrate.model import Equations, Model, Parameters, ParameterSpace, grouped
from calibrate.model.declaration import Part
from calibrate.process import ORIGIN, Process, Timeline

POINTS = 200


class LoadedModel(NamedTuple):
    """A model as it was `declared`, what tracing read from it, and its file if that is a user's."""

    name: str
    equations: Equations
    declared: Model
    file: ModelFile | None


@dataclass(frozen=True, eq=False)
class Setup:
    """A model as a study would use it. `values` are the data's, in the model's units, if any."""

    model: LoadedModel
    process: Process
    timeline: Timeline
    space: ParameterSpace
    values: Floats | None = None
    filter: FilterSettings = FilterSettings("none")  # noqa: RUF009

    @property
    def equations(self) -> Equations:
        return self.model.equations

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
        return np.where(
            np.isin(self.equations.variables, self.equations.positive), abs(states), states
        )

    def moments(self, count: int = POINTS) -> Floats:
        """Values of `now` from the first steps, in any season, and with or without guidance."""
        angles = np.random.default_rng(2).uniform(0, 2 * np.pi, count)
        steps, guidance = self.timeline.origin + np.arange(count), self.timeline.guidance
        if guidance:
            steps[::2] += guidance.starts[0] - steps[0]
        moments = np.nan_to_num(self.timeline.now(steps))
        moments[:, 0], moments[:, 1] = np.cos(angles), np.sin(angles)
        return moments

    def in_python(self, part: Part, x: Floats, p: Floats, now: Floats) -> Floats:
        """What one of the author's functions gives on plain numbers."""
        parameters = Parameters(grouped(self.space.names, p.tolist()))
        moment = self.equations.layout.now(now.copy())
        with np.errstate(all="ignore"):
            given = (x.copy(), parameters, moment) if part.takes_state else (parameters, moment)
            result = part.function(*given)
        return part.arrange(result).astype(float)

    def describe(self, x: Floats, vector: Floats) -> str:
        values = "".join(map(", {} = {:.3g}".format, self.space.names, vector))
        return f"x = ({', '.join(f'{value:.4g}' for value in x)}){values}"


def vet(setup: Setup) -> None:
    """Refuse a model that could be tuned, but not as it was written."""
    for find in difference_from_python, data_outside_domain:
        if problem := find(setup):
            raise InputError(f"{setup.model.name}: {problem}.")


def difference_from_python(setup: Setup) -> str | None:
    """Where the recorded arithmetic is not what the author's functions do to plain numbers."""
    points = setup.states(), setup.space.sample(POINTS), setup.moments()
    for part, program in zip(setup.model.declared.parts(), setup.equations.programs, strict=True):
        recorded = program.table(points[0].T[: program.inputs[0]], points[1].T, points[2].T)
        recorded = np.broadcast_to(recorded, (POINTS, len(program.outputs)))
        plain = np.full(recorded.shape, np.nan)
        for k, point in enumerate(zip(*points, strict=True)):
            try:
                values = setup.in_python(part, *point)
            except Exception:
                continue  # outside its domain, or not runnable on numbers, which `check` reports
            plain[k] = values if values.shape == plain[k].shape else np.finfo(float).max
        if (wrong := complete(plain) & ~_agree(recorded, plain)).any():
            return (
                f"once compiled, {part.name} differs from what plain Python gives at "
                f"{setup.describe(*(each[wrong.argmax()] for each in points[:2]))}. It is compiled "
                "by running it on stand-ins for numbers, so it must not test their type, as "
                "np.isscalar and isinstance do, nor catch their errors"
            )
    return None


def data_outside_domain(setup: Setup) -> str | None:
    """A value of the data at which the model is undefined, whatever its parameters."""
    if not len(rows := setup.observations):
        return None
    equations, rows = setup.equations, rows[[*rows.argmin(axis=0), *rows.argmax(axis=0)]]
    vectors, hidden = setup.space.sample(POINTS).T, setup.states()[:, rows.shape[1] :]
    hidden[0] = ORIGIN
    for row in rows:
        for name in "drift", "diffusion":
            results = getattr(equations, name)([*row, *hidden.T], vectors, setup.moments().T)
            if not complete(np.array(np.broadcast_arrays(*results)).T).any():
                state = ", ".join(map("{} = {:.4g}".format, equations.observed, row))
                return (
                    f"{name} is not finite at {state}, which the data reaches. Check the units, "
                    "and `standardize`, or guard roots and logarithms with max(x, ...)"
                )
    return None


@np.errstate(all="ignore")
def _agree(recorded: Floats, plain: Floats) -> Mask:
    allowed = 1e-6 * np.abs(plain) + 1e-9 * np.abs(plain).max(axis=1, keepdims=True)
    return np.all(np.abs(recorded - plain) <= allowed, axis=1)
