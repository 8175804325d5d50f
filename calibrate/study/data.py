"""A study's record and its periods."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.errors import InputError
from calibrate.fitting.vetting import Setup, difference_from_python
from calibrate.forecast import free_run
from calibrate.io.records import as_record, read_record
from calibrate.model import ParameterSpace, flattened
from calibrate.process import Process
from calibrate.record import Clock, Guidance, Moment, Record
from calibrate.record.series import extent, shares_clock
from calibrate.study.catalogue import EXAMPLES, load_model
from calibrate.study.settings import CrossValidationSettings, DataSettings, Study, SyntheticSettings

_CLOCKS = {
    "day": Clock(),
    "pentad": Clock("day", 5, calendar="noleap"),
    "month": Clock("month"),
    "number": Clock("number"),
}


def study_record(study: Study, data: Any, delay: int) -> Record:
    """The record that a study names, or `data` in its place, from its origin on."""
    settings = study.settings.data
    options = settings.options_from(study.folder)
    if data is not None:
        record = as_record(data, options, delay)
    elif settings.synthetic:
        record = _synthetic(settings, settings.synthetic, study.folder)
    elif settings.path and (study.folder / settings.path).exists():
        record = as_record(study.folder / settings.path, options, delay)
    elif settings.path and (example := EXAMPLES / settings.path).is_file() and study.bundled:
        record = as_record(example, options, delay)
    elif settings.path:
        problem = f"its data file {study.folder / settings.path} does not exist. {settings.obtain}"
        raise InputError(f"{problem.strip()} Name the file with --data.")
    else:
        raise InputError("[data] has no path. Add one, or name the file with --data.")
    if settings.record:
        record = cut_to(record, "record", settings.record)
    if settings.origin is None:
        return record
    moved = record.from_origin(settings.origin)
    if np.isfinite(moved.values).sum() < np.isfinite(record.values).sum():
        raise InputError(
            f"{record.source} has values before data.origin, {settings.origin}. Give an earlier "
            "origin, or leave those rows out with data.record."
        )
    return moved


def cut_to(record: Record, key: str, ends: tuple[Moment, Moment]) -> Record:
    """The record within a period. Of several series, each keeps what it has there."""
    if not record.series:
        return record.within(period(record, key, ends))
    parts = {}
    for name, part in record.series.items():
        with suppress(InputError):
            if (kept := part.within(part.clock.period(*ends))).span:
                parts[name] = kept
    if not parts:
        raise InputError(f"data.{key}, {ends[0]} to {ends[1]}, holds no row of any series.")
    return Record.of_series(parts, source=record.source, notes=record.notes)


def periods(record: Record, settings: DataSettings) -> tuple[range, range]:
    """The steps to tune on, and the starts to validate on, which may be none."""
    span = extent(record)
    if not shares_clock(record):  # whose series have been cut to training, each by its own times
        return span, span[len(span) :]
    validation = settings.validation and period(record, "validation", settings.validation)
    if settings.training and record.series:
        training = extent(cut_to(record, "training", settings.training))
    elif settings.training:
        training = period(record, "training", settings.training)
    elif not (training := range(span.start, validation.start) if validation else span):
        raise InputError("Nothing precedes data.validation to tune on. Give data.training.")
    if validation and max(training.start, validation.start) < min(training.stop, validation.stop):
        raise InputError("data.training and data.validation overlap. Give them separate dates.")
    return training, validation or training[len(training) :]


def outside_index(study: Study) -> Record | None:
    if not (outside := study.settings.report.outside):
        return None
    if not outside.path:
        raise InputError("report.outside needs the path of a file.")
    index = read_record(study.folder / outside.path, outside.options_from(study.folder))
    if len(index.columns) > 1 or not index.clock.dated:
        raise InputError("report.outside needs dates and one column: choose it with columns.")
    return index


def period(record: Record, key: str, ends: tuple[Moment, Moment]) -> range:
    clock, span = record.parts[0].clock, extent(record)
    steps = _steps(clock, key, ends)
    if steps[0] not in span or steps[-1] not in span:
        raise InputError(
            f"data.{key}, {ends[0]} to {ends[1]}, reaches outside the record, which runs from "
            f"{clock.describe(span)}. Shorten the period or use a longer record."
        )
    return steps


def folds(
    whole: range, settings: CrossValidationSettings, guidance: Guidance | None = None
) -> list[tuple[range, range]]:
    """Rolling origins within the training period: a window to tune on, and the block after it.

    They share out the part of it that the runs of any `guidance` span.
    """
    training = whole
    if guidance:
        first, last = guidance.starts[[0, -1]].tolist()
        training = range(max(first, whole.start), min(last + 1, whole.stop))
    window = settings.window or len(training) // (settings.folds + 1)
    if (rest := len(training) - window) < settings.folds or not window:
        raise InputError(
            f"cross_validation: the {len(training)} training steps cannot hold a window of "
            f"{window} and {settings.folds} folds. Choose a shorter window or fewer folds."
        )
    origins = [window + rest * fold // settings.folds for fold in range(settings.folds + 1)]
    return [
        (
            range(
                whole.start if settings.expanding else training[origin - window], training[origin]
            ),
            training[origin:end],
        )
        for origin, end in pairwise(origins)
    ]


def _steps(clock: Clock, key: str, ends: tuple[Moment, Moment]) -> range:
    try:
        return clock.period(*ends)
    except InputError as error:
        raise InputError(f"data.{key}: {error}") from None


def _synthetic(data: DataSettings, settings: SyntheticSettings, folder: Path) -> Record:
    if not data.record:
        raise InputError("[data.synthetic] needs data.record, the period to generate.")
    if data.sources:
        raise InputError("[data.synthetic] draws every column itself. Leave out [[data.sources]].")
    model, clock = load_model(settings.model, folder, data.columns), _CLOCKS[settings.step]
    equations = model.equations
    steps, columns = _steps(clock, "record", data.record), data.columns or equations.columns
    if not len(set(columns)) == len(columns) == len(equations.columns):
        raise InputError(f"data.columns must name each of {', '.join(equations.columns)} once.")
    if equations.inputs:
        raise InputError(
            "[data.synthetic] has no inputs to give the model. Use `calibrate simulate`."
        )
    process = Process.on(equations, clock, data.dt)
    timeline = process.timeline(clock)
    path = free_run(process, timeline, equations.vector(settings.parameters), steps, settings.seed)
    space = ParameterSpace(equations.parameters, {}, flattened(settings.parameters))
    values = path[:, : len(columns)]
    if problem := difference_from_python(Setup(model, process, timeline, space, values)):
        raise InputError(f"{model.name}: {problem}")
    return Record(values, columns, steps.start, clock, "a synthetic record", synthetic=True)
