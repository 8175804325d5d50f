"""init, check and list."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import calibrate
from calibrate.cli.options import Guidance, StudyData, with_data_flags
from calibrate.errors import InputError
from calibrate.report.text.cells import Heading, Row, Table

if TYPE_CHECKING:
    from calibrate.record import Record

_COLUMNS_ACROSS = 4  # more would fold their numbers in a terminal


def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Write a commented, working project to start from."""
    study, *_ = files = calibrate.init(folder)
    print(f"Wrote {', '.join(map(str, files))}\nNext: calibrate tune {study}")


@with_data_flags
def check(
    subject: Annotated[
        str, Argument(metavar="FILE", help="A study, model or data file, or a name from `list`.")
    ],
    data: StudyData = None,
    guidance: Guidance = None,
    **options: Any,
) -> None:
    """Try a model or a study without tuning it, or show how a data file is read."""
    from calibrate.api.projects import subject_record
    from calibrate.cli.printing import show_table

    if (record := subject_record(subject, data, options)) is not None:
        _show_record(record)
        return
    findings = calibrate.check(subject, data, guidance=guidance, strict=False)
    show_table(Table(["", "test", "outcome", ""], [Row(each) for each in findings], left=4))
    if failed := [finding.test for finding in findings if finding.outcome == "failed"]:
        raise InputError(
            f"{subject} fails the test of {', '.join(dict.fromkeys(failed))}: see above."
        )


def _show_record(record: "Record") -> None:
    from calibrate.cli.printing import note, say, show_table
    from calibrate.record.overview import cautions, end_rows, facts

    say(*(f"{topic:9}{text}" for topic, text in facts(record)), "")
    rows = end_rows(record).map(lambda value: f"{value:.7g}".replace("nan", "missing"))
    for first in range(0, len(record.columns), _COLUMNS_ACROSS):
        part = rows.iloc[:, first : first + _COLUMNS_ACROSS]
        headings = [Heading(name, name) for name in ("first and last rows", *part)]
        show_table(Table(headings, list(map(Row, part.itertuples()))))
    note(*cautions(record))


def catalogue() -> None:
    """List the bundled models, scores and studies."""
    from calibrate.cli.printing import show_table

    for kind, entries in calibrate.catalogue().items():
        show_table(Table([kind, ""], [Row(each) for each in entries.items()], left=2))


def version(
    show: Annotated[bool, Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if show:
        print(f"calibrate {calibrate.__version__}")
        raise Exit
