"""One strategy, ready to be searched."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from calibrate.arrays import Integers, complete
from calibrate.data import Record, Scaling
from calibrate.ensemble import Dynamics, Magnitudes, Resolution, default_substeps, precision_for
from calibrate.errors import InputError, suggestion
from calibrate.filters import StartMethod
from calibrate.forecast import Forecaster
from calibrate.model import ParameterSpace
from calibrate.objectives import ForecastScore
from calibrate.study.catalogue import LoadedModel, LoadedScore, probe
from calibrate.study.fingerprint import files_read_by, model_digest
from calibrate.study.settings import ParameterSettings, Settings
from calibrate.study.split import Split
from calibrate.study.vetting import Setup

_FEWEST_MEMBERS, _MOST_MEMBERS = 128, 2048
_CHEAP_TRIAL = 600_000  # member-steps, which take less time than the bookkeeping of a trial
_STARTS_PER_COLUMN = 10
_STEPS_FOR_PRECISION = 2_000


@dataclass(frozen=True, eq=False)
class Strategy:
    """A model with its data and score. `left_out` counts training starts lost to gaps.

    The `fingerprint` names all that a trial's score depends on. `validation` is the same score
    on the validation period, for profiles alone, and None if that has too few starts.
    `scaling` gives the units of the model, and `sees_spread` whether the score responds to it.
    """

    name: str
    setup: Setup
    score_name: str
    sees_spread: bool
    scaling: Scaling
    time_unit: str
    start: StartMethod
    objective: ForecastScore
    validation: ForecastScore | None
    left_out: int
    fingerprint: dict[str, Any]


def make_strategy(
    name: str, study: Settings, split: Split, model: LoadedModel, score: LoadedScore
) -> Strategy:
    settings, equations, columns = study.strategies[name], model.equations, split.record.columns
    if len(equations.observed) != len(columns):
        raise InputError(
            f"{model.name} observes {', '.join(equations.observed)}, but the data's columns are "
            f"{', '.join(columns)}. List one column for each in data.columns."
        )
    standardize = study.data.standardize
    standardize = model.declared.standardize if standardize is None else standardize
    identity = Scaling.identity(len(columns))
    scaling, to_score = (split.scaling, identity) if standardize else (identity, split.scaling)
    scaled, space = scaling.applied_to(split.record), _space(model, settings.parameters)
    dynamics = Dynamics.of(equations, split.record.clock, study.data.dt)
    setup = _with_data(Setup(model, dynamics, space), scaled.within(split.training))

    start, asked = StartMethod(), settings.start
    if asked.method == "ssa":
        start = StartMethod.ssa(
            scaled, split.training, asked.window, asked.modes, asked.lookahead, to_score.mean
        )
    seen = split.record if start.lookahead else split.before_validation
    whole = start.with_future(scaled) if start.lookahead else start.real_time(scaled)
    series = whole if start.lookahead else start.real_time(scaling.applied_to(seen))
    leads, least = np.array(settings.leads), _STARTS_PER_COLUMN * len(columns)

    def cases(series: Record, truth: Record, starts: Integers) -> dict[str, Any]:
        forecaster = Forecaster(setup.dynamics, series, _inverse(to_score), split.delay)
        usable = forecaster.can_start(starts) & complete(truth.at(starts + leads[:, None])).all(0)
        truth = split.scaling.applied_to(truth)
        return {"forecaster": forecaster, "truth": truth, "steps": starts[usable]}

    candidates, later = split.starts(split.training[: -leads[-1]]), split.starts(split.validation)
    training = cases(series, split.record.within(split.training), candidates)
    validation = cases(whole, split.outcomes, later)
    if not validation["forecaster"].can_start(later).any():
        raise InputError(
            "gaps or data.months leave no start in data.validation. Choose another period."
        )
    if (count := len(training["steps"])) < least:
        raise InputError(_too_few_starts(count, len(candidates), least))

    ensemble = settings.ensemble or study.ensemble
    substeps = ensemble.substeps or default_substeps(setup.dynamics, space.middle, ensemble.scheme)
    members = ensemble.members or _members(count * int(leads[-1]) * substeps)
    objective = ForecastScore(
        space=space,
        **training,
        leads=leads,
        score=score.score,
        resolution=Resolution(ensemble.scheme, substeps, members),
        seed=study.seed,
        pinned=frozenset(ensemble.model_dump(exclude_none=True)),
    )
    outcomes = objective.truth.at(objective.steps + leads[0])
    probed, widened = (probe(score.score, outcomes, spread) for spread in (1, 3))
    fingerprint = {
        "data": [seen.digest(seen.span), seen.first, asdict(seen.clock)],
        "training period": [seen.clock.describe(split.training), split.months],
        "delay": split.delay,
        "standardization": standardize,
        "units of the score": study.data.standardize is not False,
        "model": [model_digest(equations), dynamics.dt],
        "parameter ranges": [
            {key: asdict(each) for key, each in space.ranges.items()},
            space.fixed,
        ],
        "score": [
            score.source_sha256 or score.name,
            f"{probed:.4g}",
            {key: value for key, value in vars(score.score).items() if key != "function"},
        ],
        "score inputs": score.inputs_sha256
        and [score.inputs_sha256, *files_read_by(lambda: probe(score.score, outcomes))],
        "leads": settings.leads,
        "start": asked.model_dump(),
        "ensemble": ensemble.model_dump(),
        "sampler": study.search.sampler,
        "seed": study.seed,
    }
    return Strategy(
        name=name,
        setup=setup,
        score_name=score.name,
        sees_spread=score.score.needs != "mean" and not math.isclose(probed, widened),
        scaling=scaling,
        time_unit=_time_unit(model, split.record, study.data.dt),
        start=start,
        objective=objective,
        validation=replace(objective, **validation) if len(validation["steps"]) >= least else None,
        left_out=len(candidates) - count,
        fingerprint=fingerprint,
    )


def _inverse(scaling: Scaling) -> Scaling:
    mean, deviation = np.array([scaling.mean, scaling.deviation])
    return Scaling(tuple(-mean / deviation), tuple(1 / deviation))


def _too_few_starts(count: int, candidates: int, least: int) -> str:
    cure = "Lengthen the period, or shorten the leads."
    if candidates >= least:
        cure = (
            "Gaps take the others. If the record skips days by nature, as trading days do, "
            "number its rows in a column named step instead of dating them."
        )
    return (
        f"only {count} starts have their start value and every lead within data.training, and "
        f"{least} are needed. {cure}"
    )


def _members(steps_per_member: int) -> int:
    """As many as cost little. At 128, sampling moves estimates by 0.2 standard errors."""
    affordable = min(_CHEAP_TRIAL // steps_per_member, _MOST_MEMBERS)
    return max(2 ** (affordable.bit_length() - 1), _FEWEST_MEMBERS)


def _with_data(setup: Setup, training: Record) -> Setup:
    """The setup with the training data, and the sizes of the variables that follow from it."""
    magnitudes = Magnitudes.of(training.values)
    dynamics = replace(setup.dynamics, magnitudes=magnitudes)
    if setup.equations.hidden and magnitudes.precision == "float32":
        steps = training.steps[complete(training.values)][:_STEPS_FOR_PRECISION]
        states = Forecaster(dynamics, training).states(setup.space.middle, steps, seed=0)
        uncertainty = np.sqrt(np.median(states.covariance, axis=0).diagonal().clip(0))
        precision = precision_for(states.mean[:, len(training.columns) :], uncertainty)
        dynamics = replace(dynamics, magnitudes=replace(magnitudes, precision=precision))
    return replace(setup, dynamics=dynamics, values=training.values)


def _time_unit(model: LoadedModel, record: Record, dt: float | None) -> str:
    """What the rates are truly per. Numbered time counts in the model's unit, whatever its name."""
    declared = model.declared.time_unit
    if record.clock.dated or dt is not None or declared == "step":
        return model.equations.time_unit
    return (
        record.number_unit or declared or ("step" if record.clock.length == 1 else "unit of time")
    )


def _space(model: LoadedModel, settings: Mapping[str, ParameterSettings]) -> ParameterSpace:
    declared = model.declared.parameters
    ranges, fixed = dict(declared), {}
    for name, setting in settings.items():
        if name not in declared:
            raise InputError(f"unknown parameter {name!r}. {suggestion(name, declared)}")
        if setting.fixed is not None:
            fixed[name] = setting.fixed
            del ranges[name]
            continue
        try:
            ranges[name] = replace(declared[name], **setting.model_dump(exclude_none=True))
        except InputError as error:
            raise InputError(f"parameter {name}: {error}") from None
    return ParameterSpace(model.equations.parameters, ranges, fixed)
