"""The names of columns and series: cleaning them, and finding one among others."""

import re
import unicodedata
from collections.abc import Sequence

from calibrate.errors import InputError, suggestion

# What steers a terminal, reorders a line of text, or may not stand in XML.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A CSV keeps a spreadsheet from running a name as a formula by putting an apostrophe before it.
_FORMULA_GUARD = re.compile(r"^'(?=[-+=@])")


class NoSuchColumnError(InputError):
    name: str


def clean_name(name: object) -> str:
    """A name as one line that is safe to show, with any control character spelled out."""
    line = re.sub(r"[\t\r\n]+", " ", unicodedata.normalize("NFC", str(name))).strip()
    line = _FORMULA_GUARD.sub("", line)
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def find_column(name: str, names: Sequence[str], source: str) -> int:
    """Where a name stands: as spelled or, failing that, in any letter case."""
    wanted = clean_name(name)
    found = [column for column, other in enumerate(names) if other == wanted] or [
        column for column, other in enumerate(names) if other.casefold() == wanted.casefold()
    ]
    if not found:
        known = filter(None, names)
        error = NoSuchColumnError(f"{source} has no column {name!r}. {suggestion(name, known)}")
        error.name = name
        raise error
    if len(found) > 1:
        raise InputError(
            f"{source} has {len(found)} columns named {name!r}.",
            "Name them apart, in the file or by listing every column in names.",
        )
    return found[0]
