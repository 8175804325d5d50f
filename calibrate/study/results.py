"""Verified forecasts and the strategies behind them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibrate.errors import InputError
from calibrate.fitting.likelihood import Likelihood
from calibrate.fitting.stages import Profile, Stage
from calibrate.forecast import Calibration, in_months
from calibrate.forecast.tracking import Track, track
from calibrate.measures import horizon
from calibrate.mjo import CONVENTIONS
from calibrate.parallel import Workers
from calibrate.record import Record
from calibrate.record.series import during, from_their_origins
from calibrate.schema import Schema
from calibrate.study.best import chosen
from calibrate.study.fitted import likelihood_of
from calibrate.study.ranking import Fit, Ranking, rank_fits
from calibrate.verification import Cases, Comparison, compare_forecasts, event_table, skill_table
from calibrate.waiting import waiting

_SECONDS_IN_CASE = 2e-6  # of all tables together


class NotApplicable(InputError):
    """These results have no such figure or table, so the page leaves it out without a word."""


class Tuned(Schema):
    """One strategy's outcome, and how many starts it lost to gaps."""

    calibration: Calibration
    stages: list[Stage]
    profiles: list[Profile] = []
    training_left_out: int
    validation_left_out: int


@dataclass(frozen=True, eq=False)
class Results:
    """The numbers of a run. `calibrate.Results` adds the words, and describes each attribute."""

    name: str
    record: Record
    strategies: dict[str, Tuned]
    cases: tuple[Cases, ...]
    lead: int
    strong: float
    notes: tuple[str, ...] = ()
    outside: Record | None = None
    folds: tuple[dict[str, Tuned], ...] = ()
    fold_cases: tuple[Cases, ...] = ()
    folder: Path | None = None
    records: dict[str, Record] = field(default_factory=dict)
    _tracks: dict[str, Track] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        names = dict.fromkeys([*self.strategies, *(each.name for each in self.cases)])
        return f"<Results of {self.name}: {', '.join(names)}>"

    def calibration(self, strategy: str | None = None) -> Calibration:
        """One strategy's tuned parameters, ready to forecast with.

        Parameters
        ----------
        strategy : str, optional
            Its name, which may be left out if there is only one.

        Returns
        -------
        Calibration
            The parameters with their intervals, and the model's equations.

        Examples
        --------
        >>> results.calibration("real-time").model
        'linear4d'
        """
        calibrations = {name: each.calibration for name, each in self.strategies.items()}
        return chosen(calibrations, strategy, self.name)

    @property
    def verified(self) -> tuple[Cases, ...]:
        """The `cases`, for whatever cannot do without them."""
        if not self.cases:
            raise NotApplicable(
                f"{self.name} has no validation period, so no forecast was verified. Give the "
                "study data.validation."
            )
        return self.cases

    @property
    def targets(self) -> Record:
        """The `record` without the columns that only help to predict."""
        fits = [each.calibration for each in self.strategies.values()]
        return (
            fits[0].targets_in(self.record)
            if fits and fits[0].columns == self.record.columns
            else self.record
        )

    def record_of(self, strategy: str) -> Record:
        return self.records.get(strategy, self.record)

    def track(self, strategy: str) -> Track:
        """A strategy's filter along the rows that it was fitted to."""
        if strategy not in self._tracks:
            calibration = self.calibration(strategy).model_copy(update={"strategy": strategy})
            self._tracks[strategy] = track(calibration, self.fitted(strategy))
        return self._tracks[strategy]

    def scored(self, strategy: str) -> Record:
        """The fitted rows, emptied where they only lead up to training or lie in other months."""
        calibration = self.calibration(strategy)

        def emptied(part: Record) -> Record:
            first = part.clock.step(calibration.data.training[0])
            counted = in_months(
                part.steps[part.steps >= first], part.clock, calibration.data.months
            )
            kept = np.isin(part.steps, counted)[:, None]
            return part.with_values(np.where(kept, part.values, np.nan))

        return self.fitted(strategy).each_series(emptied)

    def fitted(self, strategy: str) -> Record:
        calibration, record = self.calibration(strategy), self.record_of(strategy)
        if record.series and not calibration.data.validation:  # It is stored as it was fitted.
            return record
        training = calibration.training(record.parts[0].clock)
        if record.series:
            return from_their_origins(during(record, training), record)
        if not calibration.equations.initial:
            return record.within(training)
        record = record.within(range(record.first, training.stop))
        if not calibration.data.validation:
            return record
        first, last = map(record.clock.step, calibration.data.validation)
        return record.without(range(first, last + 1))

    def likelihood(self, strategy: str) -> Likelihood:
        """The objective of a strategy that was tuned by its likelihood."""
        records = self.record_of(strategy), self.fitted(strategy), self.scored(strategy)
        return likelihood_of(self.calibration(strategy), *records)

    @cached_property
    @waiting("ranking the fits")
    def rankings(self) -> list[Ranking]:
        """The likelihood fits by AIC, in one ranking for each set of data."""
        return rank_fits(
            Fit(name, tuned.calibration, self.scored(name), partial(self.likelihood, name))
            for name, tuned in self.strategies.items()
            if tuned.calibration.by_likelihood
        )

    @property
    def synthetic(self) -> bool:
        records = self.record, *self.records.values()
        return any(e.synthetic for e in self.cases) or any(e.synthetic for e in records)

    def work_out(self, workers: Workers, *tasks: str | Callable[[], Any]) -> None:
        """Work out tables side by side: those that are named, and any that the functions use."""

        def worked_out(task: str | Callable[[], Any], *_: object) -> dict[str, Any]:
            known = set(vars(self))
            if callable(task):
                task()
            else:
                with suppress(InputError):  # It is raised again for whoever uses the table.
                    getattr(self, task)
            return {name: value for name, value in vars(self).copy().items() if name not in known}

        lacking = [task for task in tasks if task not in vars(self)]
        count = sum(each.mean[..., 0].size for each in (*self.cases, *self.fold_cases))
        for found in workers.apart(worked_out, lacking, count * _SECONDS_IN_CASE):
            vars(self).update(found)  # since that may have been another process

    @cached_property
    @waiting("scoring the forecasts")
    def skill(self) -> pd.DataFrame:
        """The content of skill.csv."""
        return skill_table(self.verified, strong=self.strong, conventions=CONVENTIONS)

    @cached_property
    @waiting("scoring the events")
    def events(self) -> pd.DataFrame:
        """The content of events.csv."""
        return event_table(self.verified)

    @cached_property
    def comparison(self) -> Comparison:
        return self._compare(self.verified, [self.strategies])

    @cached_property
    def fold_comparison(self) -> Comparison | None:
        return self._compare(self.fold_cases, self.folds) if self.folds else None

    @waiting("comparing the forecasts")
    def _compare(self, cases: Sequence[Cases], tunings: Sequence[dict[str, Tuned]]) -> Comparison:
        unconverged = {
            name for each in tunings for name in each if not each[name].calibration.score.converged
        }
        found = compare_forecasts(
            cases, self.lead, unconverged=unconverged, conventions=CONVENTIONS
        )
        return replace(found, tuned=tuple(self.strategies))

    @cached_property
    def fold_table(self) -> pd.DataFrame:
        """The content of cross_validation.csv: a row for each fold and strategy."""
        return pd.DataFrame(
            _fold_row(number, fold[cases.name].calibration, cases, self.lead)
            for number, fold in enumerate(self.folds, start=1)
            for cases in self.fold_cases
            if cases.name in fold
        )


def _fold_row(number: int, calibration: Calibration, pooled: Cases, lead: int) -> dict[str, Any]:
    """A row of cross_validation.csv, from the fold's own share of the pooled forecasts."""
    data = calibration.data
    assert data.validation
    skill = skill_table([pooled.starting(*data.validation)], detail=False)
    skill = skill[skill["subset"] == "all"].set_index("lead")
    return {
        "fold": number,
        "forecast": pooled.name,
        "lookahead": pooled.lookahead,
        **({"synthetic": True} if data.synthetic else {}),
        "training": " to ".join(data.training),
        "validation": " to ".join(data.validation),
        "confirmed": calibration.score.confirmed,
        "horizon": horizon(skill.index.to_numpy(), skill["correlation"].to_numpy()),
        "lead": lead,
        **skill.reindex([lead])[["correlation", "rmse", "log_score"]].iloc[0],
        **{f"parameter_{name}": value for name, value in calibration.reported.items()},
    }
