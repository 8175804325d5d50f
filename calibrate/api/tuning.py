"""Tuning a study, comparing runs and exporting a strategy."""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrate.data import Record
from calibrate.errors import InputError
from calibrate.files import check_output
from calibrate.forecast import Calibration
from calibrate.inference import OnProgress
from calibrate.parallel import start_workers
from calibrate.study import load_study, make_plans
from calibrate.study.data import outside_index
from calibrate.study.folder import BEST, REPORT, RunFolder
from calibrate.study.results import Results, Tuned
from calibrate.study.results_file import best_calibration
from calibrate.verification import BASELINES, common


def tune(
    study: str | Path | Mapping[str, Any],
    data: Any = None,
    *,
    guidance: Any = None,
    out: str | Path | None = None,
    trials: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    on_progress: OnProgress = lambda _: None,
) -> Results:
    """Search, confirm and validate each strategy, and fill the run folder. Calling again resumes.

    `study` is a path, a bundled name, or a study's tables as a mapping, in which a model or score
    may be the object itself. `data` takes the place of the study's data file, and `guidance`
    that of its guidance.
    """
    from calibrate.study.running import run_study

    loaded = load_study(study, trials=trials, seed=seed)
    plans, outside = make_plans(loaded, data, guidance), outside_index(loaded)
    folder = RunFolder(Path("runs", loaded.name) if out is None else Path(out))
    with closing(start_workers(jobs, scheduler)) as workers, folder.claimed():
        results = run_study(
            loaded, plans, folder, workers, outside=outside, on_progress=on_progress
        )
        if report:
            from calibrate.report import write_report

            write_report(results, folder.path / REPORT)
        else:
            (folder.path / REPORT).unlink(missing_ok=True)  # it would tell of earlier results
    return results


def compare(*runs: str | Path | Results, lead: int | None = None) -> Results:
    """The strategies of runs and the forecasts of verifications together.

    The baselines are those of the first that has any. If their delays differ, it is the first with
    the least, whose baselines are hardest to beat.
    """
    if not runs or not all(isinstance(run, str | Path | Results) for run in runs):
        raise InputError("Give one or more run folders or Results, each as an argument of its own.")
    opened = [run if isinstance(run, Results) else Results.open(run) for run in runs]
    first = next((run for run in opened if run.cases), opened[0])
    if lead is not None and not (first.cases or first.folds):
        raise InputError("No run has a validation period to compare at a lead. Leave out the lead.")
    lead = first.lead if lead is None else lead
    if len(opened) == 1:
        return replace(first, lead=lead)

    titles = [run.folder.resolve().name if run.folder else run.name for run in opened]
    if len(set(titles)) < len(titles):
        titles = [f"{title} {number}" for number, title in enumerate(titles, start=1)]
    contenders = [
        {*run.strategies, *(each.name for each in run.cases)} - set(BASELINES) for run in opened
    ]
    uses = Counter(name for names in contenders for name in names)
    strategies: dict[str, Tuned] = {}
    records: dict[str, Record] = {}
    cases, notes = [], []
    for title, run, own in zip(titles, opened, contenders, strict=True):
        names = {name: f"{title}/{name}" if uses[name] > 1 else name for name in own}
        strategies |= {names[name]: tuned for name, tuned in run.strategies.items()}
        records |= {names[name]: run.record_of(name) for name in run.strategies}
        cases += [replace(each, name=names[each.name]) for each in run.cases if each.name in names]
    if verified := {title: run for title, run in zip(titles, opened, strict=True) if run.cases}:
        promptest = min(verified, key=lambda title: verified[title].cases[0].delay)
        cases = common(cases + [e for e in verified[promptest].cases if e.name in BASELINES])
        notes.append(f"The baselines are those of {promptest}.")
    return Results(
        ", ".join(titles),
        first.record,
        strategies,
        tuple(cases),
        lead,
        first.strong,
        tuple(notes),
        first.outside,
        records=records,
    )


def export(
    run: str | Path | Results, strategy: str | None = None, path: str | Path | None = None
) -> Calibration:
    """One strategy's calibration, also written as JSON if a path is given."""
    calibration = (
        run.calibration(strategy) if isinstance(run, Results) else best_calibration(run, strategy)
    )
    if path is not None:
        inputs = [] if isinstance(run, Results) else [Path(run, BEST)]
        inputs += [Path(calibration.model_file.path)] if calibration.model_file else []
        check_output(Path(path), inputs, [".json"])
        calibration.save(path)
    return calibration
