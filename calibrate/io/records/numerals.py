"""Numbers as people and spreadsheets write them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from calibrate.arrays import Floats

_BLANK = re.compile(r"|na|n/a|#n/a|#nv|<na>|-?nan|null|none|missing|[-.?]|--+|\*+", re.IGNORECASE)
_SPELLINGS = {
    mark: re.compile(
        rf"[-+\N{{MINUS SIGN}}]?(?=[{mark}]?\d)"
        rf"(?:[1-9]\d{{0,2}}(?:[{groups}'\N{{RIGHT SINGLE QUOTATION MARK}}\s]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eEdD][-+\N{{MINUS SIGN}}]?\d+)?"
    )
    for mark, groups in (".,", ",.")
}
_PLAIN = str.maketrans("\N{MINUS SIGN}dD", "-ee")


def is_blank(text: str) -> bool:
    """Whether a cell is empty or says in words that its value is missing."""
    return bool(_BLANK.fullmatch(text))


def decimal_marks(text: str) -> list[str]:
    """The decimal marks under which a cell is a number: both for 12 and for 1,234."""
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]


def proven_marks(texts: Iterable[str]) -> Counter[str]:
    """How many cells can be read under one decimal mark only."""
    return Counter(marks[0] for marks in map(decimal_marks, texts) if len(marks) == 1)


def to_numbers(texts: Sequence[str], mark: str = ".") -> Floats:
    """Each cell's value: NaN if it is blank, and infinite if it is no finite number."""
    if mark == "." and "_" not in "".join(texts):
        with suppress(ValueError):
            return np.array(list(map(float, texts)))
    return np.array([_to_number(text, mark) for text in texts])


def _to_number(text: str, mark: str) -> float:
    if not _SPELLINGS[mark].fullmatch(text):
        return math.nan if is_blank(text) else math.inf
    return float(re.sub(rf"[^-+\deE{mark}]", "", text.translate(_PLAIN)).replace(",", "."))
