"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from calibrate.errors import InputError

Export = Annotated[Path, Argument(metavar="FILE.json", help="A calibration from `export`.")]
Data = Annotated[Path, Option(metavar="FILE", help="The observed record.")]
StudyData = Annotated[
    Path | None, Option(metavar="FILE", help="Use this data file instead of the study's.")
]
Lead = Annotated[int | None, Option(metavar="N", help="The lead at which to compare.")]
Leads = Annotated[int | None, Option(metavar="N", help="Steps ahead; 60 for daily data.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write the report here.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]

Columns = Annotated[str | None, Option(metavar="A,B", help="Data: the columns to use.")]
Names = Annotated[
    str | None, Option(metavar="A,B,...", help="Data: the columns of a headerless file.")
]
Rename = Annotated[str | None, Option(metavar="NEW=OLD,...", help="Data: -OLD also negates.")]
Time = Annotated[str | None, Option(metavar="NAME", help="Data: the column that holds the time.")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="Data: such as %d/%m/%Y.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="Data: the decimal mark.")]
Missing = Annotated[
    str | None, Option(metavar="CODE,...", help='Data: missing values, or "" for none.')
]
Real = Annotated[str | None, Option(metavar="VALUE,...", help="Data: wild values that are real.")]


def data_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """The data options among a command's arguments, in the form that a study gives them."""
    from calibrate.data import ReadOptions

    given = {key: arguments[key] for key in ReadOptions.model_fields if arguments[key] is not None}
    for key in given.keys() & {"columns", "names", "rename", "missing", "real"}:
        given[key] = [item.strip() for item in given[key].split(",") if item.strip()]
    if "rename" in given:
        if not all("=" in pair for pair in given["rename"]):
            raise InputError("Write --rename as NEW=OLD pairs, such as RMM1=PC2,RMM2=-PC1.")
        given["rename"] = dict(pair.split("=", 1) for pair in given["rename"])
    return given
