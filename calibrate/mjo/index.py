"""What the readers need to know of the RMM index of the Madden-Julian oscillation."""

from collections.abc import Iterable

from calibrate.record.record import Record

COMPONENTS = ("RMM1", "RMM2")


def components_among(names: Iterable[str]) -> list[str]:
    """The two components, if both are there. A file's phase and amplitude only repeat them."""
    return list(COMPONENTS) if set(COMPONENTS) <= set(map(str.upper, names)) else []


def is_never_smooth(record: Record) -> bool:
    """Whether the record is an observed index, which only a filter can make look band-passed."""
    return bool(components_among(record.columns)) and not record.synthetic
