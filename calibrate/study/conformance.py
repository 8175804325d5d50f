"""The conformance kit: what a model must get right before it is worth tuning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.ensemble import Outcome, Resolution, Starts, Tempo, integrate
from calibrate.errors import InputError
from calibrate.forecast import default_leads, free_run
from calibrate.model import Parameter, Parameters, Season, blame
from calibrate.record import Clock, Record
from calibrate.starts import filter_name, filtered_starts
from calibrate.study.catalogue import LoadedModel

Verdict: TypeAlias = tuple[Literal["ok", "warning", "failed"], str]

_SAMPLES = 200
_CLOSE = 0.05
_TWIN_STEPS = 20_000


class Finding(NamedTuple):
    subject: str
    test: str
    outcome: Literal["ok", "warning", "failed"]
    detail: str


def check_model(
    model: LoadedModel,
    tempo: Tempo | None = None,
    ranges: Mapping[str, Parameter] | None = None,
    fixed: Mapping[str, float] | None = None,
    substeps: int | None = None,
) -> list[Finding]:
    """Try a model on standardized values. By default steps are days, or months for yearly rates."""
    clock = Clock("month" if model.equations.time_unit == "year" else "day")
    bench = _Bench(
        model,
        tempo or Tempo.of(model.equations, clock),
        model.declared.parameters if ranges is None else ranges,
        fixed or {},
        substeps,
    )
    tests = {
        "shapes": bench.shapes,
        "compiles": bench.compiles,
        "finite values": bench.finite_values,
        "stability": bench.stability,
        "step size": bench.step_size,
        "filter": bench.filter,
    }
    with np.errstate(all="ignore"):
        return [Finding(model.name, name, *test()) for name, test in tests.items()]


@dataclass(frozen=True)
class _Bench:
    model: LoadedModel
    tempo: Tempo
    ranges: Mapping[str, Parameter]
    fixed: Mapping[str, float]
    pinned_substeps: int | None

    @property
    def _substeps(self) -> int:
        equations = self.model.equations
        return self.pinned_substeps or self.tempo.substeps(
            equations, equations.vector(self._centre())
        )

    def shapes(self) -> Verdict:
        equations = self.model.equations
        used = zip(
            equations.parameters,
            equations.drift.reads(1),
            equations.diffusion.reads(1),
            strict=True,
        )
        if unused := [name for name, *reads in used if not any(reads)]:
            return "warning", f"nothing uses {', '.join(unused)}. Delete it from the parameters"
        return "ok", (
            f"{len(equations.observed)} observed, {len(equations.hidden)} hidden, "
            f"{equations.noises} noises, {len(self.ranges)} parameters to search"
        )

    def compiles(self) -> Verdict:
        """The compiled step against the author's own functions, run by Python on numbers."""
        declared, random, dt = self.model.declared, np.random.default_rng(0), 0.25
        for parameters, x in zip(self._samples()[:20], self._states(20), strict=True):
            noise, season = random.standard_normal(self.model.equations.noises), random.random()
            arguments = (
                Parameters(parameters),
                Season(np.cos(2 * np.pi * season), np.sin(2 * np.pi * season)),
            )
            try:
                drift, diffusion = (
                    np.array(function(x.copy(), *arguments), dtype=float)
                    for function in (declared.drift, declared.diffusion)
                )
            except (ArithmeticError, ValueError):
                continue  # outside a function's domain, which is the next test's business
            except Exception as error:
                return "warning", f"it compiles, but plain Python cannot run it. {blame(error)}"
            kick = diffusion @ noise if diffusion.ndim == 2 else diffusion * noise
            stepped = declared.step(x[:, None], parameters, dt, noise[:, None], season)[:, 0]
            if not np.allclose(stepped, x + drift.ravel() * dt + kick * dt**0.5, equal_nan=True):
                return (
                    "failed",
                    f"the compiled step differs from Python's at {_point(x, parameters)}",
                )
        return "ok", "the compiled step agrees with plain Python"

    def finite_values(self) -> Verdict:
        equations = self.model.equations
        for parameters, x in zip(self._samples(), self._states(_SAMPLES), strict=True):
            for name, program in ("drift", equations.drift), ("diffusion", equations.diffusion):
                values = program(x, equations.vector(parameters), (0.6, 0.8)).astype(float)
                if not np.isfinite(values).all():
                    return "failed", (
                        f"{name} is not finite at {_point(x, parameters)}. Standardized values and "
                        "noisy steps can be negative: guard roots and logarithms with max(x, ...)"
                    )
        return "ok", f"at {_SAMPLES} points across the ranges"

    def stability(self) -> Verdict:
        leads, substeps = default_leads(self.tempo.clock), self._substeps
        outcomes = [self._forecast(each, leads, substeps, 32).mean for each in self._samples()]
        share = np.mean([not np.all(np.abs(mean) < 1e6) for mean in outcomes])
        detail = f"{share:.0%} of the ranges diverge within {leads} {self.tempo.clock.noun}s"
        if share > 0.9:
            return "failed", f"{detail}. Check the signs and the time unit, or narrow the ranges"
        return ("warning", f"{detail}; such trials rank last") if share else ("ok", detail)

    def step_size(self) -> Verdict:
        leads, default = default_leads(self.tempo.clock) // 4, self._substeps
        finest = self._forecast(self._centre(), leads, min(32 * default, limits.SUBSTEPS), 8192)
        for substeps in (min(factor * default, limits.SUBSTEPS) for factor in (1, 4, 16)):
            error = _distance(self._forecast(self._centre(), leads, substeps, 8192), finest)
            if error < _CLOSE and substeps == default:
                return (
                    "ok",
                    f"mid-range, the step errs by {error:.1%} of the forecast's size",
                )
            if error < _CLOSE:
                return "warning", f"mid-range it needs {substeps} substeps. Set [ensemble] substeps"
        return (
            "failed",
            "mid-range, forecasts do not settle as the step shrinks. Check the time unit",
        )

    def filter(self) -> Verdict:
        equations, d = self.model.equations, len(self.model.equations.observed)
        if not equations.hidden:
            return "ok", "none is needed"
        name, steps = filter_name(equations), np.arange(_TWIN_STEPS)
        try:
            path = free_run(equations, self._centre(), self.tempo, range(_TWIN_STEPS), seed=0)
        except InputError:
            return "warning", f"{name}; untried, since a free run diverges mid-range"
        if (still := np.ptp(path[:, d:], axis=0) == 0).any():
            return (
                "warning",
                f"{name}, but {equations.hidden[still.argmax()]} never moves in a free run",
            )
        series = Record(path[:, :d], equations.observed, clock=self.tempo.clock)
        starts = filtered_starts(
            equations, equations.vector(self._centre()), series, steps, self.tempo, 0
        )
        deviation = np.sqrt(starts.hidden_covariance.diagonal(axis1=1, axis2=2))
        coverage = np.mean(np.abs(starts.mean - path)[:, d:] <= 1.96 * deviation + 1e-3)
        detail = f"{name}; its 95% interval holds {coverage:.0%} of a synthetic run"
        return "ok" if coverage > 0.85 else "warning", detail

    def _centre(self) -> dict[str, float]:
        return {**self.fixed, **{name: each.value(0.5) for name, each in self.ranges.items()}}

    def _samples(self) -> list[dict[str, float]]:
        """Points across the ranges, many of them on a bound."""
        positions = np.random.default_rng(0).uniform(-0.1, 1.1, (_SAMPLES, len(self.ranges)))
        return [
            {
                **self.fixed,
                **{
                    name: self.ranges[name].value(at)
                    for name, at in zip(self.ranges, row, strict=True)
                },
            }
            for row in positions.tolist()
        ]

    def _states(self, count: int) -> Floats:
        return np.random.default_rng(1).standard_normal((count, self.model.equations.size))

    def _forecast(
        self, parameters: Mapping[str, float], lead: int, substeps: int, members: int
    ) -> Outcome:
        equations, count = self.model.equations, 8
        hidden = len(equations.hidden)
        starts = Starts(
            47 * np.arange(count), self._states(count), np.zeros((count, hidden, hidden))
        )
        return integrate(
            equations,
            equations.vector(parameters),
            starts,
            np.array([lead]),
            tempo=self.tempo,
            resolution=Resolution("heun", substeps, members),
            seed=0,
        )


def _distance(outcome: Outcome, truth: Outcome) -> float:
    """The difference in mean and deviation, as a share of their size."""
    one, other = (
        np.concatenate([each.mean, np.sqrt(np.diagonal(each.covariance, axis1=2, axis2=3))])  # type: ignore[arg-type]
        for each in (outcome, truth)
    )
    return float(np.linalg.norm(one - other) / (np.linalg.norm(other) + 1e-12))


def _point(x: Floats, parameters: Mapping[str, float]) -> str:
    values = ", ".join(f"{name} = {value:.3g}" for name, value in parameters.items())
    return f"x = ({', '.join(f'{value:.2g}' for value in x)}), {values}"
