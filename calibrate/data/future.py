"""Whether a record's values hold later steps, as centred means and band-passed indices do."""

from dataclasses import dataclass

from calibrate.data.record import Record
from calibrate.data.spectrum import is_filtered, mean_width, median_width
from calibrate.errors import InputError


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
    found = []
    for column, series in zip(record.columns, record.values.T, strict=True):
        width = mean_width(series)
        if is_filtered(series, width or 1):
            found.append(Smoothing(column, None))
        elif (median := median_width(series)) and median >= (width or 0):
            found.append(Smoothing(column, median, "median"))
        elif width:
            found.append(Smoothing(column, width))
    return found


def holds_future(record: Record, stated: bool | None, delay: int | None) -> bool:
    """Whether the record holds later steps. Where that is in doubt, the user must say.

    `stated` is the user's `lookahead`, and `delay` the number of steps after its date at which a
    value becomes known. Each is None if the user did not give it.
    """
    if stated:
        return True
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
    return False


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
    noun, later = record.clock.noun, width // 2
    trailing = "lookahead = false" + (" and delay = 0" if record.headerless else "")
    return (
        f"{column} in {record.source} looks like a running {average} of {width} {noun}s. Which "
        f"kind is it? If it is centred, each value holds {later} later {noun}{'s' * (later > 1)}: "
        f"state delay = {later} to forecast in real time, or lookahead = true to use them and have "
        f"the results marked. If it is trailing, so that it ends on its date, state {trailing}."
    )
