"""A whole study, from its plans to saved results."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import optuna

from calibrate import limits
from calibrate.errors import InputError
from calibrate.fitting.fit import calibration_of, with_uncertainty
from calibrate.fitting.problem import Problem
from calibrate.fitting.search import Search
from calibrate.fitting.stages import OnProgress, Profile, Progress, Stage
from calibrate.mjo import CONVENTIONS
from calibrate.parallel import Workers, lean
from calibrate.record import Record
from calibrate.study import Plan, Settings, Study
from calibrate.study.fingerprint import fingerprint
from calibrate.study.folder import JOURNAL, RunFolder
from calibrate.study.recording import Recorder
from calibrate.study.results import Results, Tuned
from calibrate.study.results_file import save_results
from calibrate.study.storage import TrialStore
from calibrate.study.validation import baseline_cases, validate, validation_seconds
from calibrate.verification import Cases, centred, join
from calibrate.verification.centring import Centring

_USUAL_TRIALS = 40  # for each parameter
_WITH_INTERVALS = 1.5  # times the work of a search


class _Task(NamedTuple):
    """Work that may run in another process, and about how long it takes."""

    work: Callable[[Workers, OnProgress], Any]
    seconds: float


class _Finished(NamedTuple):
    tuned: Tuned
    cases: list[Cases]


@lean()
def run_study(
    study: Study,
    plans: list[Plan],
    folder: RunFolder,
    workers: Workers,
    *,
    outside: Record | None = None,
    on_progress: OnProgress = lambda _: None,
) -> Results:
    """Tune what the folder lacks, validate everything, and save. The caller holds the folder."""
    settings = study.settings
    problems = {_label(plan, each): (plan, each) for plan in plans for each in plan.problems}
    with _quiet_optuna():
        keys = folder.admit(
            {label: fingerprint(each, settings) for label, (_, each) in problems.items()}
        )
        asked = settings.search.trials or limits.TRIALS
        budgets = {label: max(asked, folder.largest_budget(key)) for label, key in keys.items()}
        folder.keep_study(study.as_toml())

        @cache
        def store_of(process: int) -> TrialStore:
            return TrialStore(folder.path / JOURNAL, settings.search.storage)

        def finish(label: str, workers: Workers, tell: OnProgress) -> _Finished:
            tell(Progress(label, "starting"))
            plan, problem = problems[label]
            search = Search.of(settings.search, label, settings.seed, workers)
            search = replace(search, budget=budgets[label], on_progress=tell)
            stages = _stages(problem, search, keys[label], folder, store_of(os.getpid()))
            return _finish(problem, plan, stages, search, settings)

        store_of(os.getpid())
        tasks: dict[str | Plan, _Task] = {}
        for label, (plan, problem) in problems.items():
            on_progress(Progress(label, "waiting"))
            tasks[label] = _Task(partial(finish, label), _seconds(plan, problem, budgets[label]))
        for plan in (each for each in plans if each.split.validation):
            tasks[plan] = _Task(partial(_baselines, plan), validation_seconds(plan.split))
        try:
            outcomes = _longest_first(tasks, workers, on_progress)
        except InputError:
            folder.withdraw_unfinished()
            raise

    tuned = [{e.name: outcomes[_label(plan, e)].tuned for e in plan.problems} for plan in plans]
    cases = [_taken_cases(plan, outcomes, settings.verification.centring) for plan in plans]
    split, notes = plans[0].split, []
    if any(
        budgets[name] > asked and each.calibration.score.trials > asked
        for name, each in tuned[0].items()
    ):
        notes.append(f"The folder was tuned with more than {asked} trials, and keeps them all.")
    if split.validation.start < split.training.start:
        notes.append("Validation precedes training, so the parameters have seen later data.")
    results = Results(
        name=study.name,
        folder=folder.path,
        record=split.record,
        strategies=tuned[0],
        cases=tuple(cases[0]),
        lead=split.lead,
        strong=settings.verification.strong,
        notes=(*split.record.notes, *notes),
        outside=outside,
        folds=tuple(tuned[1:]),
        fold_cases=tuple(
            replace(join(each), scaling=split.scaling) for each in zip(*cases[1:], strict=True)
        ),
    )
    del cases  # the folds' forecasts have been copied, and are large
    return save_results(results, folder.path, workers)


def _label(plan: Plan, problem: Problem) -> str:
    return f"{problem.name} (fold {plan.fold})" if plan.fold else problem.name


def _seconds(plan: Plan, problem: Problem, budget: int) -> float:
    trials: float = min(budget, _USUAL_TRIALS * len(problem.objective.space.ranges))
    if not plan.fold:
        trials *= _WITH_INTERVALS
    return problem.objective.cost * trials + validation_seconds(plan.split)


def _longest_first(
    tasks: dict[str | Plan, _Task], workers: Workers, on_progress: OnProgress
) -> dict[str | Plan, Any]:
    """The outcome of each task. With the short ones last, the cores finish at about one time."""
    order = sorted(tasks, key=lambda key: -tasks[key].seconds)
    seconds = sum(task.seconds for task in tasks.values())
    if sum(isinstance(key, str) for key in tasks) > 1:
        done = workers.apart(lambda key, *own: tasks[key].work(*own), order, seconds, on_progress)
    else:  # A lone strategy stays in this process, whose figures need what it compiles.
        done = workers.each(lambda key: tasks[key].work(workers, on_progress), order)
    return dict(zip(order, done, strict=True))


def _baselines(plan: Plan, *_: object) -> list[Cases]:
    return baseline_cases(plan)


def _taken_cases(
    plan: Plan, outcomes: dict[str | Plan, Any], centring: Centring | None
) -> list[Cases]:
    """A plan's forecasts and its baselines, which the `outcomes` then no longer hold."""
    if not (split := plan.split).validation:
        return []
    found = [one for each in plan.problems for one in outcomes.pop(_label(plan, each)).cases]
    found += outcomes.pop(plan)
    return centred(found, split.scored, split.training, centring, conventions=CONVENTIONS)


def _stages(
    problem: Problem, search: Search, key: str, folder: RunFolder, store: TrialStore
) -> list[Stage]:
    """Those in the folder, or else those of the search, with every evaluation recorded."""
    # Earlier releases did not fit a discrete process as it is stepped.
    if stages := folder.stages(key, search.budget, inherited=not problem.setup.process.discrete):
        return stages
    space = problem.objective.space
    if folder.inherited and (best := store.best_of_earlier_release(key)):
        search = replace(search, also_try=(space.position(best).clip(0, 1),))
    with closing(Recorder(store, search.label, key, space)) as recorder:
        stages = replace(search, wrap=recorder.wrap).run(problem.objective)
    folder.save_stages(key, search.budget, stages)
    return stages


def _finish(
    problem: Problem, plan: Plan, stages: list[Stage], search: Search, settings: Settings
) -> _Finished:
    """Turn a search's winner into a calibration, and validate it."""
    split, workers, asked = plan.split, search.workers, settings.verification
    calibration = calibration_of(problem, stages, settings.data.options)
    calibration = calibration.model_copy(update={"events": asked.events, "strong": asked.strong})
    score, profiles = calibration.score, list[Profile]()
    progress = Progress(search.label, "", score.trials, 0, score.confirmed or score.search)
    if not plan.fold or calibration.owes_much_to_draws:
        search.on_progress(progress._replace(activity="finding intervals"))
        calibration, profiles = with_uncertainty(
            calibration, problem, stages[-1], workers, profiles=not plan.fold
        )
    cases = []
    if split.validation:
        search.on_progress(progress._replace(activity="validating"))
        cases = validate(calibration, plan, workers)
    verified = len(cases[-1].starts) if cases else 0
    tuned = Tuned(
        calibration=calibration,
        stages=stages,
        profiles=profiles,
        training_left_out=problem.left_out,
        validation_left_out=len(split.validation_starts) - verified,
    )
    search.on_progress(progress._replace(activity="done"))
    return _Finished(tuned, cases)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
