"""Search, confirm, and search again more finely until the search's score is the real one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeAlias

from calibrate.arrays import Floats
from calibrate.ensemble import Resolution, derived_seed
from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.forecast import Ending
from calibrate.inference.cma import BATCH
from calibrate.inference.convergence import Convergence
from calibrate.inference.minimum import Minimizer
from calibrate.inference.storage import TrialStore
from calibrate.inference.terrain import Terrain
from calibrate.inference.trials import Sampler
from calibrate.objectives import Confirmation, Objective
from calibrate.parallel import Workers
from calibrate.schema import Schema

_REFINEMENTS = 2
_RIVAL = 8  # nats behind the best


class Progress(NamedTuple):
    """What one strategy is doing, its trials so far, the most if any is set, and its best score."""

    label: str
    activity: str
    done: int = 0
    total: int = 0
    best: float = math.nan


OnProgress: TypeAlias = Callable[[Progress], None]
_Found: TypeAlias = tuple[Minimizer, Ending]


class Stage(Schema):
    """One search and its confirmation. A score is null where the forecasts diverged.

    Stages that only look for a place to start, as a sketch from few cases does, are not confirmed.

    `converged` says whether the confirmation bore out the search, and `ending` how the search
    itself ended. Format 1 did not record that. `error` is the confirmation's Monte Carlo error.
    A noisy search also measures the `hessian` of the loss, in the unit cube.
    """

    resolution: Resolution | FilterSettings
    parameters: dict[str, float]
    search: float
    confirmed: float | None
    confirmed_with: Resolution | FilterSettings
    error: float | None = None
    converged: bool
    ending: Ending | None = None
    scores: list[float | None]
    hessian: list[list[float]] | None = None


@dataclass(frozen=True, kw_only=True)
class Search:
    """`label` names the strategy to the user, and `key` names its trials in the `store`.

    It is `limited` if the user set its budget, which is then shown as the total of its progress.
    """

    label: str
    key: str
    sampler: Sampler
    limited: bool
    seed: int
    store: TrialStore
    workers: Workers
    on_progress: OnProgress

    def run(self, objective: Objective, budget: int) -> list[Stage]:
        """All stages together spend at most `budget` trials."""
        stages, fresh = list[Stage](), not self.store.inherited(self._study("search"))
        rough = objective.sketch() if fresh else None

        def searched(name: str, objective: Objective, *earlier: Minimizer) -> _Found:
            name += f" from trial {_spent(stages)}" * bool(stages)
            return self._minimized(name, objective, budget, _spent(stages), earlier)

        found, ending = searched("sketch" if rough else "search", rough or objective)
        # On a linear range from about zero, few trials would be small.
        space = objective.space.widely_logarithmic() if fresh and found.minima else None
        if rough or space:
            stages.append(_unconfirmed(found, ending))
            scouts = [found]
            if space and _spent(stages) < budget:
                found, ending = searched("log scales", (rough or objective).over(space))
                stages.append(_unconfirmed(found, ending))
                scouts.append(found)
            found, ending = searched("search", objective, *scouts)
        for refinement in count(1):
            best = found.best
            confirmation = objective.confirm(
                best.parameters, objective.value(best.loss), self.workers, found.tell
            )
            stages.append(_stage(found, ending, confirmation))
            hopeful = (
                confirmation.worth_refining and ending != "divergence" and _spent(stages) < budget
            )
            if refinement > _REFINEMENTS or not (hopeful and (finer := objective.refined())):
                break
            objective = finer
            found, ending = searched(f"refinement {refinement}", objective, found)
        return stages

    def _study(self, name: str) -> str:
        return f"{self.label}: {name} ({self.key})"

    def _minimized(
        self, name: str, objective: Objective, budget: int, spent: int, earlier: Sequence[Minimizer]
    ) -> _Found:
        """A local search from the results of `earlier` ones, or else a global one."""

        def tell(activity: str) -> None:
            done, value = spent + len(minimizer.trials), objective.value(minimizer.best.loss)
            self.on_progress(Progress(self.label, activity, done, budget * self.limited, value))

        minimizer = Minimizer(
            terrain=Terrain(objective, self.workers),
            store=self.store,
            name=self._study(name),
            sampler=self.sampler,
            seed=derived_seed(self.seed, name),
            budget=budget - spent,
            origins=_rivals(earlier) if earlier else [],
            widths=_widths(earlier, objective) if earlier else None,
            margin=_RIVAL * (earlier[0].terrain.objective if earlier else objective).nat,
            tell=tell,
        )
        ending = minimizer.run()
        if math.isnan(objective.value(minimizer.best.loss)):
            raise InputError(
                f"Strategy {self.label}: {objective.failure(minimizer.best.parameters)}."
            )
        return minimizer, ending


def _stage(found: Minimizer, ending: Ending, confirmation: Confirmation) -> Stage:
    objective = found.terrain.objective
    return Stage(
        resolution=objective.resolution,
        parameters=found.best.parameters,
        search=objective.value(found.best.loss),
        confirmed=finite(confirmation.value),
        confirmed_with=confirmation.resolution,
        error=confirmation.error,
        converged=confirmation.agrees,
        ending=ending,
        scores=[finite(objective.value(trial.loss)) for trial in found.trials],
        hessian=None if found.hessian is None else found.hessian.tolist(),
    )


def _unconfirmed(found: Minimizer, ending: Ending) -> Stage:
    resolution = found.terrain.objective.resolution
    return _stage(found, ending, Confirmation(math.nan, resolution, False, True))


def _rivals(scouts: Sequence[Minimizer]) -> list[dict[str, float]]:
    """The best that they found, and the other minima that more cases might prefer."""
    best = min((scout.best for scout in scouts), key=lambda each: each.loss)
    minima, nat = (
        (each for scout in scouts for each in scout.minima),
        scouts[0].terrain.objective.nat,
    )
    others = (each for each in minima if 2 < (each.loss - best.loss) / nat < _RIVAL)
    return [each.parameters for each in (best, *others)]


def _widths(scouts: Sequence[Minimizer], objective: Objective) -> Floats | None:
    """Those that the best of them found, for an objective that may have more cases."""
    best = min(scouts, key=lambda scout: scout.best.loss)
    if best.widths is None or (theirs := best.terrain.objective).space is not objective.space:
        return None
    return best.widths * math.sqrt(objective.nat / theirs.nat)


def _spent(stages: list[Stage]) -> int:
    return sum(len(stage.scores) for stage in stages)


def ending_of(stages: list[Stage], objective: Objective) -> Ending:
    """How a search of several stages ended as a whole."""
    if (ending := stages[-1].ending) is None:
        losses = list(map(objective.loss, stages[0].scores))
        convergence = Convergence(len(objective.space.ranges), objective.tolerance)
        for first in range(0, len(losses) - BATCH + 1, BATCH):
            convergence.add(losses[first : first + BATCH])
        ending = convergence.ending if losses else "converged"
    return "confirmation" if ending == "converged" and not stages[-1].converged else ending


def finite(score: float) -> float | None:
    """A score as strict JSON can hold it."""
    return None if math.isnan(score) else score
