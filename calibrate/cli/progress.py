"""Progress on stderr: bars in a terminal, and a line now and then in a log."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

if TYPE_CHECKING:
    from calibrate.fitting.stages import OnProgress, Progress

_FIRST_MILESTONE = 100  # trials; a log gets a line each time that they double


@contextmanager
def progress_display() -> Iterator["OnProgress"]:
    console = Console(stderr=True, markup=False, highlight=False)
    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]:>11}"),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
    )
    tasks: dict[str, progress.TaskID] = {}
    logged: dict[str, tuple[str, int]] = {}

    def show(state: "Progress") -> None:
        status = state.activity + ("" if math.isnan(state.best) else f", best {state.best:.4g}")
        count = (
            f"{state.done}/{state.total}" if state.total > state.done else f"{state.done} trials"
        )
        if console.is_terminal:
            if state.label not in tasks:
                tasks[state.label] = bars.add_task(
                    state.label, total=None, status=status, count=count
                )
                bars.start()
            bars.update(
                tasks[state.label],
                completed=state.done,
                total=state.total or None,
                status=status,
                count=count,
            )
            return
        milestone = state.activity, (state.done // _FIRST_MILESTONE).bit_length()
        if state.activity != "waiting" and logged.get(state.label) != milestone:
            logged[state.label] = milestone
            console.print(f"{state.label}: {count}, {status}", soft_wrap=True)

    try:
        yield show
    finally:
        if tasks:
            bars.stop()
