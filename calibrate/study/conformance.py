"""The conformance kit: what a model must get right before it is worth tuning."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.filters import FILTERS, Series, Starts, choose_filter
from calibrate.filters.initial_state import declared_law
from calibrate.fitting.space import space_of
from calibrate.fitting.vetting import (
    POINTS,
    LoadedModel,
    Setup,
    data_outside_domain,
    difference_from_python,
    impossible_draw,
)
from calibrate.forecast import default_leads, free_run
from calibrate.model import locate_error
from calibrate.process import Magnitudes, Process, States, advance
from calibrate.record import Clock, Input, Record
from calibrate.waiting import waiting

Judgement: TypeAlias = tuple[Literal["ok", "warning", "failed"], str]

_CLOSE = 0.05
_TWIN_STEPS, _STEPS_FROM_ORIGIN = 20_000, 100


class Finding(NamedTuple):
    subject: str
    test: str
    outcome: Literal["ok", "warning", "failed"]
    detail: str


def on_its_own(model: LoadedModel) -> Setup:
    """A model without data, whose variables are of order one or as `initial` gives them.

    Its inputs are 1. A step is a day, or an hour for hourly rates and a month for yearly ones.
    """
    equations = model.equations
    clocks = {"year": Clock("month"), "hour": Clock("second", 3600)}
    ones = tuple(Input(name, np.zeros(1), np.ones(1)) for name in equations.inputs)
    clock, space = clocks.get(equations.time_unit, Clock()), space_of(model.declared, {})
    process = Process.on(equations, clock)
    timeline = replace(process.timeline(clock), inputs=ones)
    if equations.initial:
        law = declared_law(equations, space.middle[None], timeline.now(np.zeros(1, int)))
        centre = np.nan_to_num(law[0][0, 0])
        sizes = tuple(centre.tolist()), tuple(np.where(centre, abs(centre) / 10, 1).tolist())
        process = replace(process, magnitudes=Magnitudes(*sizes, "float64"))
    chosen = choose_filter(process, timeline, space, likelihood=bool(equations.measured))
    if chosen.name == "ode":
        process = process.by("rosenbrock")
    return Setup(model, process.following(timeline, space.middle), timeline, space, filter=chosen)


@waiting("testing the model")
def check_model(setup: Setup) -> list[Finding]:
    """Try a model as it would be stepped. A closed form is tried by members."""
    process = setup.process
    if process.scheme == "moments":
        process = process.by("heun").following(setup.timeline, setup.space.middle)
    bench = _Bench(setup, process)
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
    process: Process

    def shapes(self) -> Judgement:
        equations = self.setup.equations
        used = np.any([program.reads(1) for program in equations.programs], axis=0)
        if unused := [
            name for name, read in zip(equations.parameters, used, strict=True) if not read
        ]:
            return "warning", f"nothing uses {', '.join(unused)}. Delete it from the parameters"
        counts = [f"{len(equations.observed)} observed", f"{len(equations.hidden)} hidden"]
        if equations.measured:
            counts.append(f"{len(equations.measured)} measured")
        if equations.transition:
            counts.append(f"{len(equations.transition.kinds)} draws")
        else:
            counts.append(f"{0 if equations.deterministic else equations.noises} noises")
        return "ok", f"{', '.join(counts)}, {len(self.setup.searched.ranges)} parameters to search"

    def compiles(self) -> Judgement:
        setup, declared = self.setup, self.setup.model.declared
        if problem := difference_from_python(setup):
            return "failed", problem.removesuffix(".")
        for part in declared.parts():
            try:
                setup.in_python(part, setup.states(1)[0], setup.space.middle, setup.moments(1)[0])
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
        if problem := impossible_draw(setup) or data_outside_domain(setup):
            return "failed", problem.removesuffix(".")
        if equations.transition:  # whose states may lie only where its own steps lead
            return "ok", "its draws have valid arguments, on runs across the ranges"
        functions: dict[str, Callable[..., Any]] = {
            "drift": equations.drift,
            "diffusion": equations.noise_matrix,
        }
        functions |= {each.name: each.arguments for each in equations.measured}
        for p, x, now in zip(
            setup.space.sample(POINTS), setup.states(), setup.moments(), strict=True
        ):
            for name, function in functions.items():
                values = function(x, p, now)
                if not np.isfinite(values.astype(float)).all():
                    return "failed", (
                        f"{name} is not finite at {setup.describe(x, p)}. Noisy steps can "
                        "be negative: guard roots and logarithms with max(x, ...)"
                    )
        return "ok", f"at {POINTS} points across the ranges"

    def stability(self) -> Judgement:
        clock = self.setup.timeline.clock
        leads, samples = default_leads(clock), self.setup.space.sample(POINTS)
        outcomes = [
            self._forecast(each, leads, self.process.substeps, 32)
            for each in (self.setup.space.middle, *samples)
        ]
        middle, *others = [not np.all(np.abs(outcome) < 1e6) for outcome in outcomes]
        share = np.mean(others)
        detail = f"{share:.0%} of the ranges diverge within {leads} {clock.noun}s"
        if share > 0.9 and middle:
            return "failed", f"{detail}. Check the signs and the time unit, or narrow the ranges"
        return ("warning", f"{detail}; such trials rank last") if share else ("ok", detail)

    def step_size(self) -> Judgement:
        if self.process.discrete:
            return "ok", "the steps are the model"
        if self.process.scheme == "rosenbrock":
            return "ok", "the solver chooses its own steps"
        leads, middle = default_leads(self.setup.timeline.clock) // 4, self.setup.space.middle
        finest = self._forecast(
            middle, leads, min(32 * self.process.substeps, limits.SUBSTEPS), 8192
        )
        for substeps in (
            min(factor * self.process.substeps, limits.SUBSTEPS) for factor in (1, 4, 16)
        ):
            difference = self._forecast(middle, leads, substeps, 8192) - finest
            error = np.linalg.norm(difference) / (np.linalg.norm(finest) + 1e-12)
            if error < _CLOSE and substeps == self.process.substeps:
                return "ok", f"mid-range, the step errs by {error:.1%} of the forecast's size"
            if error < _CLOSE:
                return "warning", f"mid-range it needs {substeps} substeps. Set [ensemble] substeps"
        return (
            "failed",
            "mid-range, forecasts do not settle as the step shrinks. Check the time unit",
        )

    def filter(self) -> Judgement:
        """The filter on a synthetic run at the middle of the ranges."""
        process, timeline = self.setup.process, self.setup.timeline
        middle, chosen = self.setup.space.middle, self.setup.filter
        equations, name = process.equations, FILTERS[chosen.name].title
        if not equations.hidden:
            return "ok", "none is needed" if chosen.name == "none" else name
        lasting = not (equations.initial or chosen.diffuse) and timeline.steady
        period = range(
            timeline.origin, timeline.origin + (_TWIN_STEPS if lasting else _STEPS_FROM_ORIGIN)
        )
        try:
            path = free_run(process, timeline, middle, period, seed=0, settle=not chosen.diffuse)
        except InputError:
            return "warning", f"{name}; untried, since a free run diverges mid-range"
        values, truth = np.split(path, [len(equations.columns)], axis=1)
        twin = Record(values, equations.columns, period.start, timeline.clock, "a synthetic run")
        try:
            starts = Starts(process, chosen, Series(timeline, twin), twin.steps).states(middle, 0)
        except InputError as error:
            return "failed", str(error).rstrip(".")
        if equations.deterministic and equations.initial and not starts.covariance.any():
            return "ok", f"{name}; the model has one path"
        if (still := np.ptp(truth, axis=0) == 0).any() and not equations.initial:
            return (
                "warning",
                f"{name}, but {equations.hidden[still.argmax()]} never moves in a free run",
            )
        deviation = np.sqrt(starts.covariance.diagonal(axis1=1, axis2=2).clip(0))
        errors = np.abs(starts.mean[:, len(equations.observed) :] - truth)
        coverage = np.mean(errors <= 1.96 * deviation + 1e-3 * truth.std(axis=0))
        detail = f"{name}; its 95% interval holds {coverage:.0%} of a synthetic run"
        return "ok" if coverage > (0.85 if lasting else 0.7) else "warning", detail

    def _forecast(self, parameters: Floats, lead: int, substeps: int, members: int) -> Floats:
        """Means and deviations from a few states, as if the variables were standardized."""
        timeline, equations, count = self.setup.timeline, self.setup.equations, 8
        steps = 47 * np.arange(count) if timeline.steady else timeline.origin + np.arange(count)
        found = advance(
            self.process.with_substeps(substeps),
            timeline,
            parameters,
            States.exactly(equations, steps, self.setup.states(count)),
            np.array([lead]),
            members=members,
            seed=0,
            needs="covariance",
            hidden=bool(equations.measured),
        )
        mean, covariance, d = found.mean, found.covariance, len(found.columns)
        assert covariance is not None
        centre, above = self.process.magnitudes.states(np.outer([0, 1], np.ones(equations.size)))[
            :, :d
        ]
        return np.array([mean - centre, np.sqrt(covariance.diagonal(0, 2, 3))]) / (above - centre)
