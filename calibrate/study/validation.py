"""A calibration's forecasts over the validation period, and those of the baselines."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.fitting.split import Split
from calibrate.forecast import (
    Calibration,
    Forecaster,
    Forecasts,
    diverged,
    hindcast,
    with_past_errors,
)
from calibrate.forecast.forecaster import can_start
from calibrate.forecast.hindcast import with_members
from calibrate.forecast.mixture import mixed_hindcast
from calibrate.io.forecasts.guidance import newest_runs
from calibrate.mjo import components
from calibrate.parallel import Workers
from calibrate.record.series import named_parts
from calibrate.study import Plan
from calibrate.study.events import forget_members, paths_needed
from calibrate.study.plain_baselines import plain_baselines
from calibrate.study.rivals import part_of
from calibrate.verification import Cases, join, match
from calibrate.verification.attributes import predictors
from calibrate.verification.blend import blend
from calibrate.verification.events.climatology import FittedEvent

_SECONDS_IN_CASE = 5e-6


class _Hindcast(NamedTuple):
    calibration: Calibration
    forecasters: dict[str, Forecaster]
    split: Split
    events: tuple[FittedEvent, ...]
    lookahead: bool

    def cases(self, steps: Integers) -> Cases:
        exact = self.calibration.process.exact  # and so Gaussian
        gaussian = exact or (self.calibration.spread == "errors" and not self.calibration.shaped)
        events = self.events
        paths = paths_needed(self.split, events)
        issuing = with_members(self.calibration, paths if exact else None)
        run: Callable[..., Iterator[Forecasts]] = partial(hindcast, drawn=paths)
        if self.calibration.owes_much_to_draws and self.calibration.draws:
            issuing, run = self.calibration, _over_draws
        clock = self.split.clock
        chunks = (
            replace(chunk, starts=chunk.starts + shift, clock=clock)
            for name, rows, shift in clock.by_series(steps)
            for chunk in run(
                issuing.for_series(name),
                self.forecasters[name],
                steps[rows] - shift,
                self.split.leads,
                lookahead=self.lookahead,
                members=not gaussian or bool(paths),
            )
        )
        cases = match(
            chunks,
            self.split.outcomes,
            self.split.scaling,
            delay=self.split.delay,
            events=events,
            gaussian=gaussian,
        )
        return _with_divergence_counted(cases, self.calibration, self.split)


def _over_draws(calibration: Calibration, *given: Any, **options: Any) -> Iterator[Forecasts]:
    draws = calibration.draws[: calibration.ensemble.members // 2]
    return mixed_hindcast(calibration, draws, *given, on_lost=lambda _: None, **options)


def _with_divergence_counted(cases: Cases, calibration: Calibration, split: Split) -> Cases:
    """Dropping diverged forecasts would drop the hardest cases, so climatology stands in."""
    lost = diverged(calibration, cases)
    if lost.any():
        climatology = plain_baselines(split, split.scored, cases.starts)[0]
        cases.mean[lost] = climatology.mean[lost]
        if cases.covariance is not None and climatology.covariance is not None:
            cases.covariance[lost] = climatology.covariance[lost]
        forget_members(cases, lost)
    return replace(cases, diverged=int(lost.any(axis=1).sum()))


def validation_seconds(split: Split) -> float:
    """About how long it takes to validate one forecast."""
    return len(split.record.parts) * len(split.validation) * len(split.leads) * _SECONDS_IN_CASE


def validate(calibration: Calibration, plan: Plan, workers: Workers) -> list[Cases]:
    """The forecasts as they were tuned, and after those that look ahead, the same in real time."""
    split = plan.split
    found, candidates = [], split.validation_starts
    for ahead in [True, False] if calibration.future_starts else [False]:
        forecasters = {
            name: calibration.forecaster(part, future_starts=ahead)
            for name, part in named_parts(split.record).items()
        }
        steps, issuing = candidates[can_start(forecasters, candidates, split.clock)], calibration
        if not len(steps):
            raise InputError(
                "Gaps or data.months leave no start in data.validation. Choose another period."
            )
        if ahead:
            issuing = with_past_errors(
                calibration, split.record, split.leads[-1], future_starts=True
            )
        job = _Hindcast(issuing, forecasters, split, plan.events, ahead or split.hindsight)
        parts = workers.parts(len(steps), validation_seconds(split), least=32)
        found.append(join(workers.map(_Hindcast.cases, job, [(steps[e],) for e in parts])))
        if split.hindsight:
            break  # there is no real-time form
    return found


def baseline_cases(plan: Plan) -> list[Cases]:
    """Any rivals, the plain baselines and, if the record has guidance, the two of that."""
    split, guidance = plan.split, plan.guidance
    starts = split.validation_starts
    forecasts = plain_baselines(split, split.record, starts)
    sources: list[Iterable[Forecasts]] = [
        part_of(each, starts, split.leads, lookahead=split.index_holds_future)
        for each in plan.rivals
    ]
    sources += [[each] for each in forecasts]
    if guidance is not None:
        sources += _guided_baselines(split, starts, guidance)
    return [
        match(each, split.outcomes, split.scaling, delay=split.delay, events=plan.events)
        for each in sources
    ]


def _guided_baselines(split: Split, starts: Integers, source: Any) -> list[Iterable[Forecasts]]:
    if not (runs := (record := split.scored).guidance):
        return []  # It forecasts predictors alone.
    shared = runs.columns
    marks: dict[str, Any] = {"name": "guidance", "lookahead": split.index_holds_future}
    chunks = newest_runs(source, split.record, starts, split.leads)
    given = (replace(each.select(columns=shared), **marks) for each in chunks)
    leads = np.intersect1d(split.leads, runs.leads[:, None] - np.unique(runs.ages(starts)))
    rotating = bool(components(record.columns)) and len(shared) == len(record.columns) == 2
    others = predictors(split.record, split.targets)
    fitted = blend(
        record, split.training, starts, leads, delay=split.delay, rotating=rotating, others=others
    )
    if np.isnan(fitted.mean).all():  # Training has too few runs.
        return [given]
    return [given, [replace(fitted, lookahead=split.hindsight)]]
