"""Tuning a study, and comparing runs."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from calibrate.api.results import Results, with_words
from calibrate.api.rivals import is_rival, with_rivals
from calibrate.errors import InputError
from calibrate.fitting.stages import OnProgress
from calibrate.parallel import lean, start_workers
from calibrate.study import load_study, make_plans
from calibrate.study.data import outside_index
from calibrate.study.folder import REPORT, RunFolder
from calibrate.study.results import Tuned
from calibrate.verification import BASELINES, Cases, common
from calibrate.verification.baselines import GUIDED, PLAIN, REFERENCE
from calibrate.waiting import waiting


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
    """Find the best parameters for each strategy of a study, and verify their forecasts.

    A strategy is a model with the score by which it is tuned. Everything is written to a run folder
    as it goes, so calling again resumes a run that was interrupted.

    Parameters
    ----------
    study : str, Path or dict
        A study file, the name of a bundled study, or the tables of a study as a dict. In a dict, a
        model or a score may be the object itself.
    data : path, DataFrame or Dataset, optional
        The record to use in place of the study's data file.
    guidance : path, DataFrame or Dataset, optional
        Another model's forecasts, to use in place of the study's guidance.
    out : str or Path, optional
        The run folder. By default it is runs/NAME, after the name of the study.
    trials : int, optional
        The most sets of parameters to try for each strategy. Unless the study sets a limit, the
        search goes on by default until it has converged.
    seed : int, optional
        The seed of the random numbers, in place of the study's.
    jobs : int, optional
        How many cores to use. It changes only the speed.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the trials.
    report : bool, optional
        Whether to write report.html into the run folder, as is done by default.
    on_progress : callable, optional
        A function that is called as the work goes on. Its argument has a strategy's `label`, its
        `activity`, the trials `done`, their `total` and the `best` score so far.

    Returns
    -------
    Results
        The tuned parameters and, if the study has a validation period, the skill of the forecasts.

    Examples
    --------
    >>> strategy = {"model": "linear2d", "score": "log_score", "leads": [1, 5]}
    >>> periods = {
    ...     "training": ["2000-01-01", "2003-12-31"],
    ...     "validation": ["2005-01-01", "2006-12-31"],
    ... }
    >>> study = {"data": periods, "strategies": {"simple": strategy}}
    >>> mine = calibrate.tune(study, "data.csv", out="runs/mine", report=False)
    >>> list(mine.calibration().parameters)
    ['d_u', 'a', 'sigma_u']
    """
    from calibrate.study.running import run_study

    loaded = load_study(study, trials=trials, seed=seed)
    folder = RunFolder(Path("runs", loaded.name) if out is None else Path(out))
    with lean():
        plans = make_plans(loaded, data, guidance, inherited=folder.inherited)
    outside = outside_index(loaded)
    with closing(start_workers(jobs, scheduler)) as workers, folder.claimed():
        found = run_study(loaded, plans, folder, workers, outside=outside, on_progress=on_progress)
        results = with_words(found)
        if report:
            from calibrate.report import write_report

            write_report(results, folder.path / REPORT, jobs)
        else:
            (folder.path / REPORT).unlink(missing_ok=True)  # it would tell of earlier results
    return results


@waiting("comparing the runs")
@lean()
def compare(*runs: str | Path | Results, lead: int | None = None) -> Results:
    """Set the forecasts of several runs and verifications side by side, on their common starts.

    The baselines are those of the first run that has any. If the runs' delays differ, they are
    those of the first with the least delay, which are the hardest to beat. A run with other
    predictors also brings its own regression, as RUN/regression. Cross-validations are compared if
    all runs have the same folds.

    Parameters
    ----------
    *runs : Results or path
        What `tune` or `verify` returned, or run folders. Any other path is that of someone else's
        forecasts, which are verified against the record of the first run.
    lead : int, optional
        The lead at which scores are compared. By default it is that of the first run.

    Returns
    -------
    Results
        All the forecasts together. A name that several runs use becomes RUN/NAME.

    Examples
    --------
    >>> later = calibrate.predict(calibration, "data.csv", first="2007-01-01", last="2007-12-31")
    >>> verified = calibrate.verify({"mine": later}, "data.csv")
    >>> both = calibrate.compare("runs/demo", verified, lead=10)
    >>> both.comparison.starts
    365
    """
    if not runs or not all(isinstance(run, str | Path | Results) for run in runs):
        raise InputError("Give one or more run folders or Results, each as an argument of its own.")
    rivals = list(filter(is_rival, runs))
    if 0 < len(rivals) < len(runs):
        return with_rivals(compare(*(run for run in runs if run not in rivals), lead=lead), rivals)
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
        if (guided := _first_guided(verified or folded)) and guided is not base:
            notes.append(f"The guidance and the blend are those of {guided.title}.")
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
    cases += [each for each in cases_of(base.run) if each.name in PLAIN]
    if guided := _first_guided(parts):
        cases += [each for each in cases_of(guided.run) if each.name in GUIDED]
    return tuple(common(cases)) if parts else ()


def _first_guided(parts: list[_Part]) -> _Part | None:
    return next((part for part in parts if part.run.record.guidance), None)
