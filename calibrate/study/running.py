"""A whole study, from its plans to saved results."""

import operator
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import optuna

from calibrate import limits
from calibrate.data import Record
from calibrate.errors import InputError
from calibrate.inference import OnProgress, Profile, Progress, Search, Stage
from calibrate.inference.storage import TrialStore
from calibrate.mjo import CONVENTIONS
from calibrate.objectives import Likelihood
from calibrate.parallel import Workers, lean, start_workers
from calibrate.study import Plan, Settings, Strategy, Study
from calibrate.study.estimates import with_uncertainty
from calibrate.study.folder import JOURNAL, RunFolder
from calibrate.study.results import Results, Tuned
from calibrate.study.results_file import save_results
from calibrate.study.validation import baseline_cases, validate
from calibrate.study.winner import calibration_of
from calibrate.verification import Cases, centred, join

_MANY_SEARCHES = 8


class _Finished(NamedTuple):
    tuned: Tuned
    cases: list[Cases]


def workers_for(plans: list[Plan], jobs: int | None, scheduler: str | None) -> Workers:
    """Many searches repay the seconds that other processes take to start.

    A user's own score stays here, since it may depend on what their program has set up.
    """
    aims = [strategy.aim for plan in plans for strategy in plan.strategies]
    apart = len(aims) >= _MANY_SEARCHES and all(aim.bundled for aim in aims)
    return start_workers(jobs, scheduler, "calibrate.objectives" if apart else None)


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
    tasks = {
        strategy.name + (f" (fold {plan.fold})" if plan.fold else ""): (plan, strategy)
        for plan in plans
        for strategy in plan.strategies
    }
    with _quiet_optuna():
        fingerprints = {label: strategy.fingerprint for label, (_, strategy) in tasks.items()}
        keys, asked = folder.admit(fingerprints), settings.search.trials or limits.TRIALS
        budgets = {label: max(asked, folder.largest_budget(key)) for label, key in keys.items()}
        folder.keep_study(study.as_toml())
        store = TrialStore(folder.path / JOURNAL, settings.search.storage)

        def finish(label: str) -> _Finished:
            plan, strategy = tasks[label]
            key, budget = keys[label], budgets[label]
            search = Search(
                label=label,
                key=key,
                sampler=settings.search.sampler,
                limited=budget < limits.TRIALS,
                seed=settings.seed,
                store=store,
                workers=workers,
                on_progress=on_progress,
            )
            if not (stages := folder.stages(key, budget)):
                stages = search.run(strategy.aim.objective, budget)
                folder.save_stages(key, budget, stages)
            return _finish(strategy, plan, stages, search, settings)

        def all_baselines() -> list[list[Cases]]:
            """One plan after another, since each needs much memory."""
            return [baseline_cases(e.split, e.guidance) for e in plans if e.split.validation]

        for label in tasks:
            on_progress(Progress(label, "waiting"))
        work: list[Callable[[], Any]] = [partial(finish, label) for label in tasks]
        try:
            outcomes: list[Any] = workers.side_by_side(operator.call, [*work, all_baselines])
        except InputError:
            folder.withdraw_unfinished()
            raise
        tuned, cases, baselines = [], [], outcomes.pop()
        for plan in plans:
            finished = {strategy.name: outcomes.pop(0) for strategy in plan.strategies}
            tuned.append({name: each.tuned for name, each in finished.items()})
            found = [one for each in finished.values() for one in each.cases]
            split, centring = plan.split, settings.verification.centring
            if split.validation:
                found += baselines.pop(0)
                found = centred(
                    found, split.scored, split.training, centring, conventions=CONVENTIONS
                )
            cases.append(found)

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
    del cases, finished, found  # the folds' forecasts have been copied, and are large
    return save_results(results, folder.path, workers)


def _finish(
    strategy: Strategy, plan: Plan, stages: list[Stage], search: Search, settings: Settings
) -> _Finished:
    """Turn a search's winner into a calibration, and validate it."""
    split, workers = plan.split, search.workers
    calibration = calibration_of(strategy, stages, split, settings)
    score = calibration.score
    activity = "validating" if split.validation else "finishing"
    progress = Progress(search.label, activity, score.trials, 0, score.confirmed or score.search)
    search.on_progress(progress)
    cases = validate(calibration, split, workers) if split.validation else []
    aim, best, opening, found = strategy.aim, stages[-1].parameters, None, list[Profile]()
    if isinstance(aim.objective, Likelihood):
        opening = replace(aim.objective, resolution=calibration.filter).opening(best)
    if not plan.fold:
        search.on_progress(progress._replace(activity="finding intervals"))
        calibration, found = with_uncertainty(calibration, aim, stages[-1], workers)
    tuned = Tuned(
        calibration=calibration,
        stages=stages,
        profiles=found,
        opening=opening,
        training_left_out=aim.left_out,
        validation_left_out=len(split.starts(split.validation)) - len(cases[-1].starts)
        if cases
        else 0,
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
