"""tune, compare and export."""

import gc
import os
import signal
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import calibrate
from calibrate.cli.options import Guidance, Json, Lead, Report, Run, Strategy, StudyData


def tune(
    study: Annotated[str, Argument(metavar="STUDY", help="A .toml file, or a name from `list`.")],
    data: StudyData = None,
    guidance: Guidance = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder; runs/<study> by default.")
    ] = None,
    trials: Annotated[
        int | None,
        Option(metavar="N", help="The most for each strategy; by default until it converges."),
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use; all by default.")] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Use this seed instead of the study's.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Evaluate on this Dask cluster.")
    ] = None,
    report: Annotated[bool, Option(help="Write report.html.")] = True,
) -> None:
    """Tune a study's strategies and compare them.

    The same command again resumes an interrupted run.
    """
    from calibrate.cli.progress import display

    with ExitStack() as shown:

        def interrupt(*_: Any) -> None:
            shown.close()
            print(
                "Interrupted. Finished trials are saved: run the same command to resume.",
                file=sys.stderr,
                flush=True,
            )
            os._exit(130)  # every file is whole at every moment, so there is nothing to wait for

        shown.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        shown.callback(display().close)
        _import_for_good("calibrate.api.tuning", "calibrate.study.running")
        if report:
            _import_for_good("calibrate.report.page.writing")
        results = calibrate.tune(
            study,
            data,
            guidance=guidance,
            out=out,
            trials=trials,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            report=report,
            on_progress=display().strategy,
        )
    from calibrate.cli.printing import note, show_results
    from calibrate.words import listed

    show_results(results, full=False)
    files = ["best.json"]
    if results.cases:
        files.append("skill.csv")
    if report:
        files.append("report.html")
    where = f"{listed(files)} {'are' if len(files) > 1 else 'is'} in {results.folder}"
    note(f"{where}. `calibrate compare --full` prints every table." if results.cases else where)


def _import_for_good(*modules: str) -> None:
    """Import modules into the oldest generation, which spares the collector a walk through them."""
    gc.disable()
    try:
        for module in modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.unfreeze()
        gc.enable()


def compare(
    runs: Annotated[
        list[Path],
        Argument(metavar="RUN...", help="Run folders from `tune`, and any forecast files."),
    ],
    lead: Lead = None,
    full: Annotated[bool, Option("--full", help="Print every table, not one screen.")] = False,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Compare runs by their forecasts and their likelihoods."""
    from calibrate.cli.printing import note, show_results
    from calibrate.files import check_output

    check_output(report, runs, [".html"])
    show_results(calibrate.compare(*runs, lead=lead), full=full, as_json=as_json, report=report)
    if not (full or as_json):
        folders = ", ".join(str(each) for each in runs if each.is_dir())
        note(f"The files are in {folders}. For every table, add --full.")


def export(
    run: Run,
    strategy: Strategy = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE.json", help="Write here instead of printing."),
    ] = None,
) -> None:
    """Export one strategy's best parameters as JSON."""
    calibration = calibrate.export(run, strategy, output)
    if output is None:
        print(calibration.to_json(), end="")
