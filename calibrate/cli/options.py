"""Arguments that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from calibrate.errors import InputError

Run = Annotated[Path, Argument(metavar="RUN", help="A run folder from `tune`.")]
Strategy = Annotated[str | None, Option(metavar="NAME", help="Needed if the run has several.")]
Export = Annotated[Path, Argument(metavar="FILE.json", help="A calibration from `export`.")]
Data = Annotated[Path, Option(metavar="FILE", help="The observed record.")]
StudyData = Annotated[
    Path | None, Option(metavar="FILE", help="Use this data file instead of the study's.")
]
Guidance = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="Another model's runs. Repeat it for each file of one forecast."),
]
Events = Annotated[
    list[str] | None,
    Option(
        "--event", metavar="'NAME: RULE'", help="An event, as 'warm: X > 1'. It may be repeated."
    ),
]
Lead = Annotated[int | None, Option(metavar="N", help="The lead at which to compare.")]
Leads = Annotated[int | None, Option(metavar="N", help="Steps ahead; 60 for daily data.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write the report here.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg or .pdf file.")]
PICTURES = [".png", ".svg", ".pdf"]

# Each key of ReadOptions, with its flag's placeholder and help. A comma there means a list,
# and no placeholder a switch.
_DATA_FLAGS = {
    "columns": ("A,B", "the columns to use."),
    "names": ("A,B,...", "the columns of a headerless file."),
    "header": ("LINE", "the number of the line that names the columns."),
    "sheet": ("NAME", "the sheet of a workbook."),
    "select": ("NAME=LABEL,...", "some rows of a table, or one level of a NetCDF variable."),
    "rename": ("NEW=OLD,...", "-OLD also negates."),
    "time": ("NAME", "the column that holds the time; -NAME counts backwards."),
    "date_format": ("FORMAT", "such as %d/%m/%Y."),
    "weeks": ("iso|mmwr", "how weeks are numbered."),
    "timezone": ("ZONE", "the zone of local times, such as Europe/Madrid."),
    "decimal": ("MARK", "the decimal mark."),
    "missing": ("CODE,...", 'missing values, or NAME=CODE for one column, or "" for none.'),
    "valid_range": ("", "whether values outside a NetCDF file's valid range are missing."),
    "real": ("VALUE,...", "wild values that are real."),
    "steps": ("rows|uneven", "each row is a step: all of one length, or as long as its times say."),
    "series": ("NAME", "the column that tells replicates apart."),
    "origin": ("TIME", "when the model's initial state holds."),
    "inputs": ("A,B", "the columns for the model's inputs."),
    "sources": ("FILE,...", "where the study's further files are, in order."),
}


def with_data_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags for reading data. Those that are used reach it as `**options`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        flags = {key: arguments.pop(key) for key in _DATA_FLAGS}
        options = {key: _parsed(key, text) for key, text in flags.items() if text is not None}
        command(**arguments, **options)

    *parameters, _ = inspect.signature(command).parameters.values()
    for key, (metavar, text) in _DATA_FLAGS.items():
        flag: Any = Annotated[str | None, Option(metavar=metavar, help=f"Data: {text}")]
        if not metavar:
            flag = Annotated[bool | None, Option(help=f"Data: {text}", show_default=False)]
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(key, kind, default=None, annotation=flag))
    vars(run).update(__signature__=inspect.Signature(parameters))
    return run


def _parsed(key: str, text: str) -> Any:
    """A flag's value in the form that a study gives it."""
    if "," not in (form := _DATA_FLAGS[key][0]):
        return text
    items = [item.strip() for item in text.split(",") if item.strip()]
    if key == "missing" and any(re.match(r"\w.*=", item) for item in items):
        return _codes_by_column(items)
    if "=" not in form:
        return items
    if not all("=" in pair for pair in items):
        raise InputError(f"Write --{key} as {form.removesuffix(',...')} pairs with commas between.")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in items)}


def _codes_by_column(items: list[str]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for item in items:
        name, equals, code = item.partition("=")
        if not equals:
            raise InputError(f"In --missing, name the column of every code or none: NAME={item}.")
        codes.setdefault(name.strip(), []).append(code.strip())
    return codes
