"""Results as text. Tables go to stdout and notes to stderr; users' names are never markup."""

from pathlib import Path
from typing import TYPE_CHECKING

import rich.table
from rich import box
from rich.console import Console

import calibrate.report
from calibrate.files import strict_json
from calibrate.report.text.cells import Table
from calibrate.waiting import waiting

if TYPE_CHECKING:
    from calibrate.api.results import Results


def say(*lines: str, stderr: bool = False) -> None:
    for line in lines:
        _console(stderr=stderr).print(line, soft_wrap=True)


def note(*lines: str) -> None:
    say(*lines, stderr=True)


def show_table(table: Table) -> None:
    """Print a table and its note, unless it has no rows. A star marks look-ahead."""
    if not (table := table.shown_in("terminal")).rows:
        return
    grid = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    grid.collapse_padding, starred = True, None
    for index, heading in enumerate(map(str, table.headings)):
        grid.add_column(heading, justify="left" if index < table.left else "right", overflow="fold")
    for (first, *cells), forecast, lookahead in table.rows:
        if forecast and forecast == starred and not lookahead:
            first = "  in real time"
        starred = forecast if lookahead else None
        cells = [f"{first}*" if starred else first, *cells]
        grid.add_row(*(cell.replace("\N{MINUS SIGN}", "-") for cell in cells))
    _console().print(grid)
    say(*table.note.splitlines())
    if any(row.forecast and row.lookahead for row in table.rows):
        say("* Look-ahead: later data was used, so this is no forecast.")
    say("")


def show_results(
    results: "Results", *, full: bool = True, as_json: bool = False, report: Path | None = None
) -> None:
    """Print the results, in `full` or on one screen, and write the page if a `report` is named."""
    from calibrate.parallel import Workers
    from calibrate.report.text.terminal import every_table, one_screen

    if results.cases and results.folds:
        with waiting("comparing the forecasts"):
            results.work_out(Workers(), "comparison", "fold_comparison")
    if as_json:
        print(strict_json(results.to_dict()), end="")
    else:
        for block in every_table(results) if full else one_screen(results):
            if isinstance(block, Table):
                show_table(block)
            elif block:
                say(*block, "")
    if report:
        calibrate.report.write_report(results, report)
        note(f"Wrote {report}")


def _console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # a file or a pipe has no edge to fold at
    return console
