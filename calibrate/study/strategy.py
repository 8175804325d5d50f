"""One strategy, ready to be searched."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from calibrate.data import Record, Scaling
from calibrate.ensemble import Dynamics, Magnitudes, precision_for
from calibrate.errors import InputError
from calibrate.filters import FilterSettings, StartMethod, choose_filter, run_filter
from calibrate.forecast.forecaster import startable
from calibrate.forecast.guidance import check_guidance
from calibrate.forecast.records import check_support
from calibrate.model import ParameterSpace
from calibrate.study.aims import Aim, Ground, forecast_aim, likelihood_aim
from calibrate.study.catalogue import LoadedModel, LoadedScore
from calibrate.study.fingerprint import model_digest, sha256
from calibrate.study.settings import Settings
from calibrate.study.space import space_of
from calibrate.study.split import Split
from calibrate.study.vetting import Setup

_STEPS_FOR_PRECISION = 2_000


@dataclass(frozen=True, eq=False)
class Strategy:
    """A model on its `ground` of data, and the `aim` of its search.

    The `fingerprint` names all that a trial's score depends on.
    """

    name: str
    ground: Ground
    aim: Aim
    time_unit: str
    fingerprint: dict[str, Any]


def make_strategy(
    name: str, study: Settings, split: Split, model: LoadedModel, score: LoadedScore | None
) -> Strategy:
    """With no `score`, it maximizes the likelihood."""
    settings, equations, record = study.strategies[name], model.equations, split.record
    if len(equations.columns) != len(record.columns):
        raise InputError(
            f"{model.name} observes {', '.join(equations.columns)}, but the data's columns are "
            f"{', '.join(record.columns)}. List one column for each in data.columns."
        )
    standardize = study.data.standardize
    standardize = model.declared.standardize if standardize is None else standardize
    if standardize and set(equations.supports) != {"real"}:
        raise InputError(
            "counts and positive values cannot be standardized. Leave out standardize."
        )
    scaling = split.standard if standardize else Scaling.identity(len(record.columns))
    scaled = scaling.applied_to(record)
    check_support(equations, scaled)
    check_guidance(equations, scaled)

    first, training = scaled.parts[0], scaled.within(split.training)
    dynamics = Dynamics.of(equations, first.clock, study.data.dt).along(first)
    dynamics = replace(
        dynamics, magnitudes=Magnitudes.of(training.values[:, : len(equations.observed)])
    )
    for part, used in zip(scaled.parts, training.parts, strict=True):
        begin = part.first if equations.initial else used.first
        dynamics.along(part).require_inputs(range(begin, used.span.stop))
    if split.validation:
        last = min(split.validation.stop + int(split.leads[-1]), record.span.stop)
        dynamics.require_inputs(range(split.validation.start, last))
    space = space_of(model.declared, settings.parameters, training.values, dynamics.dt)
    chosen = choose_filter(dynamics, space, likelihood=score is None, name=settings.filter)
    from_origin = first.within(range(first.first, training.parts[0].span.stop))
    sample = from_origin if equations.initial else training.parts[0]
    dynamics = _with_hidden_sizes(dynamics, space, chosen, sample, likelihood=score is None)

    start, asked = StartMethod(), settings.start
    if asked.method == "ssa":
        if equations.measured:
            raise InputError("SSA is for exactly observed columns. Leave out start.")
        centre = (Scaling.identity(len(record.columns)) if standardize else split.standard).mean
        start = StartMethod.ssa(
            scaled, split.training, asked.window, asked.modes, asked.lookahead, centre
        )
    setup = Setup(model, dynamics, space, training.values, chosen)
    ensemble = settings.ensemble or study.ensemble
    ground = Ground(setup, split, scaling, start, ensemble, study.seed)
    aim = (
        forecast_aim(ground, score, settings.leads)
        if score
        else likelihood_aim(ground, settings.filter)
    )

    seen = record if start.lookahead else split.before_validation
    fingerprint = {
        "data": [seen.digest(seen.span), seen.first, seen.clock.summary().fingerprint],
        "training period": [seen.clock.describe(split.training), split.months],
        "delay": split.delay,
        "inputs": [[each.name, each.ahead, each.between] for each in dynamics.inputs],
        "standardization": standardize,
        "units of the score": study.data.standardize is not False,
        "model": [model_digest(equations), dynamics.dt],
        "parameter ranges": [
            {key: asdict(each) for key, each in space.ranges.items()},
            space.fixed,
        ],
        "guesses": sha256(" ".join(map("{:.3g}".format, space.guesses.values()))),
        **aim.fingerprint,
        "leads": settings.leads,
        "start": asked.model_dump(),
        "filter": settings.filter,
        "ensemble": ensemble.model_dump() | {"scheme": ensemble.scheme or "heun"},
        "sampler": study.search.sampler,
        "seed": study.seed,
    }
    if dynamics.guidance:
        fingerprint["guidance"] = dynamics.guidance.issued_by(split.training[-1]).digest()
    return Strategy(name, ground, aim, _time_unit(model, first, study.data.dt), fingerprint)


def _with_hidden_sizes(
    dynamics: Dynamics,
    space: ParameterSpace,
    chosen: FilterSettings,
    record: Record,
    *,
    likelihood: bool,
) -> Dynamics:
    """The dynamics with what the filter finds, mid-range, of the sizes of the hidden variables."""
    equations, sizes, d = dynamics.equations, dynamics.magnitudes, len(dynamics.equations.observed)
    found = run_filter(dynamics, space.middle, record, chosen)
    if equations.hidden and (likelihood or equations.measured or equations.initial):
        prior = found.beginning()
        first = replace(found, record=record.within(range(prior.step, prior.step + 1)))
        mean = first.estimates("states").mean[0] if prior.unknown.any() else prior.mean
        centre = np.nan_to_num(mean[d:])
        deviation = np.fmax(np.sqrt(prior.covariance.diagonal()[d:].clip(0)), np.abs(centre) / 10)
        deviation[~(deviation > 0)] = 1
        sizes = Magnitudes(
            (*sizes.centre, *centre.tolist()), (*sizes.deviation, *deviation.tolist()), "float64"
        )
    elif equations.hidden and sizes.precision == "float32":
        steps = record.steps[startable(equations, record.values)][:_STEPS_FOR_PRECISION]
        if len(steps):
            states = found.states(steps)
            uncertainty = np.sqrt(np.median(states.covariance, axis=0).diagonal().clip(0))
            sizes = replace(sizes, precision=precision_for(states.mean[:, d:], uncertainty))
    return replace(dynamics, magnitudes=sizes)


def _time_unit(model: LoadedModel, record: Record, dt: float | None) -> str:
    """What the rates are truly per. Numbered time counts in the model's unit, whatever its name."""
    declared = model.declared.time_unit
    if record.clock.dated or dt is not None or declared == "step":
        return model.equations.time_unit
    if record.clock.equal_rows:
        return "row"
    return (
        record.number_unit or declared or ("step" if record.clock.length == 1 else "unit of time")
    )
