"""Workbooks and Parquet files, which pandas reads."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from calibrate.data import layout
from calibrate.data.options import TableOptions
from calibrate.errors import InputError, suggestion

# pandas' engine for each kind of workbook.
WORKBOOKS = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd"}
PARQUET_SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path) -> pd.DataFrame:
    with _reading(path, "Parquet", "pyarrow"):
        return pd.read_parquet(path)


def sheet_lines(path: Path, options: TableOptions) -> list[str]:
    """A sheet as lines with tabs, so that its titles and footers are found as in a text file."""

    def text(cell: object) -> str:
        if isinstance(cell, float):
            return str(cell).replace(".", options.decimal or ".")
        return re.sub(r'[\s"]+', " ", str(cell))

    engine = WORKBOOKS[path.suffix.lower()]
    with _reading(path, "an Excel workbook", engine), pd.ExcelFile(path, engine=engine) as book:
        names = book.sheet_names
        if options.sheet and options.sheet not in names:
            raise InputError(
                f"{path} has no sheet {options.sheet!r}. {suggestion(options.sheet, names)}"
            )
        frames = book.parse(
            [options.sheet] if options.sheet else names, header=None, dtype=object, na_filter=False
        )
    sheets = {
        name: ["\t".join(map(text, row)) for row in frame.to_numpy()]
        for name, frame in frames.items()
    }
    tables = [name for name, lines in sheets.items() if _holds_table(lines)]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on several sheets: {', '.join(tables)}.",
            "Set sheet to the one to read.",
        )
    return [*sheets[(tables or list(sheets))[0]], ""]


def _holds_table(lines: list[str]) -> bool:
    """Whether two rows have a time and a value, as a sheet of notes has not."""
    return sum(sum(map(layout.is_datum, row)) > 1 for row in layout.sample(lines, "\t")) > 1


@contextmanager
def _reading(path: Path, kind: str, library: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            yield
    except ImportError:
        raise InputError(
            f"{path} is read with the library {library}. "
            f"Install it: python -m pip install --upgrade {library}"
        ) from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The engines share no class of error.
        raise InputError(
            f"{path} cannot be read as {kind} ({error!s:.200}). Save it again, without any "
            "password, or as CSV with a name that ends in .csv."
        ) from None
