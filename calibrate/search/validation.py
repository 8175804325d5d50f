"""A tuned strategy as a calibration, and its forecasts over the validation period."""

from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

import calibrate
from calibrate.arrays import Integers
from calibrate.forecast import Calibration, Forecaster, Provenance, ScoreResult, hindcast
from calibrate.record import Scaling
from calibrate.search.tuning import Stage
from calibrate.search.workers import Workers
from calibrate.study import Settings, Split, Strategy
from calibrate.verification import Cases, baselines, join, match

_FORECAST_MEMBERS = 512


def calibration_of(
    strategy: Strategy, stages: list[Stage], split: Split, settings: Settings
) -> Calibration:
    last, objective, record = stages[-1], strategy.objective, split.record
    equations, pinned, clock = strategy.model.equations, strategy.pinned, record.clock

    def ends(period: range) -> tuple[str, str]:
        return clock.label(period[0]), clock.label(period[-1])

    return Calibration(
        strategy=strategy.name,
        model=strategy.model.name,
        parameters=dict(
            zip(equations.parameters, strategy.vector(last.parameters).tolist(), strict=True)
        ),
        score=ScoreResult(
            name=strategy.score_name,
            leads=tuple(objective.leads.tolist()),
            search=last.search,
            confirmed=last.confirmed,
            converged=last.converged,
            direction=objective.score.direction,
            tolerance=objective.score.allowance(last.search),
            confirmed_with=last.confirmed_with,
            trials=sum(len(stage.scores) for stage in stages),
            starts=len(objective.steps),
        ),
        lookahead=strategy.start.lookahead or split.lookahead,
        ranges=strategy.ranges,
        time_unit=equations.time_unit,
        dt=objective.forecaster.tempo.dt,
        ensemble=replace(
            last.resolution,
            members=pinned.members or max(last.resolution.members, _FORECAST_MEMBERS),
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
            training_mean=tuple(np.nanmean(record.at(split.training), axis=0).tolist()),
            lookahead=split.lookahead,
            synthetic=record.synthetic,
        ),
        scaling=split.scaling,
        model_file=strategy.model.file,
        start=strategy.start,
        equations=equations,
    )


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
            members=True,
        )
        cases = match(chunks, self.split.outcomes, self.split.skill_scaling)
        return _with_divergence_counted(cases, self.split)


def _with_divergence_counted(cases: Cases, split: Split) -> Cases:
    """Dropping diverged forecasts would drop the hardest cases, so climatology stands in."""
    assert cases.covariance is not None
    lost = ~np.isfinite(cases.mean.sum(axis=2) + cases.covariance.sum(axis=(2, 3)))
    if lost.any():
        climate = Scaling.fit(split.record, split.training)
        cases.mean[lost], cases.covariance[lost] = (
            climate.mean,
            np.diag(np.square(climate.deviation)),
        )
    return replace(cases, diverged=int(lost.any(axis=1).sum()))


def validate(calibration: Calibration, split: Split, workers: Workers) -> list[Cases]:
    """The forecasts as they were tuned, and after those that look ahead, the same in real time."""
    found, candidates = [], split.starts(split.validation)
    for ahead in [True, False] if calibration.start.lookahead else [False]:
        forecaster = calibration.forecaster(split.record, lookahead=ahead)
        steps = candidates[np.isfinite(forecaster.series.at(candidates)).all(axis=1)]
        job = _Hindcast(calibration, forecaster, split, ahead or split.lookahead)
        found.append(
            join(
                workers.map(
                    _Hindcast.cases, job, [(steps[block],) for block in workers.blocks(len(steps))]
                )
            )
        )
        if split.lookahead:
            break  # an index that holds the future has no real-time form
    return found


def baseline_cases(split: Split) -> list[Cases]:
    starts = split.starts(split.validation)
    forecasts = baselines(
        split.record, split.training, starts, split.leads, lookahead=split.lookahead
    )
    return [match([each], split.outcomes, split.skill_scaling) for each in forecasts]


@cache
def _versions() -> dict[str, str]:
    libraries = ("numpy", "numba", "optuna", "cmaes")
    return {"calibrate": calibrate.__version__} | {name: version(name) for name in libraries}
