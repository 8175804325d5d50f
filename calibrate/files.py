"""Writing files so that a crash, a full disk or a slip of the hand loses nothing."""

import errno
import json
import os
import re
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from calibrate.errors import InputError, naming
from calibrate.lazy import pd

_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_QUOTES = re.compile('[,"\r\n]')

# What `tune` keeps in a run folder. Its report is not among them, since it can be made again.
MANIFEST, CHECKPOINTS = "run.json", "stages"
RUN_FILES = (
    MANIFEST,
    "trials.journal",
    "results.nc",
    "results.npz",
    "best.json",
    "study-as-run.toml",
    "skill.csv",
    "events.csv",
    "cross_validation.csv",
    "cross_validation_skill.csv",
)

_DRAFTS = ".*.draft-" + "[0-9a-f]" * 8 + "*"
_DRAFT_SECONDS = 24 * 3600  # untouched for so long, a draft is abandoned whoever wrote it


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is whole.

    Each writer has a draft of its own, so of several at once, the last to finish wins. An
    `OSError` names `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(path.parent, older_than=_DRAFT_SECONDS)
    draft = path.with_name(f".{path.stem[:40]}.draft-{secrets.token_hex(8)}{path.suffix}")
    try:
        with naming(path):
            with _netcdf_errors(draft):
                yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            _move(draft, path)
    except OSError as error:
        if draft.name in str(error.filename):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _netcdf_errors(draft: Path) -> Iterator[None]:
    """The NetCDF library has two ways to report a full disk, and neither says so."""
    try:
        yield
    except PermissionError:  # It could not begin the file. A plain write raises the true cause.
        draft.write_bytes(b"\0")
        raise
    except RuntimeError as error:
        if not str(error).startswith("NetCDF"):
            raise
        raise OSError(errno.EIO, f"{error}. The disk may be full") from None


def _move(draft: Path, path: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has either file open."""
    for pause in 0.01, 0.1, 0.4, 1:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


def remove_drafts(folder: Path, older_than: float) -> None:
    """Remove the drafts that killed commands have left, if untouched for so many seconds."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > older_than:
                draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def strict_json(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def csv_text(table: "pd.DataFrame", *, header: bool = True) -> str:
    """A table as CSV, in which no name or text cell can act as a spreadsheet formula.

    Each number has the fewest digits that read back exactly, at the precision of its column.
    """
    columns = [_cells(column) for _, column in table.items()]
    lines = [",".join(map(_as_text, table.columns))] if header else []
    lines += map(",".join, zip(*columns, strict=True))
    return "".join(f"{line}\n" if line else '""\n' for line in lines)


def _cells(column: "pd.Series") -> list[str]:
    if column.dtype == "float64" and len(column):
        # As JSON, floats are printed ten times as fast as by Python.
        listed = to_json(column.tolist())[1:-1].decode() + ","
        cells = listed.replace(".0,", ",").replace("Infinity", "inf").split(",")[:-1]
    elif column.dtype == "float32":
        cells = [str(value).removesuffix(".0") for value in column.to_numpy()]
    elif column.dtype.kind == "b":
        cells = [str(value).lower() for value in column.tolist()]
    elif column.dtype.kind == "O":
        cells = list(map(_as_text, column.tolist()))
    else:
        cells = column.astype(str).tolist()
    for row in column.isna().to_numpy().nonzero()[0].tolist():
        cells[row] = ""
    return cells


def _as_text(cell: Any) -> str:
    if not isinstance(cell, str):
        return str(cell)
    if cell.startswith(_FORMULA_MARKS):
        cell = f"'{cell}"
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def check_output(
    output: Path | None, inputs: Iterable[Path], suffixes: Sequence[str], *, record: str = ""
) -> None:
    """Refuse, before any work, a name that is of the wrong kind or would destroy an input or a run.

    `record` is the name of the data file that an export was tuned on. An export does not know that
    file's folder, so an existing file of that name is protected wherever it lies.
    """
    if output is None:
        return
    if any(folder.is_file() for folder in output.parents):
        raise InputError(f"{output} lies under a file, not a folder. Choose another output name.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    target = Path(os.path.realpath(output))
    if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
        raise InputError(f"{output} is an input of this command. Choose another output name.")
    if target.exists() and record.casefold() in (output.name.casefold(), target.name.casefold()):
        raise InputError(
            f"{output} has the name of the record that this export was tuned on, and would be "
            "overwritten. Choose another output name."
        )
    if run := _run_that_keeps(target):
        raise InputError(f"{output} belongs to the run in {run}. Choose another output name.")
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: end the name with {' or '.join(suffixes)}.")


def _run_that_keeps(path: Path) -> Path | None:
    """The run folder in which `tune` writes, or may later write, a file of this name."""
    if path.parent.name.casefold() == CHECKPOINTS and _is_run(path.parent.parent):
        return path.parent.parent
    return path.parent if path.name.casefold() in RUN_FILES and _is_run(path.parent) else None


def _is_run(folder: Path) -> bool:
    """The manifest's name is not enough, since a user may call an export run.json."""
    with suppress(OSError, ValueError, TypeError):
        return "fingerprints" in json.loads((folder / MANIFEST).read_bytes())
    return False
