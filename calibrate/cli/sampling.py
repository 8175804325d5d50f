"""sample."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import calibrate
from calibrate.cli.options import PICTURES, Plot, Run, Strategy

if TYPE_CHECKING:
    from calibrate.fitting.posterior import OnSampling, SamplingProgress

_FIRST_MILESTONE = 50  # steps; a log gets a line each time that they double


def sample(
    run: Run,
    strategy: Strategy = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DRAWS.nc", help="Write the draws, as ArviZ reads them."),
    ] = None,
    plot: Plot = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Stop here if not converged; 5,000 by default.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="By default the study's.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use; all by default.")] = None,
) -> None:
    """Draw from the posterior of a likelihood fit."""
    from calibrate import report
    from calibrate.cli.printing import note, say, show_table
    from calibrate.files import check_output
    from calibrate.report.text.posterior import posterior_remarks, posterior_table

    check_output(plot, [], PICTURES)
    results = calibrate.Results.open(run)
    with _progress_display() as on_progress:
        posterior = calibrate.sample(
            results, strategy, output, steps=steps, seed=seed, jobs=jobs, on_progress=on_progress
        )
    show_table(posterior_table(posterior))
    say(*posterior_remarks(posterior, results.calibration(strategy)))
    note(f"Wrote {output}" if output else "To keep the draws, give -o DRAWS.nc.")
    if plot:
        report.save_figure(report.pair_figure(posterior), plot)
        note(f"Wrote {plot}")


@contextmanager
def _progress_display() -> Iterator["OnSampling"]:
    """On stderr: a bar in a terminal, and a line now and then in a log."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    columns = progress.BarColumn(20), progress.TextColumn("{task.description}")
    bar = progress.Progress(*columns, console=console, transient=True, refresh_per_second=4)
    task, logged = bar.add_task("", total=None), {0}

    def show(state: "SamplingProgress") -> None:
        text = f"sampling: step {state.done:,}"
        if not math.isnan(state.ess):
            text += f" of about {state.total:,}, R-hat {state.r_hat:.3f}, ESS {state.ess:,.0f}"
        if console.is_terminal:
            bar.update(task, completed=state.done, total=state.total, description=text)
            bar.start()
        elif (milestone := (state.done // _FIRST_MILESTONE).bit_length()) not in logged:
            logged.add(milestone)
            console.print(text, soft_wrap=True)

    try:
        yield show
    finally:
        if console.is_terminal:
            bar.stop()
