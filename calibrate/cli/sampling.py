"""sample."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

import calibrate
from calibrate.cli.options import PICTURES, Plot, Run, Strategy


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
    from calibrate.cli.progress import display
    from calibrate.files import check_output
    from calibrate.report.text.posterior import posterior_remarks, posterior_table

    check_output(plot, [], PICTURES)
    results = calibrate.Results.open(run)
    with closing(display()) as shown:
        posterior = calibrate.sample(
            results, strategy, output, steps=steps, seed=seed, jobs=jobs, on_progress=shown.sampling
        )
    show_table(posterior_table(posterior))
    say(*posterior_remarks(posterior, results.calibration(strategy)))
    note(f"Wrote {output}" if output else "To keep the draws, give -o DRAWS.nc.")
    if plot:
        report.save_figure(report.pair_figure(posterior), plot)
        note(f"Wrote {plot}")
