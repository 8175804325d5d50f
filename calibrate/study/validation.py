"""A tuned strategy as a calibration, and its forecasts over the validation period."""

from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import calibrate
from calibrate.arrays import Integers
from calibrate.data import smoothings
from calibrate.forecast import (
    Calibration,
    Forecaster,
    Provenance,
    ScoreResult,
    default_leads,
    diverged,
    hindcast,
    with_past_errors,
    with_tested_spread,
)
from calibrate.inference import Stage, ending_of
from calibrate.parallel import Workers
from calibrate.study import Settings, Split, Strategy
from calibrate.verification import Cases, baselines, join, match

_FORECAST_MEMBERS = 512


def calibration_of(
    strategy: Strategy, stages: list[Stage], split: Split, settings: Settings
) -> Calibration:
    last, objective, model = stages[-1], strategy.objective, strategy.setup.model
    record, clock, dynamics = split.record, split.record.clock, strategy.setup.dynamics
    ending, members = ending_of(stages, objective), last.resolution.members
    tuned_with_lookahead = strategy.start.lookahead or split.index_holds_future

    def ends(period: range) -> tuple[str, str]:
        return clock.label(period[0]), clock.label(period[-1])

    calibration = Calibration(
        strategy=strategy.name,
        model=model.name,
        parameters=objective.space.values(last.parameters),
        score=ScoreResult(
            name=strategy.score_name,
            leads=tuple(objective.leads.tolist()),
            search=last.search,
            confirmed=last.confirmed,
            converged=ending == "converged",
            ending=ending,
            direction=objective.score.direction,
            tolerance=objective.score.allowance(last.search),
            confirmed_with=last.confirmed_with,
            trials=sum(len(stage.scores) for stage in stages),
            starts=len(objective.steps),
        ),
        lookahead=tuned_with_lookahead,
        spread="model" if strategy.sees_spread and not tuned_with_lookahead else "errors",
        ranges=dict(objective.space.ranges),
        time_unit=strategy.time_unit,
        dt=dynamics.dt,
        ensemble=replace(
            last.resolution,
            members=members if "members" in objective.pinned else max(members, _FORECAST_MEMBERS),
        ),
        seed=settings.seed,
        versions=_versions(),
        data=Provenance(
            name=Path(record.source).name,
            options=settings.data.options.model_copy(update={"columns": record.columns}),
            clock=clock,
            record=ends(record.span),
            training=ends(split.training),
            validation=ends(split.validation),
            sha256=record.digest(record.span),
            training_sha256=record.digest(split.training),
            lookahead=split.index_holds_future,
            synthetic=record.synthetic,
            months=split.months,
            delay=split.delay,
            smoothed=tuple(each.column for each in smoothings(record)),
        ),
        scaling=strategy.scaling,
        magnitudes=dynamics.magnitudes,
        model_file=model.file,
        start=strategy.start,
        equations=model.equations,
    )
    last_lead = max(default_leads(clock), int(split.leads[-1]))
    return with_tested_spread(calibration, split.before_validation, last_lead)


class _Hindcast(NamedTuple):
    calibration: Calibration
    forecaster: Forecaster
    split: Split
    lookahead: bool

    def cases(self, steps: Integers) -> Cases:
        chunks = hindcast(
            self.calibration,
            self.forecaster,
            steps,
            self.split.leads,
            lookahead=self.lookahead,
            members=self.calibration.spread == "model",
        )
        cases = match(chunks, self.split.outcomes, self.split.scaling, delay=self.split.delay)
        return _with_divergence_counted(cases, self.calibration, self.split)


def _with_divergence_counted(cases: Cases, calibration: Calibration, split: Split) -> Cases:
    """Dropping diverged forecasts would drop the hardest cases, so climatology stands in."""
    lost = diverged(calibration, cases.mean, cases.covariance)
    if lost.any():
        climatology, *_ = baselines(split.record, split.training, cases.starts, cases.leads)
        cases.mean[lost] = climatology.mean[lost]
        if cases.covariance is not None and climatology.covariance is not None:
            cases.covariance[lost] = climatology.covariance[lost]
    return replace(cases, diverged=int(lost.any(axis=1).sum()))


def validate(calibration: Calibration, split: Split, workers: Workers) -> list[Cases]:
    """The forecasts as they were tuned, and after those that look ahead, the same in real time."""
    found, candidates = [], split.starts(split.validation)
    for ahead in [True, False] if calibration.future_starts else [False]:
        forecaster = calibration.forecaster(split.record, future_starts=ahead)
        steps, issuing = candidates[forecaster.can_start(candidates)], calibration
        if ahead:
            issuing = with_past_errors(
                calibration, split.record, split.leads[-1], future_starts=True
            )
        job = _Hindcast(issuing, forecaster, split, ahead or split.hindsight)
        calls = [(steps[block],) for block in workers.blocks(len(steps))]
        found.append(join(workers.map(_Hindcast.cases, job, calls)))
        if split.hindsight:
            break  # there is no real-time form
    return found


def baseline_cases(split: Split) -> list[Cases]:
    starts = split.starts(split.validation)
    forecasts = baselines(
        split.record,
        split.training,
        starts,
        split.leads,
        lookahead=split.hindsight,
        delay=split.delay,
    )
    return [match([each], split.outcomes, split.scaling, delay=split.delay) for each in forecasts]


@cache
def _versions() -> dict[str, str]:
    libraries = ("numpy", "numba", "optuna", "cmaes")
    return {"calibrate": calibrate.__version__} | {name: version(name) for name in libraries}
