"""What to tell a user whose further files do not reach as far as the record."""

from pathlib import Path

import numpy as np

from calibrate.errors import InputError
from calibrate.record.record import Record
from calibrate.record.series import during

_NOTABLE = 0.05  # of a period's rows. Fewer are counted among the starts that were left out.


def lacking_at(record: Record, step: int) -> list[str]:
    """A clause for each column from a source that has no value in a row."""
    row = record.at(np.array(step))
    return [
        f"{each.column}, which {Path(each.source).name} has from {each.span}"
        for each in record.joined
        if np.isnan(row[record.columns.index(each.column)])
    ]


def stale_inputs(record: Record, step: int) -> list[str]:
    """A sentence for each input from a source that is held in a row, though a newer one is due."""
    clock = record.clock
    return [
        f"The input {each.name} is stale: {Path(each.source).name} lacks the value that was due "
        f"on {clock.label(int(clock.steps(each.end)))}, so its last one is held. Give a newer copy "
        "of that file."
        for each in record.inputs
        if each.source and each.ahead == "held" and each.end is not None
        if each.end <= clock.time(step) and np.ptp(each.values)
    ]


def on_sources(record: Record, step: int) -> list[str]:
    """What a forecast from a row does without."""
    lacking = [f"The last start lacks {each}." for each in lacking_at(record, step)]
    return lacking + stale_inputs(record, step)


def check_coverage(record: Record, periods: dict[str, range]) -> list[str]:
    """Refuse a source that has nothing in a period of a study, and note one that has little."""
    notes = []
    for key, period in periods.items():
        rows = during(record, period)
        where = f"data.{key}" + ("" if record.series else f", {record.clock.describe(period)}")
        for each in record.joined if period else ():
            missing = np.isnan(rows.values[:, record.columns.index(each.column)])
            has = f"{Path(each.source).name} has it from {each.span}"
            if missing.all():
                raise InputError(
                    f"{each.column} has no known value in {where}: {has}. Choose a period that "
                    "it covers, or take it out of [[data.sources]]."
                )
            if missing.mean() > _NOTABLE:
                notes.append(
                    f"{each.column} is missing in {missing.mean():.0%} of {where}: {has}. Choose "
                    "a period that it covers, if the starts without it are not to be lost."
                )
    last = max(period.stop for period in periods.values() if period) - 1
    return notes + ([] if record.series else stale_inputs(record, last))
