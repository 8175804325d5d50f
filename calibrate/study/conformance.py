"""The conformance kit: what a model must get right before it is worth tuning."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.data import Clock
from calibrate.ensemble import Dynamics, Resolution, States, default_substeps, integrate
from calibrate.errors import InputError
from calibrate.filters import filter_for
from calibrate.forecast import default_leads
from calibrate.model import ParameterSpace, Season, locate_error
from calibrate.study.catalogue import LoadedModel
from calibrate.study.vetting import (
    POINTS,
    Setup,
    data_outside_domain,
    difference_from_python,
    unlearnable_variable,
)

Judgement: TypeAlias = tuple[Literal["ok", "warning", "failed"], str]

_CLOSE = 0.05


class Finding(NamedTuple):
    subject: str
    test: str
    outcome: Literal["ok", "warning", "failed"]
    detail: str


def on_its_own(model: LoadedModel) -> Setup:
    """A model without data: values of order one, in steps of a day, or a month for yearly rates."""
    clock = Clock("month" if model.equations.time_unit == "year" else "day")
    space = ParameterSpace(model.equations.parameters, model.declared.parameters)
    return Setup(model, Dynamics.of(model.equations, clock), space)


def check_model(setup: Setup, substeps: int | None = None) -> list[Finding]:
    """Try a model, at the `substeps` that a study pins or else at the default."""
    bench = _Bench(setup, substeps or default_substeps(setup.dynamics, setup.space.middle))
    tests = {
        "shapes": bench.shapes,
        "compiles": bench.compiles,
        "finite values": bench.finite_values,
        "stability": bench.stability,
        "step size": bench.step_size,
        "filter": bench.filter,
    }
    with np.errstate(all="ignore"):
        return [Finding(setup.model.name, name, *test()) for name, test in tests.items()]


@dataclass(frozen=True)
class _Bench:
    setup: Setup
    substeps: int

    def shapes(self) -> Judgement:
        equations = self.setup.equations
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
            f"{equations.noises} noises, {len(self.setup.space.ranges)} parameters to search"
        )

    def compiles(self) -> Judgement:
        setup, declared = self.setup, self.setup.model.declared
        if problem := difference_from_python(setup):
            return "failed", problem
        for function in declared.drift, declared.diffusion:
            try:
                function(setup.states(1)[0], setup.named(setup.space.middle), Season(0.6, 0.8))
            except (ArithmeticError, ValueError):
                continue  # outside a function's domain, which is the next test's business
            except Exception as error:
                return (
                    "warning",
                    f"it compiles, but plain Python cannot run it. {locate_error(error)}",
                )
        return "ok", "the compiled arithmetic agrees with plain Python"

    def finite_values(self) -> Judgement:
        setup, equations = self.setup, self.setup.equations
        if problem := data_outside_domain(setup):
            return "failed", problem
        for p, x in zip(setup.space.sample(POINTS), setup.states(), strict=True):
            for name, function in ("drift", equations.drift), ("diffusion", equations.noise_matrix):
                values = function(x, p, np.array([0.6, 0.8]))
                if not np.isfinite(values.astype(float)).all():
                    return "failed", (
                        f"{name} is not finite at {setup.describe(x, p)}. Noisy steps can "
                        "be negative: guard roots and logarithms with max(x, ...)"
                    )
        return "ok", f"at {POINTS} points across the ranges"

    def stability(self) -> Judgement:
        clock = self.setup.dynamics.clock
        leads, samples = default_leads(clock), self.setup.space.sample(POINTS)
        outcomes = [self._forecast(each, leads, self.substeps, 32) for each in samples]
        share = np.mean([not np.all(np.abs(outcome) < 1e6) for outcome in outcomes])
        detail = f"{share:.0%} of the ranges diverge within {leads} {clock.noun}s"
        if share > 0.9:
            return "failed", f"{detail}. Check the signs and the time unit, or narrow the ranges"
        return ("warning", f"{detail}; such trials rank last") if share else ("ok", detail)

    def step_size(self) -> Judgement:
        leads, middle = default_leads(self.setup.dynamics.clock) // 4, self.setup.space.middle
        finest = self._forecast(middle, leads, min(32 * self.substeps, limits.SUBSTEPS), 8192)
        for substeps in (min(factor * self.substeps, limits.SUBSTEPS) for factor in (1, 4, 16)):
            difference = self._forecast(middle, leads, substeps, 8192) - finest
            error = np.linalg.norm(difference) / (np.linalg.norm(finest) + 1e-12)
            if error < _CLOSE and substeps == self.substeps:
                return "ok", f"mid-range, the step errs by {error:.1%} of the forecast's size"
            if error < _CLOSE:
                return "warning", f"mid-range it needs {substeps} substeps. Set [ensemble] substeps"
        return (
            "failed",
            "mid-range, forecasts do not settle as the step shrinks. Check the time unit",
        )

    def filter(self) -> Judgement:
        equations = self.setup.equations
        d, name = len(equations.observed), filter_for(equations).name
        if not equations.hidden:
            return "ok", "none is needed"
        if problem := unlearnable_variable(self.setup):
            return "failed", problem
        try:
            path, twin = self.setup.twin()
        except InputError:
            return "warning", f"{name}; untried, since a free run diverges mid-range"
        if (still := np.ptp(path[:, d:], axis=0) == 0).any():
            return (
                "warning",
                f"{name}, but {equations.hidden[still.argmax()]} never moves in a free run",
            )
        starts = twin.states(twin.record.steps)
        deviation = np.sqrt(starts.covariance.diagonal(axis1=1, axis2=2))
        rounding = 1e-3 * path[:, d:].std(axis=0)
        coverage = np.mean(np.abs(starts.mean - path)[:, d:] <= 1.96 * deviation + rounding)
        detail = f"{name}; its 95% interval holds {coverage:.0%} of a synthetic run"
        return "ok" if coverage > 0.85 else "warning", detail

    def _forecast(self, parameters: Floats, lead: int, substeps: int, members: int) -> Floats:
        """Means and deviations from a few states, as if the data were standardized."""
        dynamics, count, d = self.setup.dynamics, 8, len(self.setup.equations.observed)
        starts = States.exactly(dynamics.equations, 47 * np.arange(count), self.setup.states(count))
        resolution = Resolution("heun", substeps, members)
        found = integrate(
            dynamics, parameters, starts, np.array([lead]), resolution=resolution, seed=0
        )
        mean, covariance = found.mean, found.covariance
        assert covariance is not None
        centre, above = dynamics.magnitudes.states(np.array([np.zeros(d), np.ones(d)]))
        return np.array([mean - centre, np.sqrt(covariance.diagonal(0, 2, 3))]) / (above - centre)
