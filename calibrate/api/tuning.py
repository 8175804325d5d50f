"""Tuning a study, comparing runs and exporting a strategy."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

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
from calibrate.verification import BASELINES, Cases, common
from calibrate.verification.baselines import REFERENCE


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
    with threadpool_limits(1):  # on such small matrices, BLAS threads only spin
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
    the least, whose baselines are hardest to beat. A run with other predictors also brings its own
    regression, as RUN/regression. Cross-validations are compared if all runs have the same folds.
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
    names = [
        {name: f"{title}/{name}" if uses[name] > 1 else name for name in own}
        for title, own in zip(titles, contenders, strict=True)
    ]
    parts = [_Part(*each) for each in zip(titles, opened, names, strict=True)]
    verified = [part for part in parts if part.run.cases]
    folded = parts if len({_fold_periods(run) for run in opened}) == 1 and first.folds else []
    notes, cases, fold_cases = [], tuple[Cases, ...](), tuple[Cases, ...]()
    if verified or folded:
        base = min(verified or folded, key=lambda part: part.delay)
        notes.append(f"The baselines are those of {base.title}.")
        cases = _side_by_side(verified, base, attrgetter("cases"))
        fold_cases = _side_by_side(folded, base, attrgetter("fold_cases"))
    return Results(
        ", ".join(titles),
        first.record,
        {new: tuned for part in parts for new, tuned in part.renamed(part.run.strategies)},
        cases,
        lead,
        first.strong,
        tuple(notes),
        first.outside,
        folds=tuple(
            {new: tuned for part in folded for new, tuned in part.renamed(part.run.folds[k])}
            for k in range(len(first.folds) if folded else 0)
        ),
        fold_cases=fold_cases,
        records={p.names[name]: p.run.record_of(name) for p in parts for name in p.run.strategies},
    )


class _Part(NamedTuple):
    """A run in a comparison, with the `names` that its forecasts go by there."""

    title: str
    run: Results
    names: dict[str, str]

    @property
    def delay(self) -> int:
        return (self.run.cases or self.run.fold_cases)[0].delay

    @property
    def predictors(self) -> str | None:
        """A hash of all that its baselines could use, if that is more than the targets."""
        record = self.run.record
        return (
            record.digest(record.span) if record.inputs or self.run.targets is not record else None
        )

    def renamed(self, strategies: dict[str, Tuned]) -> list[tuple[str, Tuned]]:
        return [(self.names[name], tuned) for name, tuned in strategies.items()]


def _fold_periods(run: Results) -> tuple[Any, ...]:
    fits = (next(iter(fold.values())).calibration for fold in run.folds)
    return tuple((fit.targets, fit.data.validation) for fit in fits)


def _side_by_side(
    parts: list[_Part], base: _Part, cases_of: Callable[[Results], tuple[Cases, ...]]
) -> tuple[Cases, ...]:
    """Each run's own forecasts, then the baselines of one.

    A regression with other predictors than that one's is kept too, to show what they add.
    """
    cases = []
    for part in parts:
        own = {REFERENCE: f"{part.title}/{REFERENCE}"} if part.predictors != base.predictors else {}
        names = part.names | own
        cases += [replace(e, name=names[e.name]) for e in cases_of(part.run) if e.name in names]
    plain = [each for each in cases_of(base.run) if each.name in BASELINES]
    return tuple(common(cases + plain)) if parts else ()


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
