"""One strategy, ready to be searched."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.data import Record, Scaling
from calibrate.ensemble import Magnitudes, Resolution, Tempo, precision_for
from calibrate.errors import InputError, suggestion
from calibrate.filters import StartMethod
from calibrate.forecast import Forecaster
from calibrate.model import Parameter
from calibrate.objectives.forecast_score import Objective
from calibrate.study.catalogue import LoadedModel, LoadedScore, probe
from calibrate.study.fingerprint import model_digest
from calibrate.study.settings import EnsembleSettings, ParameterSettings, Settings
from calibrate.study.split import Split
from calibrate.study.vetting import Subject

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
    subject: Subject
    score_name: str
    sees_spread: bool
    scaling: Scaling
    time_unit: str
    start: StartMethod
    resolution: Resolution
    pinned: EnsembleSettings
    objective: Objective
    validation: Objective | None
    left_out: int
    fingerprint: dict[str, Any]

    @property
    def ranges(self) -> Mapping[str, Parameter]:
        return self.subject.ranges

    def vector(self, searched: Mapping[str, float]) -> Floats:
        return self.subject.equations.vector({**self.subject.fixed, **searched})


def make_strategy(
    name: str, study: Settings, split: Split, model: LoadedModel, score: LoadedScore
) -> Strategy:
    settings, equations, columns = study.strategies[name], model.equations, split.record.columns
    if len(equations.observed) != len(columns):
        raise InputError(
            f"{model.name} observes {', '.join(equations.observed)}, but the data's columns are "
            f"{', '.join(columns)}. List one column for each in data.columns."
        )
    ranges, fixed = _ranges(model.declared.parameters, settings.parameters)
    standardize = study.data.standardize
    standardize = model.declared.standardize if standardize is None else standardize
    scaling = split.scaling if standardize else Scaling.identity(len(columns))
    rescaling = Scaling.identity(len(columns)) if standardize else split.scaling
    scaled = scaling.applied_to(split.record)
    tempo = Tempo.of(equations, split.record.clock, study.data.dt)
    subject = _with_magnitudes(Subject(model, tempo, ranges, fixed), scaled.within(split.training))
    tempo, ensemble = subject.tempo, settings.ensemble or study.ensemble

    start, asked = StartMethod(), settings.start
    if asked.method == "ssa":
        start = StartMethod.ssa(
            scaled, split.training, asked.window, asked.modes, asked.lookahead, rescaling.mean
        )
    seen = split.record if start.lookahead else split.before_validation
    whole = start.looking_ahead(scaled) if start.lookahead else start.real_time(scaled)
    series = whole if start.lookahead else start.real_time(scaling.applied_to(seen))
    leads, least = np.array(settings.leads), _STARTS_PER_COLUMN * len(columns)

    def objective(series: Record, truth: Record, candidates: Integers) -> Objective:
        forecaster = Forecaster(equations, tempo, series, split.delay)
        truth, usable = split.scaling.applied_to(truth), forecaster.can_start(candidates)
        for lead in leads:
            usable &= np.isfinite(truth.at(candidates + lead)).all(axis=1)
        return Objective(forecaster, truth, candidates[usable], leads, score.score, rescaling)

    candidates = split.starts(split.training[: -leads[-1]])
    training = objective(series, split.record.within(split.training), candidates)
    validation = objective(whole, split.outcomes, split.starts(split.validation))
    if not validation.forecaster.can_start(split.starts(split.validation)).any():
        raise InputError(
            "gaps or data.months leave no start in data.validation. Choose another period."
        )
    if len(training.steps) < least:
        cure = "Lengthen the period, or shorten the leads."
        if len(candidates) >= least:
            cure = (
                "Gaps take the others. If the record skips days by nature, as trading days do, "
                "number its rows in a column named step instead of dating them."
            )
        raise InputError(
            f"only {len(training.steps)} starts have their start value and every lead within "
            f"data.training, and {least} are needed. {cure}"
        )

    middle = equations.vector(subject.middle)
    substeps = ensemble.substeps or tempo.substeps(equations, middle, ensemble.scheme)
    members = ensemble.members or _members(len(training.steps) * int(leads[-1]) * substeps)
    outcomes = training.truth.at(training.steps + leads[0])
    probed, widened = (probe(score.score, outcomes, spread) for spread in (1, 3))
    fingerprint = {
        "data": [seen.digest(seen.span), seen.first, asdict(seen.clock)],
        "training period": [seen.clock.describe(split.training), split.months],
        "delay": split.delay,
        "standardization": standardize,
        "units of the score": study.data.standardize is not False,
        "model": [model_digest(equations), tempo.dt],
        "parameter ranges": [{key: asdict(each) for key, each in ranges.items()}, fixed],
        "score": [
            score.source_sha256 or score.name,
            f"{probed:.4g}",
            {key: value for key, value in vars(score.score).items() if key != "function"},
        ],
        "score inputs": score.inputs_sha256,
        "leads": settings.leads,
        "start": asked.model_dump(),
        "ensemble": ensemble.model_dump(),
        "sampler": study.search.sampler,
        "seed": study.seed,
    }
    return Strategy(
        name=name,
        subject=subject,
        score_name=score.name,
        sees_spread=score.score.needs != "mean" and not math.isclose(probed, widened),
        scaling=scaling,
        time_unit=_time_unit(model, split.record, study.data.dt),
        start=start,
        resolution=Resolution(ensemble.scheme, substeps, members),
        pinned=ensemble,
        objective=training,
        validation=validation if len(validation.steps) >= least else None,
        left_out=len(candidates) - len(training.steps),
        fingerprint=fingerprint,
    )


def _members(steps_per_member: int) -> int:
    """As many as cost little. At 128, sampling moves estimates by 0.2 standard errors."""
    affordable = min(_CHEAP_TRIAL // steps_per_member, _MOST_MEMBERS)
    return max(2 ** (affordable.bit_length() - 1), _FEWEST_MEMBERS)


def _with_magnitudes(subject: Subject, training: Record) -> Subject:
    """The subject with the training data, and the sizes of the variables that follow from it."""
    equations, magnitudes = subject.equations, Magnitudes.of(training.values)
    tempo = replace(subject.tempo, magnitudes=magnitudes)
    if equations.hidden and magnitudes.precision == "float32":
        forecaster, d = Forecaster(equations, tempo, training), len(equations.observed)
        steps = training.steps[forecaster.can_start(training.steps)][:_STEPS_FOR_PRECISION]
        starts = forecaster.starts(equations.vector(subject.middle), steps, seed=0)
        uncertainty = np.sqrt(np.median(starts.hidden_covariance, axis=0).diagonal().clip(0))
        precision = precision_for(starts.mean[:, d:], uncertainty)
        tempo = replace(tempo, magnitudes=replace(magnitudes, precision=precision))
    return replace(subject, tempo=tempo, values=training.values)


def _time_unit(model: LoadedModel, record: Record, dt: float | None) -> str:
    """What the rates are truly per. Numbered time counts in the model's unit, whatever its name."""
    declared = model.declared.time_unit
    if record.clock.dated or dt is not None or declared == "step":
        return model.equations.time_unit
    return (
        record.number_unit or declared or ("step" if record.clock.length == 1 else "unit of time")
    )


def _ranges(
    declared: Mapping[str, Parameter], settings: Mapping[str, ParameterSettings]
) -> tuple[dict[str, Parameter], dict[str, float]]:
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
    return ranges, fixed
