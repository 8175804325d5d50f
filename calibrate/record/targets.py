"""The columns that are scored and reported. The others only help to predict them."""

from collections.abc import Sequence

import numpy as np

from calibrate.errors import InputError
from calibrate.record.names import find_column
from calibrate.record.record import Record
from calibrate.record.scaling import Scaling


def choose_targets(record: Record, asked: Sequence[str] | None) -> tuple[str, ...]:
    """Those asked for, in the record's order. By default, all that no source supplies."""
    joined = {each.column: each for each in record.joined}
    if asked is None:
        return tuple(name for name in record.columns if name not in joined)
    if isinstance(asked, str) or not asked or not all(isinstance(each, str) for each in asked):
        raise InputError('Give targets as a list of one or more columns, such as ["x", "y"].')
    try:
        places = sorted({find_column(name, record.columns, "The record") for name in asked})
    except InputError as error:
        raise InputError(f"targets: {error} A target must also be listed in columns.") from None
    targets = tuple(record.columns[place] for place in places)
    if late := [joined[name] for name in targets if name in joined and not joined[name].on_date]:
        raise InputError(
            f"{late[0].column} cannot be a target: {late[0].source} has another step or a longer "
            "delay than the record, so its values do not stand at their own dates. Take it out of "
            "targets, or make that file the main one."
        )
    return targets


def standardization(record: Record, targets: Sequence[str], period: range) -> Scaling:
    """Each predictor is standardized alone, so that its gaps cannot change the targets' units."""
    groups = [targets, *([name] for name in record.columns if name not in targets)]
    fits = [Scaling.fit(record.only(group), period) for group in groups]
    moments = np.hstack([[each.mean, each.deviation] for each in fits])
    names = [name for group in groups for name in group]
    mean, deviation = moments[:, [names.index(name) for name in record.columns]].tolist()
    return Scaling(tuple(mean), tuple(deviation))


def note_on_targets(record: Record, targets: Sequence[str]) -> list[str]:
    others = [name for name in record.columns if name not in targets]
    note = f"Only {', '.join(targets)} {'are' if len(targets) > 1 else 'is'} verified. "
    return [f"{note}Used to predict: {', '.join(others)}."] if others else []
