"""One strategy, ready to be searched."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.ensemble import Resolution, Tempo
from calibrate.errors import InputError, suggestion
from calibrate.forecast import Forecaster
from calibrate.model import Parameter
from calibrate.record import Record
from calibrate.starts import StartMethod
from calibrate.study.catalogue import LoadedModel, LoadedScore, probe
from calibrate.study.objective import Objective
from calibrate.study.settings import EnsembleSettings, ParameterSettings, Settings
from calibrate.study.split import Split

_MEMBERS = 128
_STARTS_PER_COLUMN = 10


@dataclass(frozen=True, eq=False)
class Strategy:
    """`ranges` are searched and `fixed` are not. `left_out` counts training starts lost to gaps.

    The `fingerprint` names all that a trial's score depends on. `validation` is the same score
    on the validation period, for profiles alone, and None if that has too few starts.
    """

    name: str
    model: LoadedModel
    score_name: str
    ranges: dict[str, Parameter]
    fixed: dict[str, float]
    start: StartMethod
    resolution: Resolution
    pinned: EnsembleSettings
    objective: Objective
    validation: Objective | None
    left_out: int
    fingerprint: dict[str, Any]

    def vector(self, searched: Mapping[str, float]) -> Floats:
        return self.model.equations.vector({**self.fixed, **searched})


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
    tempo = Tempo.of(equations, split.record.clock, study.data.dt)
    middle = equations.vector(fixed | {key: each.value(0.5) for key, each in ranges.items()})
    ensemble = settings.ensemble or study.ensemble
    resolution = Resolution(
        ensemble.scheme,
        ensemble.substeps or tempo.substeps(equations, middle, ensemble.scheme),
        ensemble.members or _MEMBERS,
    )

    scaled, start, asked = split.scaling.applied_to(split.record), StartMethod(), settings.start
    if asked.method == "ssa":
        start = StartMethod.ssa(scaled, split.training, asked.window, asked.modes, asked.lookahead)
    seen = split.record if start.lookahead else split.before_validation
    whole = start.looking_ahead(scaled) if start.lookahead else start.real_time(scaled)
    series = whole if start.lookahead else start.real_time(split.scaling.applied_to(seen))
    if not np.isfinite(whole.at(split.starts(split.validation))).all(axis=1).any():
        raise InputError(
            "gaps or data.months leave no start in data.validation. Choose another period."
        )

    leads, least = np.array(settings.leads), _STARTS_PER_COLUMN * len(columns)

    def objective(series: Record, truth: Record, candidates: Integers) -> Objective:
        truth = split.scaling.applied_to(truth)
        usable = np.isfinite(series.at(candidates)).all(axis=1)
        for lead in leads:
            usable &= np.isfinite(truth.at(candidates + lead)).all(axis=1)
        return Objective(
            Forecaster(equations, tempo, series), truth, candidates[usable], leads, score.score
        )

    candidates = split.starts(split.training[: -leads[-1]])
    training = objective(series, split.record.within(split.training), candidates)
    validation = objective(whole, split.outcomes, split.starts(split.validation))
    if len(training.steps) < least:
        raise InputError(
            f"only {len(training.steps)} starts have their start value and lead {leads[-1]} within "
            f"data.training, and {least} are needed. Lengthen the period, shorten the leads, or "
            "avoid its gaps."
        )

    fingerprint = {
        "data": [seen.digest(seen.span), seen.first, asdict(seen.clock)],
        "training period": [seen.clock.describe(split.training), split.months],
        "standardization": study.data.standardize,
        "model": [hashlib.sha256(repr(equations).encode()).hexdigest(), tempo.dt],
        "parameter ranges": [{key: asdict(each) for key, each in ranges.items()}, fixed],
        "score": [
            score.source_sha256 or score.name,
            f"{probe(score.score, training.truth.at(training.steps + leads[0])):.4g}",
            {key: value for key, value in vars(score.score).items() if key != "function"},
        ],
        "leads": settings.leads,
        "start": asked.model_dump(),
        "ensemble": ensemble.model_dump(),
        "sampler": study.search.sampler,
        "seed": study.seed,
    }
    return Strategy(
        name,
        model,
        score.name,
        ranges,
        fixed,
        start,
        resolution,
        ensemble,
        training,
        validation=validation if len(validation.steps) >= least else None,
        left_out=len(candidates) - len(training.steps),
        fingerprint=fingerprint,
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
