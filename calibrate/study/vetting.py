"""Faults that would make a fit silently wrong, and so are looked for before every search."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from calibrate.arrays import Floats, complete
from calibrate.compiler import Program, Symbols
from calibrate.data import Record
from calibrate.ensemble import ORIGIN, Dynamics
from calibrate.errors import InputError
from calibrate.filters import Filter, filter_for
from calibrate.forecast import free_run
from calibrate.model import Equations, Parameters, ParameterSpace, Season
from calibrate.study.catalogue import LoadedModel

POINTS = 200
_TWIN_STEPS = 20_000
# The mean autocorrelation over these lags has a standard error near 0.002 if the filter is right.
_LAGS, _MOST_MEMORY = 10, 0.04


@dataclass(frozen=True, eq=False)
class Setup:
    """A model as a study would use it. `values` are the data's, in the model's units, if any."""

    model: LoadedModel
    dynamics: Dynamics
    space: ParameterSpace
    values: Floats | None = None

    @property
    def equations(self) -> Equations:
        return self.model.equations

    def states(self, count: int = POINTS) -> Floats:
        """Rows of the data where there is any, and otherwise standard normal values."""
        random = np.random.default_rng(1)
        states = random.standard_normal((count, self.equations.size))
        if self.values is not None:
            rows = self.values[complete(self.values)]
            states[:, : rows.shape[1]] = random.choice(rows, count)
        return states

    def named(self, vector: Floats) -> Parameters:
        return Parameters(dict(zip(self.space.names, vector.tolist(), strict=True)))

    def describe(self, x: Floats, vector: Floats) -> str:
        values = "".join(map(", {} = {:.3g}".format, self.space.names, vector))
        return f"x = ({', '.join(f'{value:.4g}' for value in x)}){values}"

    def twin(self) -> tuple[Floats, Filter]:
        """A synthetic run at the middle of the ranges, and the model's filter on it."""
        observed, middle = self.equations.observed, self.space.middle
        path = free_run(self.dynamics, middle, range(_TWIN_STEPS), seed=0)
        series = Record(path[:, : len(observed)], observed, clock=self.dynamics.clock)
        return path, filter_for(self.equations)(self.dynamics, middle, series)


def vet(setup: Setup) -> None:
    """Refuse a model that could be tuned, but not as it was written."""
    for find in difference_from_python, data_outside_domain, unlearnable_variable:
        if problem := find(setup):
            raise InputError(f"{setup.model.name}: {problem}.")


def vet_winner(setup: Setup, searched: Mapping[str, float]) -> None:
    """Refuse parameters at which the filter fails, though it passed at the middle of the ranges."""
    values = setup.space.values(searched)
    winner = replace(setup, space=ParameterSpace(setup.space.names, {}, values))
    if problem := unlearnable_variable(winner):
        found = ", ".join(f"{name} = {value:.3g}" for name, value in values.items())
        raise InputError(f"{setup.model.name}, tuned to {found}: {problem}.")


def difference_from_python(setup: Setup) -> str | None:
    """Where the recorded arithmetic is not what the author's functions do to plain numbers."""
    equations, declared = setup.equations, setup.model.declared
    angles = np.random.default_rng(2).uniform(0, 2 * np.pi, POINTS)
    for p, x, angle in zip(setup.space.sample(POINTS), setup.states(), angles, strict=True):
        season = Season(np.cos(angle), np.sin(angle))
        for name in "drift", "diffusion":
            try:
                with np.errstate(all="ignore"):
                    result = getattr(declared, name)(x.copy(), setup.named(p), season)
                plain = np.array(result, dtype=float)
            except Exception:
                continue  # outside its domain, or not runnable on numbers, which `check` reports
            plain = np.diag(plain.ravel()) if name == "diffusion" and plain.ndim < 2 else plain
            recorded = getattr(equations, name)(x, p, season)
            if np.isfinite(plain).all() and not _agree(recorded.astype(float), plain.ravel()):
                return (
                    f"once compiled, {name} differs from what plain Python gives at "
                    f"{setup.describe(x, p)}. It is compiled by running it on stand-ins "
                    "for numbers, so it must not test their type, as np.isscalar and isinstance "
                    "do, nor catch their errors"
                )
    return None


def data_outside_domain(setup: Setup) -> str | None:
    """A value of the data at which the model is undefined, whatever its parameters."""
    if setup.values is None:
        return None
    equations, rows = setup.equations, setup.values[complete(setup.values)]
    rows = rows[[*rows.argmin(axis=0), *rows.argmax(axis=0)]]
    vectors = setup.space.sample(POINTS).T
    hidden = np.append(ORIGIN, np.random.default_rng(3).standard_normal(POINTS - 1))
    for row in rows:
        for name in "drift", "diffusion":
            x = [*row, *[hidden] * len(equations.hidden)]
            results = np.broadcast_arrays(*getattr(equations, name)(x, vectors, (0.6, 0.8)))
            if not np.isfinite(results).all(axis=0).any():
                state = ", ".join(map("{} = {:.4g}".format, equations.observed, row))
                return (
                    f"{name} is not finite at {state}, which the data reaches. Check the units, "
                    "and `standardize`, or guard roots and logarithms with max(x, ...)"
                )
    return None


def unlearnable_variable(setup: Setup) -> str | None:
    """Hidden variables that matter to forecasts, but that the ensemble Kalman filter cannot learn.

    It learns only from how they shift the observed variables on average. A filter that has
    learnt all there is to learn makes one-step errors that cannot be predicted, even in size.
    """
    if setup.equations.conditionally_gaussian:
        return None
    cure = "Observe it or a stand-in for it, or make the noise depend on observed variables"
    for name in _only_in_noise(setup):
        return f"the filter cannot learn the hidden {name}, which only scales noise. {cure}"
    try:
        _, twin = setup.twin()
    except InputError:
        return None  # no run to try it on, which `check` reports
    if _memory_of_errors(twin) > _MOST_MEMORY:
        return (
            f"the filter cannot learn the hidden {' or '.join(setup.equations.hidden)}: in a "
            "synthetic run its errors are predictable. That happens if a variable acts mostly on "
            f"the size of the noise, or alike at both signs. {cure}"
        )
    return None


def _agree(recorded: Floats, plain: Floats) -> bool:
    rounding = 1e-9 * np.abs(plain).max()
    return recorded.shape == plain.shape and np.allclose(recorded, plain, 1e-6, rounding)


def _only_in_noise(setup: Setup) -> Iterator[str]:
    """Hidden variables with noise of their own that scale another's noise and move no drift."""
    equations, fixed = setup.equations, setup.space.fixed

    def depends(part: str, rows: list[int]) -> set[int]:
        def function(x: Symbols, p: Symbols, season: Symbols) -> Symbols:
            p = np.array([fixed.get(name, p[k]) for k, name in enumerate(equations.parameters)])
            return getattr(equations, part)(x, p, season).reshape(equations.size, -1)[rows].ravel()

        program = Program.trace(function, *equations.drift.inputs)
        return set(np.flatnonzero(program.reads(0)).tolist())

    felt = set(range(len(equations.observed)))
    while more := depends("drift", list(felt)) - felt:
        felt |= more
    x, p = setup.states(1)[0], setup.space.middle
    noise = equations.noise_matrix(x, p, np.array([0.6, 0.8]))
    for index in sorted(depends("diffusion", list(felt)) - felt):
        if any(noise[index]):
            yield equations.variables[index]


def _memory_of_errors(twin: Filter) -> float:
    """The largest autocorrelation of the standardized innovations, or of their sizes."""
    errors, covariance = twin.innovations(twin.record.steps[1:])
    with np.errstate(all="ignore"):
        errors = errors / np.sqrt(covariance.diagonal(0, 1, 2))
        series = np.hstack([errors, np.abs(errors)])
        series = (series - series.mean(axis=0)) / series.std(axis=0)
        lagged = [(series[lag:] * series[:-lag]).mean(axis=0) for lag in range(2, _LAGS + 2)]
    return float(np.nan_to_num(np.mean(lagged, axis=0)).max())
