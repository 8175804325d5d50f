"""Events of the MJO as a user writes them, such as "amplitude > 1" and "phase in 2, 3"."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from calibrate.errors import InputError
from calibrate.mjo.index import COMPONENTS
from calibrate.verification.events.wording import Quantities, level_fields

_PHASES = re.compile(r"(?:in (?P<wanted>[1-8](?: ?, ?[1-8])*))?", re.IGNORECASE)
_LEAST_AMPLITUDE = 1.0  # of an MJO that has a phase


def quantities(columns: Sequence[str], plane: Sequence[str]) -> Quantities:
    """The amplitude and the phase in the `plane` of RMM1 and RMM2. One alone gets a refusal."""
    names = {column.strip().upper() for column in columns}
    if names.isdisjoint(COMPONENTS):
        return {}
    own = [each for each in ("amplitude", "phase") if plane or each.upper() not in names]
    return {each: partial(_fields, each, tuple(plane)) for each in own}


def _fields(quantity: str, plane: tuple[str, ...], condition: str) -> dict[str, Any]:
    if not plane:
        raise InputError(f"the {quantity} needs forecasts of both RMM1 and RMM2. Name a column.")
    fields = _phase_fields(condition) if quantity == "phase" else level_fields(condition)
    return fields | {"columns": plane, "quantity": quantity}


def _phase_fields(condition: str) -> dict[str, Any]:
    if not (found := _PHASES.fullmatch(condition)):
        raise InputError('write "phase" alone, or with some of 1 to 8, as in "phase in 2, 3".')
    phases = sorted({int(each) for each in re.findall(r"\d", found["wanted"] or "")})
    return {"levels": (_LEAST_AMPLITUDE,), "wanted": tuple(phase - 1 for phase in phases)}
