"""Telling the codes of missing values from real values that look like them."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.errors import InputError
from calibrate.io.records.table import Place

_NINES = (99, 99.9, 99.99, 99.999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999)
_USUAL_CODES = (
    *(sign * code for code in (*_NINES, 999999, 32767, 1e20) for sign in (-1, 1)),
    *(-9.9, -9.99, -9.999, -32768, -9.99e8),
)
NEVER_REAL = 1e30
_TOO_UNLIKELY = 1e-3


def without_codes(
    values: Floats,
    name: str,
    place: Place,
    *,
    given: Sequence[float] | None,
    declared: Sequence[float] = (),
    words: Sequence[str] = (),
    key: str = "missing",
) -> tuple[Floats, list[str]]:
    """A column with NaN for its codes, and notes on what was decided.

    Codes `given` by the user are final. Otherwise those `declared` by the file are dropped, and
    each of the usual ones is judged against the column's other values. Advice repeats the `words`
    that the user has listed under `key`.
    """
    dropped = (np.abs(values) >= NEVER_REAL) | among(values, declared if given is None else given)
    usual = _USUAL_CODES if given is None and among(values, _USUAL_CODES).any() else ()
    suspects = {code: found for code in usual if (found := among(values, [code]) & ~dropped).any()}
    others = values[~np.any([dropped, np.isnan(values), *suspects.values()], axis=0)]
    notes = []
    verdicts = {code: _judge(code, int(found.sum()), others) for code, found in suspects.items()}
    for code, verdict in verdicts.items():
        if verdict == "unclear":
            clear = [other for other in verdicts if verdicts[other] == "code"] + list(declared)
            raise InputError(
                f"{place(int(suspects[code].argmax()))}: {code:g} in {name} could be a value or "
                "the code of a missing one.",
                f"Set {key} to {[code, *clear, *words]} if it is a code, "
                "or list it in real if it is a value.",
            )
        if verdict == "code":
            dropped |= suspects[code]
        elif abs(code) >= 99:
            notes.append(
                f"{name}: {code:g} lies among the other values and is read as one. "
                "If it is a code, list it in missing."
            )
    if dropped.any():
        codes = ", ".join(dict.fromkeys(f"{code:g}" for code in np.unique(values[dropped])[:5]))
        notes.append(f"{name}: {dropped.sum():,} of the values are read as missing ({codes}).")
    return np.where(dropped, np.nan, values), notes


def among(values: Floats, codes: Sequence[float] | Floats) -> Mask:
    """Where one of the codes stands, also as single precision spells it: -99.9 as -99.900002."""
    with np.errstate(over="ignore"):
        return np.isin(values.astype(np.float32), np.array(codes, np.float32))


def _judge(code: float, count: int, others: Floats) -> Literal["code", "value", "unclear"]:
    if not others.size:
        return "code"
    low, high = others.min(), others.max()
    edge = np.clip(code, low, high)
    distance, width = abs(code - edge), high - low
    if distance > max(3 * width, abs(edge) / 2) or (code <= -99 and low >= 0):
        return "code"
    if distance > width / 4:
        return "unclear"
    # One 999 among values near it is no surprise; one exact -999 among long decimals is.
    surprising = _chance(count - (code > 0), _expected_count(code, others)) < _TOO_UNLIKELY
    return "unclear" if surprising else "value"


def _expected_count(code: float, others: Floats) -> float:
    """Generously, how often a column of this precision would hit the code by chance."""
    distinct, counts = np.unique(others, return_counts=True)
    nearest = np.argsort(np.abs(distinct - code))[:6]
    density = counts[nearest].sum() / np.ptp(np.append(distinct[nearest], code))
    unit = 10.0 ** -len(f"{code:f}".rstrip("0").partition(".")[2])
    as_round = others.astype(np.float32) == (np.round(others / unit) * unit).astype(np.float32)
    # A lone round value among long decimals is itself chance.
    return float(2 * density * unit * max(as_round.sum() - 1, 0) / len(others))


def _chance(count: int, expected: float) -> float:
    """Chernoff's bound on the chance that a Poisson count is this high."""
    if count <= expected:
        return 1.0
    return math.exp(count - expected + count * math.log(max(expected / count, 1e-300)))
