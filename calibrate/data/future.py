"""Whether a record's values hold later steps, as centred means and band-passed indices do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.data.record import Record
from calibrate.data.spectrum import is_filtered, mean_width, median_width
from calibrate.errors import InputError

_FEW_LEVELS = 10


@dataclass(frozen=True)
class Smoothing:
    """A column smoothed by a running `average` of `width` steps or, if None, another filter."""

    column: str
    width: int | None
    average: str = "mean"

    def outlasts(self, delay: int | None) -> bool:
        """Whether a value may hold steps that are still to come `delay` steps after its date."""
        return self.width is None or (delay or 0) < self.width // 2


def smoothings(record: Record) -> list[Smoothing]:
    """The columns that look smoothed. No spectrum can tell a centred mean from a trailing one."""
    if record.series:
        return list(dict.fromkeys(each for part in record.parts for each in smoothings(part)))
    found, joined = [], {each.column for each in record.joined}
    for column, series in zip(record.columns, record.values.T, strict=True):
        if column in joined:  # which were asked about at their own step
            continue
        width = mean_width(series)
        if is_filtered(series, width or 1):
            found.append(Smoothing(column, None))
        elif (median := median_width(series)) and median >= (width or 0):
            found.append(Smoothing(column, median, "median"))
        elif width:
            found.append(Smoothing(column, width))
    return found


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
        known = ', or give ahead = "known" for an input that is known in advance, as a calendar is'
        raise InputError(f"{error} Answer in {table}{known * (names is not None)}.") from None


def _is_step_like(series: Floats) -> bool:
    """Whether a series has few levels, or rests between its jumps and pulses, as a dose does."""
    known = series[~np.isnan(series)]
    moves = np.diff(known) != 0
    restless = moves[2:] & moves[1:-1] & moves[:-2]
    return len(np.unique(known)) <= _FEW_LEVELS or bool(restless.sum() < moves.sum() / 20)


def _ask_about_columns(record: Record, stated: bool | None, delay: int | None) -> None:
    doubtful = [each for each in smoothings(record) if each.outlasts(delay)]
    for each in doubtful:
        if each.width is None and (stated is None or _is_observed_mjo(record)):
            raise InputError(_filter_question(record, each.column))
    # Studies of ROMI, which has no header and is centred, were once told to state false.
    trailing = stated is False and not (record.headerless and delay is None)
    means = [(each.width, each.column, each.average) for each in doubtful if each.width]
    if means and not trailing:
        raise InputError(_mean_question(record, *max(means, key=lambda mean: mean[0])))
    if record.headerless and stated is None and delay is None:
        raise InputError(
            f"{record.source} has no header to say what it is. State lookahead = true if its "
            "values hold later days, as band-passed OMI does, or else lookahead = false."
        )


def _is_observed_mjo(record: Record) -> bool:
    """Such an index is never as smooth by nature as a filter makes it."""
    return {"RMM1", "RMM2"} <= set(map(str.upper, record.columns)) and not record.synthetic


def _filter_question(record: Record, column: str) -> str:
    otherwise = (
        ", or leave the column out."
        if _is_observed_mjo(record)
        else ". If it is smooth by nature, or was filtered with past values alone, "
        "state lookahead = false."
    )
    return (
        f"{column} in {record.source} looks filtered, so each value holds later ones and no skill "
        f"on it is real-time skill. State lookahead = true{otherwise}"
    )


def _mean_question(record: Record, width: int, column: str, average: str) -> str:
    noun, later = record.parts[0].clock.noun, width // 2
    trailing = "lookahead = false" + (" and delay = 0" if record.headerless else "")
    return (
        f"{column} in {record.source} looks like a running {average} of {width} {noun}s. Which "
        f"kind is it? If it is centred, each value holds {later} later {noun}{'s' * (later > 1)}: "
        f"state delay = {later} to forecast in real time, or lookahead = true to use them and have "
        f"the results marked. If it is trailing, so that it ends on its date, state {trailing}."
    )
