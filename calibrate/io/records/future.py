"""Asking whether new data holds later steps, as centred means and band-passed indices do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.mjo.index import is_never_smooth
from calibrate.record.record import Record
from calibrate.record.smoothing import smoothings

_FEW_LEVELS = 10


def holds_future(record: Record, stated: bool | None, delay: int | None) -> bool:
    """Whether the record or its inputs hold later steps. Where that is in doubt, the user must say.

    `stated` is the user's `lookahead`, and `delay` the number of steps after its date at which a
    value becomes known. Each is None if the user did not give it.
    """
    if stated:
        return True
    _ask_about_columns(record, stated, delay)
    for part in record.parts:
        for each in part.inputs:
            if each.ahead == "held" and not each.source:
                times = part.clock.time(part.steps)
                values = np.where(np.isin(times, each.times), each.at(times), np.nan)
                own = replace(part, values=values[:, None], columns=(each.name,))
                _ask_about_inputs(own, own.columns, stated, delay, "[data]")
    inputs = any(each.lookahead for part in record.parts for each in part.inputs)
    return inputs or any(each.lookahead for each in record.joined)


def source_holds_future(
    source: Record, held: Sequence[str] | None, stated: bool | None, delay: int | None
) -> bool:
    """`holds_future` for a further file of columns, or of inputs of which some are `held`."""
    for part in () if stated else source.parts:
        _ask_about_inputs(part, held, stated, delay, "its [[data.sources]] table")
    return bool(stated)


def _ask_about_inputs(
    record: Record, names: Sequence[str] | None, stated: bool | None, delay: int | None, table: str
) -> None:
    places = [record.columns.index(name) for name in (record.columns if names is None else names)]
    if not (places := [place for place in places if not _is_step_like(record.values[:, place])]):
        return
    columns = tuple(record.columns[place] for place in places)
    try:
        varying = replace(record, values=record.values[:, places], columns=columns)
        _ask_about_columns(varying, stated, delay)
    except InputError as error:
        cure = f"Answer in {table}"
        if names is not None:
            cure += ', or give ahead = "known" for an input that is known in advance'
        raise InputError(f"{error} {cure}.") from None


def _is_step_like(series: Floats) -> bool:
    """Whether a series has few levels, or rests between its jumps and pulses, as a dose does."""
    known = series[~np.isnan(series)]
    moves = np.diff(known) != 0
    three_in_a_row = moves[2:] & moves[1:-1] & moves[:-2]
    return len(np.unique(known)) <= _FEW_LEVELS or bool(three_in_a_row.sum() < moves.sum() / 20)


def _ask_about_columns(record: Record, stated: bool | None, delay: int | None) -> None:
    doubtful = [each for each in smoothings(record) if each.outlasts(delay)]
    for each in doubtful:
        if each.width is None and (stated is None or is_never_smooth(record)):
            raise InputError(_filter_question(record, each.column))
    # A file without a header must state something, so there false alone is no answer about a mean.
    trailing = stated is False and not (record.headerless and delay is None)
    means = [(each.width, each.column, each.average) for each in doubtful if each.width]
    if means and not trailing:
        raise InputError(_mean_question(record, *max(means, key=lambda mean: mean[0])))
    if record.headerless and stated is None and delay is None:
        raise InputError(
            f"{record.source} has no header to say what it is. State lookahead = true if its "
            "values hold later days, as a band-passed index does, or else lookahead = false."
        )


def _filter_question(record: Record, column: str) -> str:
    otherwise = (
        ", or leave the column out."
        if is_never_smooth(record)
        else ". If it is smooth by nature, or was filtered with past values alone, "
        "state lookahead = false."
    )
    return (
        f"{column} in {record.source} looks filtered, so each value holds later ones and no skill "
        f"on it is real-time skill. State lookahead = true{otherwise}"
    )


def _mean_question(record: Record, width: int, column: str, average: str) -> str:
    noun, later = record.parts[0].clock.noun, width // 2
    held = f"{later} later {noun}s" if later > 1 else f"1 later {noun}"
    trailing = "lookahead = false" + (" and delay = 0" if record.headerless else "")
    return (
        f"{column} in {record.source} looks like a running {average} of {width} {noun}s. Which "
        f"kind is it? If it is centred, each value holds {held}: "
        f"state delay = {later} to forecast in real time, or lookahead = true to use them and have "
        f"the results marked. If it is trailing, so that it ends on its date, state {trailing}."
    )
