"""A study resolved against its data and plug-ins. Whatever is wrong with it is refused here."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.fitting.problem import Problem, make_problem
from calibrate.fitting.split import Split
from calibrate.fitting.vetting import vet
from calibrate.forecast import default_leads
from calibrate.forecast.requirements import check_origin
from calibrate.io.forecasts.archive import Archive
from calibrate.io.forecasts.guidance import runs_in, with_guidance
from calibrate.io.records import holds_future
from calibrate.record import Record, Scaling
from calibrate.record.coverage import check_coverage
from calibrate.record.overview import collinear
from calibrate.record.series import during, from_their_origins, require_one_clock
from calibrate.record.targets import note_on_targets, standardization
from calibrate.study.catalogue import LIKELIHOOD, load_model, load_score
from calibrate.study.data import cut_to, folds, periods, study_record
from calibrate.study.events import events_of
from calibrate.study.guidance import (
    check_runs,
    delay_of,
    notes_on_guidance,
    study_guidance,
    targets_of,
)
from calibrate.study.migration import earlier_step
from calibrate.study.rivals import study_rivals
from calibrate.study.settings import Settings, Study
from calibrate.verification.events.climatology import FittedEvent
from calibrate.waiting import waiting


@dataclass(frozen=True, eq=False)
class Plan:
    """The strategies' problems on one split of the record.

    A cross-validation fold has its number. `guidance` has the runs whole, with their members.
    """

    split: Split
    problems: tuple[Problem, ...]
    events: tuple[FittedEvent, ...] = ()
    fold: int | None = None
    guidance: Any = None
    rivals: tuple[Archive, ...] = ()


@waiting("reading the data and preparing the models")
def make_plans(
    study: Study,
    data: Any = None,
    guidance: Any = None,
    *,
    vetted: bool = True,
    inherited: bool = False,
) -> list[Plan]:
    """The study's own plan, then one for each fold of its cross-validation.

    If `vetted`, a model that would not be fitted as it was written is refused. A run that is
    `inherited` from an earlier release keeps the length of its steps.
    """
    settings = study.settings
    with _naming(study.source):
        delay = delay_of(settings.data, guidance)
        record = study_record(study, data, delay)
        if record.series:
            record = _of_series(record, settings, guided=guidance is not None)
        training, validation = periods(record, settings.data)
        if settings.data.months and not record.parts[0].clock.dated:
            raise InputError("data.months needs a record with dates.")
        index_holds_future = holds_future(record, settings.data.lookahead, settings.data.delay)
        record = replace(record, guidance=None)
        named = {"training": training, "validation": validation}
        if (guidance := study_guidance(study, guidance)) is not None:
            guidance = runs_in(guidance, record)
            record = with_guidance(record, guidance, lookahead=index_holds_future)
        check_runs(record, settings.data, named)
        targets = targets_of(record, settings.data.targets)
        leads, lead = _verification_leads(settings, record)
        notes = check_coverage(record, named)
        notes += note_on_targets(record, targets) + collinear(during(record, training))
        notes += notes_on_guidance(record, settings.data, leads)
        record = replace(record, notes=(*record.notes, *notes))

    plug_ins = {}
    for name, strategy in settings.strategies.items():
        with _naming(f"{study.source}, strategy {name}"):
            plug_ins[name] = (
                load_model(strategy.model, study.folder, record.columns),
                None if strategy.score == LIKELIHOOD else load_score(strategy.score, study.folder),
            )

    steps = dict.fromkeys(plug_ins, settings.data.dt)
    if inherited and settings.data.dt is None:
        clock = record.parts[0].clock
        steps = {k: earlier_step(e.declared.time_unit, clock) for k, (e, _) in plug_ins.items()}
        if any(steps.values()):
            kept, new = "its months of 30 days", "twelve months in a year"
            if not clock.dated:
                kept, new = "the data's unit of time", "the model's time_unit"
            note = (
                f"An earlier release began this folder, so it keeps {kept}. For {new}, tune into "
                "a new folder."
            )
            record = replace(record, notes=(*record.notes, note))

    declared = [e for model, _ in plug_ins.values() for e in model.declared.parameters.values()]

    def plan(record: Record, training: range, validation: range, fold: int | None = None) -> Plan:
        source = study.source + (f", fold {fold}" if fold else "")
        if validation and validation.start > training.start:  # known by the first start
            training = range(training.start, min(training.stop, validation.start - delay + 1))
        with _naming(source):
            if fold:
                check_coverage(record, {"training": training, "validation": validation})
            trained = during(record, training)
            scaling = standardization(trained, targets, trained.span)
        if settings.data.standardize is False:
            scaling = Scaling.identity(len(record.columns))
        split = Split(
            record,
            training,
            validation,
            targets,
            scaling,
            settings.data.months,
            index_holds_future,
            delay,
            leads,
            lead,
            between_runs=settings.verification.starts == "all",
            with_new_series=not any(each.per_series == "free" for each in declared),
        )
        with _naming(source):
            events, on_events = ((), ()) if fold else events_of(split, settings.verification)
            rivals, notes = ([], []) if fold else study_rivals(study, split, data)
            notes += on_events
            if record.series and validation:
                on_series = _on_new_series(split)
                notes += [] if fold else on_series
        if notes:
            split = replace(split, record=replace(record, notes=(*record.notes, *notes)))
        problems = []
        for name, (model, score) in plug_ins.items():
            asked, dt = settings.strategies[name], steps[name]
            asked = asked.model_copy(update={"ensemble": asked.ensemble or settings.ensemble})
            shared: dict[str, Any] = {
                "seed": settings.seed,
                "standardize": settings.data.standardize,
                "dt": dt,
            }
            with _naming(f"{source}, strategy {name}"):
                check_origin(model.equations, record, settings.data.origin)
                problems.append(make_problem(name, model, score, asked, split, **shared))
                if vetted and not fold:
                    vet(problems[-1].setup)
        return Plan(split, tuple(problems), events, fold, guidance, tuple(rivals))

    plans = [plan(record, training, validation)]
    if settings.cross_validation:
        with _naming(study.source):
            blocks = folds(training, settings.cross_validation, record.guidance)
        # Folds serve to choose between models, so they see nothing of the validation period.
        known = plans[0].split.before_validation
        plans += [plan(known, *each, fold) for fold, each in enumerate(blocks, start=1)]
    return plans


def _of_series(record: Record, settings: Settings, *, guided: bool) -> Record:
    """Refuse what takes a single series. Without validation, the record ends with training."""
    data = settings.data
    if guided or data.guidance or settings.rivals:
        raise InputError(
            f"guidance and rivals are forecasts of one series, and {record.source} is read as "
            f"{len(record.series):,}. Give the rows of one, or leave those out."
        )
    if data.validation or settings.cross_validation:
        require_one_clock(record, "Leave out data.validation and [cross_validation]")
    if not data.validation:
        kept = cut_to(record, "training", data.training) if data.training else record
        return from_their_origins(kept, record)
    if settings.verification.events:
        note = "Events are not verified over several series. Forecasts give their probabilities."
        return replace(record, notes=(*record.notes, note))
    return record


def _on_new_series(split: Split) -> list[str]:
    """A note on the series that begin after training. All strategies treat them alike."""
    if not (new := split.new_series):
        return []
    names = f"{len(new):,} series ({shorten(', '.join(new), 60, placeholder=' ...')})"
    if split.with_new_series:
        return [f"Training has nothing of {names}, whose baselines are borrowed from the others."]
    if not len(split.validation_starts):
        raise InputError(
            'no series in validation was trained on, so a parameter with per_series="free" has no '
            'value there. Choose periods that divide the series in time, or use "random".'
        )
    return [f"Validation leaves out {names}, for which training gave a free parameter no value."]


def _verification_leads(settings: Settings, record: Record) -> tuple[Integers, int]:
    """All leads to verify, and the one at which to compare: by default the most often tuned."""
    asked = settings.verification
    tuned = Counter(sorted(lead for each in settings.strategies.values() for lead in each.leads))
    last = asked.leads or max(default_leads(record.parts[0].clock), asked.lead or 0, *tuned)
    if asked.lead and asked.lead > last:
        raise InputError(f"verification.lead lies beyond verification.leads. Give at most {last}.")
    most = max(tuned.values(), default=0)
    favourites = [lead for lead, count in tuned.items() if count == most] or [1]
    leads, lead = np.arange(1, last + 1), asked.lead or favourites[len(favourites) // 2]
    if not len(
        shared := np.intersect1d(leads, record.guidance.leads if record.guidance else leads)
    ):
        raise InputError(
            f"the guidance has no lead from 1 to {last} to compare. Give runs that have one."
        )
    nearest = int(shared[np.abs(shared - lead).argmin()])
    if asked.lead not in (None, nearest):
        raise InputError(f"the guidance lacks verification.lead, {lead}. Its nearest is {nearest}.")
    return leads, nearest


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__
