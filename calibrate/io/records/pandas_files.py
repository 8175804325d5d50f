"""Workbooks and Parquet files, each of which a library reads."""

import heapq
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

from calibrate import limits
from calibrate.errors import InputError, suggestion
from calibrate.io.records import layout
from calibrate.record.names import clean_name
from calibrate.record.options import TableOptions

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
PARQUET_SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path) -> pd.DataFrame:
    with _reading(path, "Parquet", "pyarrow"):
        return pd.read_parquet(path)


def sheet_lines(path: Path, options: TableOptions) -> list[str]:
    """A sheet as lines with tabs, so that its titles and footers are found as in a text file."""
    if path.suffix.lower() == ".xls":
        with _reading(path, "an Excel workbook", "xlrd"), pd.ExcelFile(path, "xlrd") as old:
            names = _sheet_names(old.sheet_names, options, path)
            frames = old.parse(names, header=None, dtype=object, na_filter=False)
            sheets = {name: _lines(frames[name].to_numpy(), options, path) for name in names}
    else:
        # pandas would fill the whole rectangle up to a stray cell.
        import openpyxl  # type: ignore[import-untyped]

        with (
            _reading(path, "an Excel workbook", "openpyxl"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheets = {}
            for name in _sheet_names([each.title for each in book.worksheets], options, path):
                book[name].reset_dimensions()
                sheets[name] = _lines(book[name].values, options, path)
    tables = [name for name, lines in sheets.items() if _holds_table(lines)]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on several sheets: {', '.join(map(clean_name, tables))}.",
            "Set sheet to the one to read.",
        )
    return [*sheets[(tables or list(sheets))[0]], ""]


def _sheet_names(names: list[str], options: TableOptions, path: Path) -> list[str]:
    if options.sheet and options.sheet not in names:
        raise InputError(
            f"{path} has no sheet {options.sheet!r}. {suggestion(options.sheet, names)}"
        )
    return [options.sheet] if options.sheet else names


def _lines(rows: Iterable[Sequence[object]], options: TableOptions, path: Path) -> list[str]:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return str(cell).removesuffix(".0").replace(".", options.decimal or ".")
        if cell is None or layout.SHEET_ERROR.fullmatch(str(cell)):
            return ""
        return re.sub(r'[\s"]+', " ", str(cell))

    lines: list[str] = []
    cells = 0
    for row in rows:
        if (cells := cells + len(row)) > limits.SHEET_CELLS:
            raise InputError(
                f"{path} has over {limits.SHEET_CELLS:,} cells by row {len(lines) + 1}, which "
                f"reaches to column {len(row):,}. Clear what lies outside the table."
            )
        lines.append("\t".join(map(text, row)).rstrip("\t") if len(row) else "")
    # Rows are filled up to the table's width, which one stray cell does not set.
    width = min(heapq.nlargest(2, (line.count("\t") for line in lines if line)), default=0)
    return [line and line + "\t" * (width - line.count("\t")) for line in lines]


def _holds_table(lines: list[str]) -> bool:
    """Whether two rows have a time and a value, as a sheet of notes has not."""
    rows = layout.sample(list(filter(None, lines)), "\t")
    return sum(sum(map(layout.is_datum, row)) > 1 for row in rows) > 1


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
