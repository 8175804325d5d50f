"""The RMM text files of the S2S project, a file for each start.

A header `ORIGIN prod rf START MODEL_DATE MEMBERS DAYS` comes before rows of
`hours kind number RMM1 RMM2 amplitude phase`. Kinds cf and pf are the members. Kind em is passed
over: it is a mean, and in ECMWF's files not quite that of the members.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError, with_cure
from calibrate.io.forecasts.grid import Grid, check_size
from calibrate.io.records.dates import parse_dates
from calibrate.io.records.textfile import read_lines
from calibrate.mjo.index import COMPONENTS
from calibrate.record import Clock

_HEADER = re.compile(
    rb"\s*(\w+)\s+\w+\s+[a-z]{2}\s+(\d{8})\d\d(?:\s+\d{8})?\s+(\d{1,6})\s+(\d{1,6})[ \t]*[\r\n]",
    re.IGNORECASE,
)
_ROW = np.dtype([("hours", "i4"), ("kind", "U3"), ("number", "i4"), ("values", "f8", 4)])
_CURE = "Download the file again."


class Header(NamedTuple):
    path: Path
    origin: str
    start: str
    members: int
    days: int


def read_header(path: Path) -> Header | None:
    """What an S2S file says of itself, or None for any other file."""
    with path.open("rb") as file:  # It may be any file that lay in the folder.
        match = _HEADER.match(file.read(200).removeprefix(BOM_UTF8))
    if match:
        origin, start, members, days = map(bytes.decode, match.groups())
        return Header(path, origin.lower(), start, int(members), int(days))
    if path.name.startswith("z_s2s") and path.suffix == ".txt":
        _lines(path)  # Another encoding is the likelier cause, and has its own message.
        raise InputError(f"{path}, line 1: this is not the header of an S2S file. {_CURE}")
    return None


def s2s_grid(headers: Sequence[Header], source: str) -> Grid:
    """One centre's files as one forecast."""
    headers = sorted(headers, key=lambda header: header.start)
    for header in headers:
        if not (header.members and 0 < header.days <= limits.LEAD):
            raise InputError(
                f"{header.path}, line 1: {header.members} members for {header.days} days "
                f"cannot be right. {_CURE}"
            )

    def place(start: int, lead: int = 0) -> str:
        return f"{headers[start].path}, line 1"

    with with_cure(_CURE):
        dates = parse_dates([header.start for header in headers], place)
    for earlier, later in pairwise(headers):
        if earlier.start == later.start:
            raise InputError(
                f"{earlier.path} and {later.path} have the same start. "
                "Keep one, or verify each model version from a folder of its own."
            )
    days, members = max(each.days for each in headers), max(each.members for each in headers)
    check_size((len(headers), days, members), source)
    values = np.full((len(COMPONENTS), len(headers), days, members), np.nan)
    for start, header in enumerate(headers):
        body = _read_body(header)
        values[:, start, : header.days, : body.shape[1]] = np.moveaxis(body, -1, 0)
    return Grid(
        source,
        Clock().ticks(*dates).astype("M8[D]").astype("M8[s]"),
        np.arange(1.0, days + 1),
        "days",
        dict.fromkeys(COMPONENTS, members),
        lambda name, rows: values[COMPONENTS.index(name), rows],
        place,
    )


def _lines(path: Path) -> list[str]:
    with with_cure("Save it as UTF-8, or download it again."):
        return read_lines(path)


def _read_body(header: Header) -> Floats:
    """Values (days, members, 2), with the control forecast first."""
    lines = _lines(header.path)
    body = [line for line in lines if line.strip()][1:]
    try:
        rows = _parse(body)
    except ValueError:
        line = next(filter(_is_flawed, body))
        raise InputError(
            f"{header.path}, line {lines.index(line) + 1}: {line[:60]!r} is not "
            f"'hours kind number RMM1 RMM2 amplitude phase'. {_CURE}"
        ) from None
    kinds = np.strings.lower(rows["kind"])
    wanted = ((kinds == "cf") | (kinds == "pf")) & (rows["hours"] != 0)
    rows, perturbed = rows[wanted], kinds[wanted] == "pf"
    member = np.unique(perturbed * 2**32 + rows["number"], return_inverse=True)[1]
    order = np.lexsort((member, rows["hours"]))
    present = min(int(member.max(initial=0)) + 1, header.members)  # A member may be wholly absent.
    day, slot = np.divmod(np.arange(len(rows)), present)
    if not (
        len(rows) == header.days * present
        and np.array_equal(rows["hours"][order], 24 * (day + 1))
        and np.array_equal(member[order], slot)
    ):
        raise InputError(
            f"{header.path} does not hold one row for each of its {header.members} members "
            f"on each of {header.days} days. {_CURE}"
        )
    return rows["values"][order, :2].reshape(header.days, -1, 2)


def _parse(lines: list[str]) -> np.ndarray:
    return np.loadtxt(lines, _ROW, comments=None, ndmin=1) if lines else np.empty(0, _ROW)


def _is_flawed(line: str) -> bool:
    try:
        _parse([line])
    except ValueError:
        return True
    return False
