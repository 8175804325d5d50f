"""A study resolved against its data and plug-ins. Whatever is wrong with it is refused here."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibrate.arrays import Integers
from calibrate.data import Record, Scaling, holds_future
from calibrate.errors import InputError
from calibrate.forecast import default_leads
from calibrate.study.catalogue import load_model, load_score
from calibrate.study.data import folds, period, study_record
from calibrate.study.settings import Settings, Study
from calibrate.study.split import Split
from calibrate.study.strategy import Strategy, make_strategy
from calibrate.study.vetting import vet


@dataclass(frozen=True, eq=False)
class Plan:
    """Strategies on one split of the record. Those of a cross-validation fold have its number."""

    split: Split
    strategies: tuple[Strategy, ...]
    fold: int | None = None


def make_plans(study: Study, data: Any = None, *, vetted: bool = True) -> list[Plan]:
    """The study's own plan, then one for each fold of its cross-validation.

    If `vetted`, a model that would not be fitted as it was written is refused.
    """
    settings = study.settings
    with _naming(study.source):
        record = study_record(study, data)
        training = period(record, "training", settings.data.training)
        validation = period(record, "validation", settings.data.validation)
        if max(training.start, validation.start) < min(training.stop, validation.stop):
            raise InputError("data.training and data.validation overlap. Give them separate dates.")
        if settings.data.months and not record.clock.dated:
            raise InputError("data.months needs a record with dates.")
        index_holds_future = holds_future(record, settings.data.lookahead, settings.data.delay)
        leads, lead = _verification_leads(settings, record)

    plug_ins = {}
    for name, strategy in settings.strategies.items():
        with _naming(f"{study.source}, strategy {name}"):
            plug_ins[name] = (
                load_model(strategy.model, study.folder),
                load_score(strategy.score, study.folder),
            )

    def plan(record: Record, training: range, validation: range, fold: int | None = None) -> Plan:
        source = study.source + (f", fold {fold}" if fold else "")
        months, delay = settings.data.months, settings.data.delay or 0
        if validation.start > training.start:  # only what is known by the first start
            training = range(training.start, min(training.stop, validation.start - delay + 1))
        with _naming(source):
            scaling = Scaling.fit(record, training)
        if settings.data.standardize is False:
            scaling = Scaling.identity(len(record.columns))
        split = Split(
            record, training, validation, scaling, months, index_holds_future, delay, leads, lead
        )
        strategies = []
        for name, (model, score) in plug_ins.items():
            with _naming(f"{source}, strategy {name}"):
                strategies.append(make_strategy(name, settings, split, model, score))
                if vetted and not fold:
                    vet(strategies[-1].setup)
        return Plan(split, tuple(strategies), fold)

    plans = [plan(record, training, validation)]
    if settings.cross_validation:
        with _naming(study.source):
            periods = folds(training, settings.cross_validation)
        # Folds serve to choose between models, so they see nothing of the validation period.
        known = plans[0].split.before_validation
        plans += [plan(known, *each, fold) for fold, each in enumerate(periods, start=1)]
    return plans


def _verification_leads(settings: Settings, record: Record) -> tuple[Integers, int]:
    """All leads to verify, and the one at which to compare: by default the most often tuned."""
    asked = settings.verification
    tuned = Counter(sorted(lead for each in settings.strategies.values() for lead in each.leads))
    last = asked.leads or max(default_leads(record.clock), asked.lead or 0, *tuned)
    if asked.lead and asked.lead > last:
        raise InputError(f"verification.lead lies beyond verification.leads. Give at most {last}.")
    most = max(tuned.values())
    favourites = [lead for lead, count in tuned.items() if count == most]
    return np.arange(1, last + 1), asked.lead or min(favourites[len(favourites) // 2], last)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__
