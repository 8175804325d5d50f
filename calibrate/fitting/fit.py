"""From a problem and the stages of its search to a calibration with its intervals."""

import math
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import calibrate
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.fitting.cube import Cube
from calibrate.fitting.draws import Sampler
from calibrate.fitting.forecast_score import ForecastScore
from calibrate.fitting.likelihood import Likelihood
from calibrate.fitting.objective import DIVERGED
from calibrate.fitting.own_effects import own_values, with_own_effects
from calibrate.fitting.problem import LIKELIHOOD, Problem
from calibrate.fitting.stages import Profile, Stage, ending_of, finite
from calibrate.fitting.uncertainty import estimate_of
from calibrate.fitting.vetting import impossible_draw
from calibrate.forecast import (
    Calibration,
    Provenance,
    ScoreResult,
    default_leads,
    with_tested_spread,
)
from calibrate.forecast.guidance_used import GuidanceUsed
from calibrate.model.priors import Priors
from calibrate.model.space import Derived
from calibrate.parallel import Workers
from calibrate.process import Resolution
from calibrate.record import ReadOptions, Record
from calibrate.record.record import EACH_FIRST_ROW
from calibrate.record.series import during

_FORECAST_MEMBERS = 512


def calibration_of(problem: Problem, stages: list[Stage], options: ReadOptions) -> Calibration:
    """The winner of a search. The `options` are those by which its record was read."""
    last, setup, split = stages[-1], problem.setup, problem.split
    objective = problem.objective.as_in(last)
    lookahead = problem.start.lookahead or split.index_holds_future
    space, aic = objective.space, None
    likelihood = last.confirmed if isinstance(objective, Likelihood) else None
    if likelihood is not None and not space.priors:  # Those take the Hessian to allow for.
        aic = 2 * (len(space.ranges) - likelihood)
    vector = space.vector(last.parameters)
    if fault := impossible_draw(setup, space.in_model(vector[None])):
        raise InputError(f"{setup.model.name}: {fault}")
    ensemble, settings = _resolution(problem, objective, space.in_model(vector))
    calibration = Calibration(
        strategy=problem.name,
        model=setup.model.name,
        parameters=space.values(last.parameters) | own_values(objective, vector),
        derived=_derived_values(space.derived, vector),
        derivation=space.derived,
        priors=space.priors,
        per_series=dict(space.per_series),
        series=space.series if space.per_series else (),
        score=_score(problem, objective, stages),
        log_likelihood=likelihood,
        aic=aic,
        lookahead=lookahead,
        spread="model" if problem.sees_spread and not lookahead else "errors",
        ranges=dict(space.ranges),
        time_unit=problem.time_unit,
        dt=setup.process.dt,
        ensemble=ensemble,
        filter=settings,
        seed=objective.seed,
        versions=_versions(),
        data=_provenance(problem, options),
        scaling=problem.scaling,
        magnitudes=setup.process.magnitudes,
        model_file=setup.model.file,
        start=problem.start,
        equations=setup.equations,
    )
    last_lead = max(default_leads(setup.timeline.clock), int(split.leads[-1]))
    return with_tested_spread(calibration, split.before_validation, last_lead)


def with_uncertainty(
    calibration: Calibration,
    problem: Problem,
    last: Stage,
    workers: Workers,
    *,
    profiles: bool = True,
) -> tuple[Calibration, list[Profile]]:
    """Intervals hold only about a minimum, so a search that has not converged gets none."""
    objective = problem.objective.as_in(last)
    if not (calibration.ranges and calibration.score.converged):
        return with_own_effects(calibration, objective), []
    space, found = objective.space, estimate_of(Cube(objective, workers), last, profiles=profiles)
    position = space.position(last.parameters).clip(0, 1)
    later = None
    if problem.validation:
        later = Cube(problem.validation.at(last.resolution).with_priors(Priors()), workers)

    drawn, penalty = [], space.penalty(space.vectors(position[None])).item()
    for axis, (name, bounds) in enumerate(space.ranges.items()):
        if len(path := sorted(found.profiles[axis], key=lambda point: point.position[axis])) < 2:
            continue
        positions = np.array([each.position for each in path])
        interval = found.uncertainty.uncertainty[name]
        losses = later.losses(positions)[:, 0] if later else np.full(len(path), DIVERGED)
        drawn.append(
            Profile(
                parameter=name,
                values=space.searched_values(positions)[:, axis].tolist(),
                training=[finite(objective.value(each.loss - penalty)) for each in path],
                validation=[finite(objective.value(loss)) for loss in losses],
                low=bounds.low if interval.low is None else interval.low,
                high=bounds.high if interval.high is None else interval.high,
                constrained=None not in (interval.low, interval.high),
            )
        )
    others = [space.values(space.at(each)) for each in found.other_optima]
    more: dict[str, Any] = {"other_optima": others, "overdispersion": found.overdispersion}
    if found.effective_parameters is not None and calibration.log_likelihood is not None:
        count = found.effective_parameters + len(space.priors.shrinkage)
        more["aic"] = 2 * (count - calibration.log_likelihood)
    calibration = calibration.model_copy(update=found.uncertainty._asdict() | more)
    if (needed := calibration.draws_needed) and found.covariance is not None:
        # A forecast score is no log density, and a particle filter's would take too long.
        exact = isinstance(objective, Likelihood) and not objective.filter.sampled
        cube = Cube(objective, workers)
        draws = Sampler().draw(cube, position, found, needed, walk=exact and profiles)
        columns = [[float(f"{e:.5g}") for e in each] for each in (draws - position).T]
        scatter = dict(zip(space.ranges, columns, strict=True))
        calibration = calibration.model_copy(update={"scatter": scatter})
    return with_own_effects(calibration, objective, found.covariance), drawn


def _derived_values(derived: Derived | None, vector: Floats) -> dict[str, float | None]:
    if derived is None:
        return {}
    values = [each if math.isfinite(each) else None for each in derived(vector).tolist()]
    return dict(zip(derived.names, values, strict=True))


def _score(
    problem: Problem, objective: ForecastScore | Likelihood, stages: list[Stage]
) -> ScoreResult:
    last, kind = stages[-1], dict[str, Any]()
    if isinstance(objective, Likelihood):
        kind = {"leads": (), "direction": "maximize", "tolerance": objective.tolerance(last.search)}
        kind["starts"] = objective.scored_values
    else:
        kind = {"leads": objective.leads.tolist(), "direction": objective.score.direction}
        kind |= {
            "tolerance": objective.score.allowance(last.search),
            "starts": len(objective.steps),
        }
    widest = max(stages, key=lambda each: each.descents)  # Later stages only go on from its ends.
    return ScoreResult(
        name=problem.score.name if problem.score else LIKELIHOOD,
        search=last.search,
        confirmed=last.confirmed,
        error=last.error,
        converged=ending_of(stages) == "converged",
        ending=ending_of(stages),
        confirmed_with=last.confirmed_with,
        trials=sum(len(stage.scores) for stage in stages),
        descents=widest.descents,
        descents_at_best=widest.descents_at_best,
        **kind,
    )


def _resolution(
    problem: Problem, objective: ForecastScore | Likelihood, parameters: Any
) -> tuple[Resolution, FilterSettings]:
    """The ensemble and the filter of the forecasts, which are stepped as the fit was.

    Only where a Gaussian filter took long steps of high order do members take shorter ones.
    """
    pinned, process = problem.pinned, objective.process
    if isinstance(objective, ForecastScore):
        members = pinned.members or max(objective.members, _FORECAST_MEMBERS)
        return process.resolution(members), problem.setup.filter
    settings = replace(objective.resolution, substeps=None)
    members = pinned.members or 2 * _FORECAST_MEMBERS
    if process.moves_members and not (objective.filter.sampled or pinned.substeps):
        needed = 2 * process.needed(problem.setup.timeline, parameters)
        if needed > process.substeps:
            process, settings = process.with_substeps(needed), objective.resolution
    return process.resolution(members), settings


def _provenance(problem: Problem, options: ReadOptions) -> Provenance:
    split, equations, record = problem.split, problem.setup.equations, problem.split.record
    clock, changes = record.parts[0].clock, dict[str, Any](columns=record.columns)
    changes["sources"] = tuple(
        each.model_copy(update={"path": Path(each.path).name}) for each in options.sources
    )
    if clock.uneven:
        changes["steps"] = "uneven"
    seen = split.before_validation
    matters = equations.has_origin or options.origin is not None
    if matters and len(record.first_times) == 1 and options.origin != EACH_FIRST_ROW:
        changes["origin"] = clock.label(record.parts[0].first)
    return Provenance(
        name=Path(record.source).name,
        options=options.model_copy(update=changes),
        clock=clock.summary(),
        record=_ends(record),
        training=_ends(during(record, split.training)),
        validation=_ends(during(record, split.validation)) if split.validation else None,
        sha256=record.digest(record.span),
        training_sha256=seen.digest(seen.span if seen.series else split.training),
        lookahead=split.index_holds_future,
        synthetic=record.synthetic,
        months=split.months,
        delay=split.delay,
        targets=split.targets if split.targets != record.columns else None,
        smoothed=split.smoothed,
        guidance=GuidanceUsed.of(record, split.training, split.delay) if equations.runs else None,
    )


def _ends(record: Record) -> tuple[str, str]:
    """The earliest and the latest time, in any series."""
    ends = [(part.clock, step) for part in record.parts for step in (part.first, part.span[-1])]
    times = [float(clock.time(step)) for clock, step in ends]
    first, last = (
        clock.label(step) for clock, step in (ends[np.argmin(times)], ends[np.argmax(times)])
    )
    return first, last


@cache
def _versions() -> dict[str, str]:
    libraries = ("numpy", "numba", "optuna", "cmaes")
    return {"calibrate": calibrate.__version__} | {name: version(name) for name in libraries}
