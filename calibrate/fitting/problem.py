"""A model, a score and a record, checked and made into an objective."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from calibrate.arrays import Integers, Mask, complete
from calibrate.errors import InputError
from calibrate.filters import Series, StartMethod
from calibrate.fitting.forecast_score import ForecastScore
from calibrate.fitting.likelihood import PARTICLES, Likelihood
from calibrate.fitting.probe import probe
from calibrate.fitting.random_effects import likelihood_in
from calibrate.fitting.settings import EnsembleSettings, FitSettings
from calibrate.fitting.setup import set_up
from calibrate.fitting.split import Split
from calibrate.fitting.vetting import LoadedModel, Setup
from calibrate.forecast import Forecaster, in_months
from calibrate.forecast.forecaster import can_start
from calibrate.forecast.requirements import check_guidance, check_support
from calibrate.record import Record, Scaling
from calibrate.record.forecasts import ALL
from calibrate.record.series import (
    during,
    end_to_end,
    in_laps,
    lap_clock,
    named_parts,
    require_one_clock,
)
from calibrate.score import Score

LIKELIHOOD = "likelihood"  # the one score that is no plug-in
_FEWEST_MEMBERS, _MOST_MEMBERS = 128, 2048
_MEASURED_MEMBERS = 512  # a fair score takes all spread as sampled, and a measurement's is exact
_CHEAP_TRIAL = 600_000  # member-steps, which take less time than the bookkeeping of a trial
_STARTS_PER_COLUMN = 10


class LoadedScore(NamedTuple):
    """A score, and unless it is bundled the hashes of its source and of what that can read."""

    name: str
    score: Score
    source_sha256: str = ""
    inputs_sha256: str = ""


@dataclass(frozen=True, eq=False)
class Problem:
    """What one strategy fits. With no `score`, that is the likelihood.

    `scaling` gives the units of the model, and `time_unit` is what its rates are truly per. For a
    forecast score, `validation` is the objective on the validation period, for profiles alone,
    unless that has too few starts. `left_out` counts the training starts that are lost to gaps.
    """

    name: str
    setup: Setup
    score: LoadedScore | None
    settings: FitSettings
    split: Split
    scaling: Scaling
    start: StartMethod
    time_unit: str
    objective: ForecastScore | Likelihood
    validation: ForecastScore | None = None
    left_out: int = 0

    @property
    def pinned(self) -> EnsembleSettings:
        return self.settings.ensemble or EnsembleSettings()

    @property
    def sees_spread(self) -> bool:
        """Whether tuning tests the spread of the forecasts."""
        if not isinstance(self.objective, ForecastScore):
            return True
        score, outcomes = self.objective.score, self.objective.outcomes
        widths = (probe(score, outcomes, spread) for spread in (1, 3))
        return score.needs != "mean" and not math.isclose(*widths)


def make_problem(
    name: str,
    model: LoadedModel,
    score: LoadedScore | None,
    settings: FitSettings,
    split: Split,
    *,
    seed: int,
    standardize: bool | None = None,
    dt: float | None = None,
) -> Problem:
    """`standardize` overrules the model, and `dt` the length of a step that the record implies."""
    equations, record = model.equations, split.record
    if len(equations.columns) != len(record.columns):
        raise InputError(
            f"{model.name} observes {', '.join(equations.columns)}, but the data's columns are "
            f"{', '.join(record.columns)}. List one column for each in data.columns."
        )
    standardize = model.declared.standardize if standardize is None else standardize
    if standardize and set(equations.supports) != {"real"}:
        raise InputError(
            "counts and positive values cannot be standardized. Leave out standardize."
        )
    scaling = split.standard if standardize else Scaling.identity(len(record.columns))
    scaled = scaling.applied_to(record)
    check_support(equations, scaled)
    check_guidance(equations, scaled)
    if record.series:
        scaled = scaling.applied_to(split.before_validation)
    dt = dt or record.parts[0].clock.length_in(model.declared.time_unit)
    setup = set_up(model, score.score if score else None, settings, split, scaled, dt)

    start, asked = StartMethod(), settings.start
    if asked.method == "ssa":
        if equations.measured or record.series:
            raise InputError("SSA is for exactly observed columns of one series. Leave out start.")
        centre = (Scaling.identity(len(record.columns)) if standardize else split.standard).mean
        start = StartMethod.ssa(
            scaled, split.training, asked.window, asked.modes, asked.lookahead, centre
        )
    given = name, setup, score, settings, split, scaling, start, _time_unit(setup)
    if score is None:
        return Problem(*given, _likelihood(setup, settings, split, scaling, seed))
    return Problem(
        *given, *_forecast_scores(setup, score.score, settings, split, scaling, start, seed)
    )


class _Cases(NamedTuple):
    """What a forecast score is of. Each of the `starts` is `usable` at some leads."""

    forecasters: dict[str, Forecaster]
    truth: Record
    starts: Integers
    usable: Mask

    @property
    def fields(self) -> dict[str, Any]:
        steps = self.starts[self.usable.any(axis=0)]
        return {"forecasters": self.forecasters, "truth": self.truth, "steps": steps}

    def fewest_times(self, rows: slice = ALL) -> int:
        """The number of different times that have a case, at the lead with the fewest."""
        times = self.truth.clock.in_first_lap(self.starts[rows])
        return min(len(np.unique(times[each])) for each in self.usable[:, rows])


def _forecast_scores(
    setup: Setup,
    score: Score,
    settings: FitSettings,
    split: Split,
    scaling: Scaling,
    start: StartMethod,
    seed: int,
) -> tuple[ForecastScore, ForecastScore | None, int]:
    """The score in training and in validation, and the training starts that are lost."""
    require_one_clock(split.record, 'Set score = "likelihood"')
    scaled, columns = scaling.applied_to(split.record), len(split.record.columns)
    whole = start.with_future(scaled) if start.lookahead else start.real_time(scaled)
    series = (
        whole if start.lookahead else start.real_time(scaling.applied_to(split.before_validation))
    )
    leads, least = np.array(settings.leads), _STARTS_PER_COLUMN * len(split.targets)
    to_score = Scaling.identity(columns) if scaling == split.standard else _inverse(split.standard)
    process, guided = setup.process, bool(setup.equations.runs)

    def cases(series: Record, truth: Record, starts: Integers) -> _Cases:
        given = setup.filter, to_score, split.delay
        forecasters = {
            name: Forecaster(
                process,
                process.along(part) if name else setup.timeline,
                part,
                *given,
                targets=split.places,
            )
            for name, part in named_parts(series).items()
        }
        ready = can_start(forecasters, starts, truth.clock)
        usable = ready & complete(truth.at(starts + leads[:, None]))
        return _Cases(forecasters, split.scaling.applied_to(truth), starts, usable)

    truth = during(split.scored, split.training)
    clock = lap_clock(truth, int(leads[-1]))
    spans = {name: part.span[: -leads[-1]] for name, part in truth.series.items()}
    candidates = in_laps(split.starts(split.training[: -leads[-1]], guided=guided), spans, clock)
    training = cases(series, end_to_end(truth, clock), candidates)
    if (count := training.fewest_times()) < least:
        times = len(np.unique(clock.in_first_lap(candidates)))
        raise InputError(_too_few_starts(count, times, least, guided, bool(clock.laps)))
    shares = {name: rows for name, rows, _ in clock.by_series(candidates)}
    for name in setup.searched.series if setup.searched.per_series else ():
        if (count := training.fewest_times(shares.get(name, slice(0)))) < least:
            raise InputError(
                f"series {name} has only {count} starts with every lead within data.training, and "
                f"its own parameters need {least}. Leave that series out, choose other periods, or "
                'use score = "likelihood".'
            )
    validation = None
    if split.validation:
        later = split.validation_starts if clock.laps else split.starts(split.validation)
        validation = cases(whole, split.outcomes, later)
        if not can_start(validation.forecasters, later, split.clock).any():
            raise InputError(
                "gaps or data.months leave no start in data.validation. Choose another period."
            )

    pinned, starts = settings.ensemble or EnsembleSettings(), len(training.fields["steps"])
    fewest = _MEASURED_MEMBERS if setup.equations.measured else _FEWEST_MEMBERS
    affordable = _affordable(starts * int(leads[-1]) * process.substeps)
    objective = ForecastScore(
        process=process,
        space=setup.searched,
        **training.fields,
        leads=leads,
        score=score,
        members=pinned.members or max(affordable, fewest),
        seed=seed,
        pinned=frozenset(pinned.model_dump(exclude_none=True)),
    )
    probe(score, objective.outcomes)  # which refuses a score that cannot run
    later_objective = None
    if validation and validation.fewest_times() >= least:
        later_objective = replace(objective, **validation.fields)
    return objective, later_objective, len(candidates) - starts


def _likelihood(
    setup: Setup, settings: FitSettings, split: Split, scaling: Scaling, seed: int
) -> Likelihood:
    """The likelihood of the training rows. With `initial`, the filter runs from the origin."""
    equations, pinned = setup.equations, settings.ensemble or EnsembleSettings()
    if equations.deterministic and equations.observed:
        raise InputError(
            f"with no diffusion, the exactly observed {equations.observed[0]} has no likelihood. "
            "Make it hidden, and its column measured with noise."
        )
    from_origin = equations.initial or split.record.series
    record = scaling.applied_to(
        split.before_validation if from_origin else split.record.within(split.training)
    )
    series, counted = [], []
    for name, part in named_parts(record).items():
        rows = np.ones(len(part.values), bool) if name else part.steps >= split.training.start
        if split.months:
            rows &= np.isin(part.steps, in_months(part.steps, part.clock, split.months))
        if np.isfinite(part.values[rows]).any():
            series.append(Series(setup.process.along(part) if name else setup.timeline, part, name))
            counted.append(rows)
    if not series:
        raise InputError("data.months leaves no value in data.training. Choose other months.")

    # With nothing hidden, particles only bridge one row to the next.
    particles = pinned.members or (PARTICLES if equations.hidden else PARTICLES // 4)
    pins = {"substeps": pinned.substeps, "particles": pinned.members, "name": settings.filter}
    objective = likelihood_in(setup.searched).of(
        replace(setup.filter, particles=particles),
        tuple(series),
        process=setup.process,
        space=setup.searched,
        counted=tuple(counted),
        units=scaling.deviation,
        seed=seed,
        pinned=frozenset(key for key, value in pins.items() if value),
    )
    if (scored := objective.scored_values) < max(len(setup.searched.ranges), 1):
        raise InputError(
            f"the likelihood has only {scored} values to score, for {len(setup.searched.ranges)} "
            "parameters. Give more data, or fix some parameters."
        )
    return objective


def _time_unit(setup: Setup) -> str:
    """What the model's rates are truly per."""
    declared, equations = setup.model.declared.time_unit, setup.equations
    clock, dt = setup.timeline.clock, setup.process.dt
    if (transition := equations.transition) and not equations.reads_dt:
        lasts_the_unit = declared and not clock.uneven and dt == transition.substeps
        if not lasts_the_unit:
            return "transition"
    if clock.dated or declared == "step":
        return equations.time_unit
    if dt != (1 if clock.equal_rows else clock.length):
        return declared or "unit of time"
    if clock.equal_rows:
        return "row"
    return clock.counts or declared or ("step" if clock.length == 1 else "unit of time")


def _inverse(scaling: Scaling) -> Scaling:
    mean, deviation = np.array([scaling.mean, scaling.deviation])
    return Scaling(tuple(-mean / deviation), tuple(1 / deviation))


def _too_few_starts(count: int, candidates: int, least: int, guided: bool, several: bool) -> str:
    cure = "Lengthen the period, or shorten the leads."
    if candidates >= least:
        cure = (
            "Gaps take the others. If the record skips days by nature, as trading days do, set "
            'steps = "rows" in [data].'
        )
    cure += ' Or use score = "likelihood", which takes every value there is.'
    if guided:
        cure += " A guided model starts only with a run."
    if several:
        cure += " Series that start at the same time count once."
    return (
        f"only {count} starts have their start value and every lead within data.training, and "
        f"{least} are needed. {cure}"
    )


def _affordable(steps_per_member: int) -> int:
    """As many members as cost little. At 128, sampling moves estimates by 0.2 standard errors."""
    return 2 ** max(min(_CHEAP_TRIAL // steps_per_member, _MOST_MEMBERS).bit_length() - 1, 0)
