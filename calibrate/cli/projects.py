"""init, check and list."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import calibrate
from calibrate.cli.options import StudyData
from calibrate.errors import InputError
from calibrate.report.cells import Row, Table


def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Write a commented, working project to start from."""
    study, *_ = files = calibrate.init(folder)
    print(f"Wrote {', '.join(map(str, files))}\nNext: calibrate tune {study}")


def check(
    subject: Annotated[
        str, Argument(metavar="STUDY_OR_MODEL", help="A path, or a name from `list`.")
    ],
    data: StudyData = None,
) -> None:
    """Try a model or a study without tuning it."""
    from calibrate.cli.printing import show_table

    findings = calibrate.check(subject, data, strict=False)
    show_table(Table(["", "test", "outcome", ""], [Row(each) for each in findings], left=4))
    if failed := [finding.test for finding in findings if finding.outcome == "failed"]:
        raise InputError(
            f"{subject} fails the test of {', '.join(dict.fromkeys(failed))}: see above."
        )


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
