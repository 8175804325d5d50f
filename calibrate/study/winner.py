"""The winner of a strategy's search, as a calibration."""

from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import calibrate
from calibrate.data import Record
from calibrate.ensemble import Resolution, default_substeps
from calibrate.filters import FilterSettings
from calibrate.forecast import (
    Calibration,
    Provenance,
    ScoreResult,
    default_leads,
    with_tested_spread,
)
from calibrate.forecast.guidance_used import GuidanceUsed
from calibrate.inference import Stage, ending_of
from calibrate.objectives import Likelihood
from calibrate.study import Settings, Split, Strategy

_FORECAST_MEMBERS = 512


def calibration_of(
    strategy: Strategy, stages: list[Stage], split: Split, settings: Settings
) -> Calibration:
    last, ground, aim = stages[-1], strategy.ground, strategy.aim
    objective, model, dynamics = aim.objective, ground.setup.model, ground.setup.dynamics
    tuned_with_lookahead = ground.start.lookahead or split.index_holds_future
    fitted: dict[str, Any] = {"filter": ground.setup.filter}
    if isinstance(last.resolution, FilterSettings):
        aic = last.confirmed and 2 * (len(objective.space.ranges) - last.confirmed)
        fitted = {"filter": last.resolution, "log_likelihood": last.confirmed, "aic": aic}
    calibration = Calibration(
        strategy=strategy.name,
        model=model.name,
        parameters=objective.space.values(last.parameters),
        score=_score(strategy, stages),
        **fitted,
        lookahead=tuned_with_lookahead,
        spread="model" if aim.sees_spread and not tuned_with_lookahead else "errors",
        ranges=dict(objective.space.ranges),
        time_unit=strategy.time_unit,
        dt=dynamics.dt,
        ensemble=_ensemble(strategy, last),
        seed=settings.seed,
        versions=_versions(),
        data=_provenance(strategy, split, settings),
        scaling=ground.scaling,
        magnitudes=dynamics.magnitudes,
        model_file=model.file,
        start=ground.start,
        equations=model.equations,
        events=settings.verification.events,
        strong=settings.verification.strong,
    )
    last_lead = max(default_leads(dynamics.clock), int(split.leads[-1]))
    return with_tested_spread(calibration, split.before_validation, last_lead)


def _score(strategy: Strategy, stages: list[Stage]) -> ScoreResult:
    last, objective = stages[-1], strategy.aim.objective
    if isinstance(objective, Likelihood):
        tolerance = replace(objective, resolution=last.resolution).tolerance(last.search)  # type: ignore[arg-type]
        kind: dict[str, Any] = {"leads": (), "direction": "maximize", "tolerance": tolerance}
        kind["starts"] = objective.scored_values
    else:
        kind = {"leads": objective.leads.tolist(), "direction": objective.score.direction}
        kind |= {
            "tolerance": objective.score.allowance(last.search),
            "starts": len(objective.steps),
        }
    return ScoreResult(
        name=strategy.aim.name,
        search=last.search,
        confirmed=last.confirmed,
        error=last.error,
        converged=(ending := ending_of(stages, objective)) == "converged",
        ending=ending,
        confirmed_with=last.confirmed_with,
        trials=sum(len(stage.scores) for stage in stages),
        **kind,
    )


def _ensemble(strategy: Strategy, last: Stage) -> Resolution:
    """The resolution of the forecasts: as the search ended, or as a likelihood's winner needs."""
    pinned, setup = strategy.ground.ensemble, strategy.ground.setup
    if isinstance(searched := last.resolution, Resolution):
        return replace(searched, members=pinned.members or max(searched.members, _FORECAST_MEMBERS))
    scheme = strategy.ground.scheme()
    needed = default_substeps(setup.dynamics, setup.space.vector(last.parameters), scheme)
    substeps = pinned.substeps or max(2 * needed, searched.substeps or 1)
    return Resolution(scheme, substeps, pinned.members or 2 * _FORECAST_MEMBERS)


def _provenance(strategy: Strategy, split: Split, settings: Settings) -> Provenance:
    record, options, equations = (
        split.record,
        settings.data.options,
        strategy.ground.setup.equations,
    )
    clock, changes = record.parts[0].clock, dict[str, Any](columns=record.columns)
    changes["sources"] = tuple(
        each.model_copy(update={"path": Path(each.path).name}) for each in options.sources
    )
    if clock.uneven:
        changes["steps"] = "uneven"
    if not record.series and (
        equations.initial or equations.reads_time or options.origin is not None
    ):
        changes["origin"] = clock.label(record.first)
    return Provenance(
        name=Path(record.source).name,
        options=options.model_copy(update=changes),
        clock=clock.summary(),
        record=_ends(record),
        training=_ends(record.within(split.training)),
        validation=_ends(record.within(split.validation)) if split.validation else None,
        sha256=record.digest(record.span),
        training_sha256=record.digest(split.training),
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
    times = {float(clock.time(step)): clock.label(step) for clock, step in ends}
    return times[min(times)], times[max(times)]


@cache
def _versions() -> dict[str, str]:
    libraries = ("numpy", "numba", "optuna", "cmaes")
    return {"calibrate": calibrate.__version__} | {name: version(name) for name in libraries}
