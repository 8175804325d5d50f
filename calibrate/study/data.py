"""A study's record and its periods."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from calibrate.data import Clock, Moment, Record, as_record, read_record
from calibrate.ensemble import Dynamics
from calibrate.errors import InputError
from calibrate.forecast import free_run
from calibrate.model import ParameterSpace
from calibrate.study.catalogue import load_model
from calibrate.study.settings import CrossValidationSettings, DataSettings, Study, SyntheticSettings
from calibrate.study.vetting import Setup, difference_from_python

_CLOCKS = {
    "day": Clock(),
    "pentad": Clock("day", 5, calendar="noleap"),
    "month": Clock("month"),
    "number": Clock("number"),
}


def study_record(study: Study, data: Any = None) -> Record:
    """The record that a study names, or `data` in its place, cut to the `record` period."""
    settings = study.settings.data
    if data is not None:
        record = as_record(data, settings.options)
    elif settings.synthetic:
        record = _synthetic(settings, settings.synthetic, study.folder)
    elif settings.path and (study.folder / settings.path).exists():
        record = read_record(study.folder / settings.path, settings.options)
    elif settings.path:
        problem = f"its data file {study.folder / settings.path} does not exist. {settings.obtain}"
        raise InputError(f"{problem.strip()} Name the file with --data.")
    else:
        raise InputError("[data] has no path. Add one, or name the file with --data.")
    return record.within(period(record, "record", settings.record)) if settings.record else record


def outside_index(study: Study) -> Record | None:
    if not (outside := study.settings.report.outside):
        return None
    if not outside.path:
        raise InputError("report.outside needs the path of a file.")
    index = read_record(study.folder / outside.path, outside.options)
    if len(index.columns) > 1 or not index.clock.dated:
        raise InputError("report.outside needs dates and one column: choose it with columns.")
    return index


def period(record: Record, key: str, ends: tuple[Moment, Moment]) -> range:
    steps = _steps(record.clock, key, ends)
    if steps[0] not in record.span or steps[-1] not in record.span:
        raise InputError(
            f"data.{key}, {ends[0]} to {ends[1]}, reaches outside the record, which runs from "
            f"{record.clock.describe(record.span)}. Shorten the period or use a longer record."
        )
    return steps


def folds(training: range, settings: CrossValidationSettings) -> list[tuple[range, range]]:
    """Rolling origins within the training period: a window to tune on, and the block after it."""
    window = settings.window or len(training) // (settings.folds + 1)
    if (rest := len(training) - window) < settings.folds or not window:
        raise InputError(
            f"cross_validation: the {len(training)} training steps cannot hold a window of "
            f"{window} and {settings.folds} folds. Choose a shorter window or fewer folds."
        )
    origins = [window + rest * fold // settings.folds for fold in range(settings.folds + 1)]
    return [
        (training[0 if settings.expanding else origin - window : origin], training[origin:end])
        for origin, end in pairwise(origins)
    ]


def _steps(clock: Clock, key: str, ends: tuple[Moment, Moment]) -> range:
    try:
        first, last = map(clock.step, ends)
    except InputError as error:
        raise InputError(f"data.{key}: {error}") from None
    if clock.unit == "day" and clock.length > 1 and clock.label(first) < str(ends[0])[:10]:
        first += 1  # that pentad or week began before the period did
    if clock.unit == "day" and re.fullmatch(r"\d{4}-\d\d", str(ends[1])):  # through that month
        year, month = map(int, str(ends[1]).split("-"))
        last = int(clock.steps(clock.ticks(year + month // 12, month % 12 + 1, 1) - 1))
    if first > last:
        raise InputError(
            f"data.{key}, {ends[0]} to {ends[1]}, is empty. Give the first date first."
        )
    return range(first, last + 1)


def _synthetic(data: DataSettings, settings: SyntheticSettings, folder: Path) -> Record:
    if not data.record:
        raise InputError("[data.synthetic] needs data.record, the period to generate.")
    model, clock = load_model(settings.model, folder), _CLOCKS[settings.step]
    equations = model.equations
    steps, columns = _steps(clock, "record", data.record), data.columns or equations.observed
    if not len(set(columns)) == len(columns) == len(equations.observed):
        raise InputError(f"data.columns must name each of {', '.join(equations.observed)} once.")
    dynamics = Dynamics.of(equations, clock, data.dt)
    path = free_run(dynamics, equations.vector(settings.parameters), steps, settings.seed)
    space = ParameterSpace(equations.parameters, {}, settings.parameters)
    values = path[:, : len(columns)]
    if problem := difference_from_python(Setup(model, dynamics, space, values)):
        raise InputError(f"{model.name}: {problem}.")
    return Record(values, columns, steps.start, clock, "a synthetic record", synthetic=True)
