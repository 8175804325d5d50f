"""Writing files so that a crash, a full disk or a slip of the hand loses nothing."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from calibrate.errors import InputError

_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.draft{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def strict_json(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def csv_text(table: pd.DataFrame, *, header: bool = True) -> str:
    """A table as CSV, in which no name or text cell can act as a spreadsheet formula."""
    cells = table.copy()
    for name in cells:
        if pd.api.types.is_bool_dtype(cells[name]):
            cells[name] = cells[name].map({True: "true", False: "false"})
        elif not pd.api.types.is_numeric_dtype(cells[name]):
            cells[name] = cells[name].map(_as_text)
    cells = cells.rename(columns=_as_text)
    return cells.to_csv(index=False, header=header, float_format="%.10g", lineterminator="\n")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_MARKS) else cell


def check_output(output: Path | None, inputs: Iterable[Path], suffixes: Sequence[str]) -> None:
    """Refuse, before any work, a name that is of the wrong kind or would destroy an input."""
    if output is None:
        return
    if any(folder.is_file() for folder in output.parents):
        raise InputError(f"{output} lies under a file, not a folder. Choose another output name.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    if output.exists() and any(each.exists() and output.samefile(each) for each in inputs):
        raise InputError(f"{output} is an input of this command. Choose another output name.")
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: end the name with {' or '.join(suffixes)}.")
