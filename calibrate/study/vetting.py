"""Faults that would make a fit silently wrong, and so are looked for before every search."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Program
from calibrate.data import Record
from calibrate.ensemble import ORIGIN, Resolution, Tempo
from calibrate.errors import InputError
from calibrate.forecast import Forecaster, free_run
from calibrate.model import Equations, Parameter, Parameters, Season
from calibrate.study.catalogue import LoadedModel

_POINTS = 200
_TWIN_STEPS, _TWIN_MEMBERS = 20_000, 64
# The mean autocorrelation over these lags has a standard error near 0.002 if the filter is right.
_LAGS, _MOST_MEMORY = 10, 0.04


@dataclass(frozen=True, eq=False)
class Subject:
    """A model as a study would use it. `values` are the data's, in the model's units, if any."""

    model: LoadedModel
    tempo: Tempo
    ranges: Mapping[str, Parameter]
    fixed: Mapping[str, float]
    values: Floats | None = None

    @property
    def equations(self) -> Equations:
        return self.model.equations

    @property
    def middle(self) -> dict[str, float]:
        return {**self.fixed, **{name: each.value(0.5) for name, each in self.ranges.items()}}

    def samples(self) -> list[dict[str, float]]:
        """Parameters from across the ranges, many of them on a bound."""
        positions = np.random.default_rng(0).uniform(-0.1, 1.1, (_POINTS, len(self.ranges)))
        ranges = self.ranges.items()
        return [
            {**self.fixed, **{name: r.value(at) for (name, r), at in zip(ranges, row, strict=True)}}
            for row in positions.tolist()
        ]

    def states(self, count: int = _POINTS) -> Floats:
        """Rows of the data where there is any, and otherwise standard normal values."""
        random = np.random.default_rng(1)
        states = random.standard_normal((count, self.equations.size))
        if self.values is not None:
            rows = self.values[np.isfinite(self.values).all(axis=1)]
            states[:, : rows.shape[1]] = random.choice(rows, count)
        return states

    def twin(self) -> tuple[Floats, Forecaster]:
        """A synthetic run at the middle of the ranges, and a forecaster that sees it as data."""
        observed, centre = self.equations.observed, self.tempo.magnitudes.centre
        origin = np.array(centre) if centre else None
        path = free_run(self.equations, self.middle, self.tempo, range(_TWIN_STEPS), 0, origin)
        series = Record(path[:, : len(observed)], observed, clock=self.tempo.clock)
        return path, Forecaster(self.equations, self.tempo, series)


def vet(subject: Subject) -> None:
    """Refuse a model that could be tuned, but not as it was written."""
    for find in difference_from_python, data_outside_domain, unlearnable_variable:
        if problem := find(subject):
            raise InputError(f"{subject.model.name}: {problem}.")


def difference_from_python(subject: Subject) -> str | None:
    """Where the recorded arithmetic is not what the author's functions do to plain numbers."""
    equations, declared = subject.equations, subject.model.declared
    angles = np.random.default_rng(2).uniform(0, 2 * np.pi, _POINTS)
    for parameters, x, angle in zip(subject.samples(), subject.states(), angles, strict=True):
        season = Season(np.cos(angle), np.sin(angle))
        for name in "drift", "diffusion":
            try:
                with np.errstate(all="ignore"):
                    result = getattr(declared, name)(x.copy(), Parameters(parameters), season)
                plain = np.array(result, dtype=float)
            except Exception:
                continue  # outside its domain, or not runnable on numbers, which `check` reports
            plain = np.diag(plain.ravel()) if name == "diffusion" and plain.ndim < 2 else plain
            recorded = getattr(equations, name)(x, equations.vector(parameters), season)
            if np.isfinite(plain).all() and not _agree(recorded.astype(float), plain.ravel()):
                return (
                    f"once compiled, {name} differs from what plain Python gives at "
                    f"{describe_point(x, parameters)}. It is compiled by running it on stand-ins "
                    "for numbers, so it must not test their type, as np.isscalar and isinstance "
                    "do, nor catch their errors"
                )
    return None


def data_outside_domain(subject: Subject) -> str | None:
    """A value of the data at which the model is undefined, whatever its parameters."""
    if subject.values is None:
        return None
    equations, rows = subject.equations, subject.values[np.isfinite(subject.values).all(axis=1)]
    rows = rows[[*rows.argmin(axis=0), *rows.argmax(axis=0)]]
    vectors = np.array([equations.vector(each) for each in subject.samples()]).T
    hidden = np.append(ORIGIN, np.random.default_rng(3).standard_normal(_POINTS - 1))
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


def unlearnable_variable(subject: Subject) -> str | None:
    """Hidden variables that matter to forecasts, but that the ensemble Kalman filter cannot learn.

    It learns only from how they shift the observed variables on average. A filter that has
    learnt all there is to learn makes one-step errors that cannot be predicted, even in size.
    """
    if subject.equations.conditionally_gaussian:
        return None
    cure = "Observe it or a stand-in for it, or make the noise depend on observed variables"
    for name in _only_in_noise(subject):
        return f"the filter cannot learn the hidden {name}, which only scales noise. {cure}"
    try:
        _, forecaster = subject.twin()
    except InputError:
        return None  # no run to try it on, which `check` reports
    if _memory_of_errors(subject, forecaster) > _MOST_MEMORY:
        return (
            f"the filter cannot learn the hidden {' or '.join(subject.equations.hidden)}: in a "
            "synthetic run its errors are predictable. That happens if a variable acts mostly on "
            f"the size of the noise, or alike at both signs. {cure}"
        )
    return None


def describe_point(x: Floats, parameters: Mapping[str, float]) -> str:
    values = "".join(f", {name} = {value:.3g}" for name, value in parameters.items())
    return f"x = ({', '.join(f'{value:.4g}' for value in x)}){values}"


def _agree(recorded: Floats, plain: Floats) -> bool:
    rounding = 1e-9 * np.abs(plain).max()
    return recorded.shape == plain.shape and np.allclose(recorded, plain, 1e-6, rounding)


def _only_in_noise(subject: Subject) -> Iterator[str]:
    """Hidden variables with noise of their own that scale another's noise and move no drift."""
    equations, fixed = subject.equations, subject.fixed

    def depends(part: str, rows: list[int]) -> set[int]:
        def function(x: Floats, p: Floats, season: Floats) -> Floats:
            p = np.array([fixed.get(name, p[k]) for k, name in enumerate(equations.parameters)])
            return getattr(equations, part)(x, p, season).reshape(equations.size, -1)[rows].ravel()

        program = Program.record(function, *equations.drift.inputs)
        return set(np.flatnonzero(program.reads(0)).tolist())

    felt = set(range(len(equations.observed)))
    while more := depends("drift", list(felt)) - felt:
        felt |= more
    x, p = subject.states(1)[0], equations.vector(subject.middle)
    noise = equations.noise_matrix(x, p, np.array([0.6, 0.8]))
    for index in sorted(depends("diffusion", list(felt)) - felt):
        if any(noise[index]):
            yield equations.variables[index]


def _memory_of_errors(subject: Subject, forecaster: Forecaster) -> float:
    """The largest autocorrelation of standardized one-step errors, or of their sizes."""
    vector, steps = subject.equations.vector(subject.middle), forecaster.series.steps[:-1]
    resolution = Resolution(
        "heun", subject.tempo.substeps(subject.equations, vector), _TWIN_MEMBERS
    )
    chunks = forecaster.run(vector, steps, np.array([1]), resolution, 0, "covariance")
    mean, covariance, *_ = zip(*(outcome for _, outcome in chunks), strict=True)
    with np.errstate(all="ignore"):
        deviations = np.sqrt(np.concatenate(covariance)[:, 0].diagonal(0, 1, 2))
        errors = (forecaster.series.values[1:] - np.concatenate(mean)[:, 0]) / deviations
        series = np.hstack([errors, np.abs(errors)])
        series = (series - series.mean(axis=0)) / series.std(axis=0)
        lagged = [(series[lag:] * series[:-lag]).mean(axis=0) for lag in range(2, _LAGS + 2)]
    return float(np.nan_to_num(np.mean(lagged, axis=0)).max())
