"""What a forecast file records of what made it."""

import hashlib

import calibrate
from calibrate.forecast.calibration import Calibration
from calibrate.record import Record
from calibrate.record.forecasts import Stamp

_DIGITS = 12


def stamp_of(calibration: Calibration, known: Record, start: int) -> Stamp:
    """`known` is the record as the `start` knew it. Where files lie makes no difference."""
    content = calibration.model_dump_json(
        exclude={"model_file": True, "ensemble": {"members"}}, exclude_defaults=True
    )
    data = known.digest(known.span)
    if known.guidance:
        data += known.guidance.issued_by(start).digest()
    return Stamp(calibrate.__version__, _hash(content), _hash(data), str(calibration.data.delay))


def _hash(text: str) -> str:
    """With a prefix, so that no spreadsheet takes it for a number."""
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]}"
