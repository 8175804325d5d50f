"""Finding one objective's minimum: explore the ranges, and descend from several of the best points.

Without gradients, CMA-ES does the descending. A noisy objective ends with a response surface.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from calibrate.arrays import Floats
from calibrate.fitting.axes import WIDEST, Parabolas, lowest_on_lines, parabolas
from calibrate.fitting.cube import Cube, Point, lowest
from calibrate.fitting.descent import Descent
from calibrate.fitting.exploration import Evolution, Exploration
from calibrate.fitting.objective import DIVERGED, Objective, Tell
from calibrate.fitting.response_surface import Ellipsoid, ResponseSurface
from calibrate.fitting.settings import Sampler
from calibrate.fitting.trials import BudgetSpent, Trials
from calibrate.forecast import Ending


@dataclass(frozen=True)
class Multistart:
    """How hard to look. `descents` fixes their number, which otherwise follows from the rest.

    There are at least the `fewest` descents, and more if they fit in `easy_seconds`. That is enough
    if all end at the same loss and the residuals pass. Otherwise their number grows until a
    `majority` has reached the best, or until they have filled `hard_seconds` and two have.
    Seconds are reckoned from the objective's cost, and never read from a clock. The optimum was
    foreseen if a position that is given to try is `deeper` than all the spread trials.
    """

    sampler: Sampler = "cma-es"
    descents: int | None = None
    spread: int = 36  # trials, and then `spread_each` for each further descent
    spread_each: int = 4
    fewest: int = 3
    fewest_if_foreseen: int = 3
    most_if_easy: int = 8
    most_if_hard: int = 4  # for each parameter
    easy_seconds: float = 0.15
    hard_seconds: float = 20
    majority: float = 2 / 3
    same_loss: float = 0.1  # nats
    rougher_score: float = 10  # than a likelihood, since its nat is only an estimate
    same_position: float = 0.02
    most_on_lines: int = 2_000  # trials
    deeper: float = 8  # nats
    polishes: int = 6
    descent: Descent = field(default_factory=Descent)
    evolution: Evolution = field(default_factory=Evolution)


class Optimum(NamedTuple):
    """Where so many descents have ended."""

    loss: float
    position: Floats
    descents: int


class Solution(NamedTuple):
    """The `best` point, the `optima` from the best on, and the loss of every trial in order.

    Of all `descents`, those `at_best` ended at the best loss. `widths` are those of the `Parabolas`
    at the best point, if they were measured. A response surface gives a `hessian` and its last
    `ellipsoid` instead.
    """

    best: Point
    ending: Ending
    losses: list[float]
    optima: list[Optimum]
    descents: int = 0
    at_best: int = 0
    widths: Floats | None = None
    hessian: Floats | None = None
    ellipsoid: Ellipsoid | None = None


class Start(NamedTuple):
    """With `origins`, a search only descends from those, on any `widths` that are known there.

    A noisy one goes on from an `ellipsoid`, if it is given one.
    """

    origins: Sequence[Floats] = ()
    widths: Floats | None = None
    ellipsoid: Ellipsoid | None = None


@dataclass
class Minimizer:
    """`with_noise` gives the cube on other noise, and `fits` tests a position's residuals."""

    trials: Trials
    settings: Multistart
    seed: int
    tell: Tell
    with_noise: Callable[[int], Cube]
    fits: Callable[[Floats], bool]
    also_try: Sequence[Floats] = ()
    rough: bool = False  # if a finer search will follow

    def __post_init__(self) -> None:
        self.objective: Objective = self.trials.cube.objective
        self.ends: list[Point] = []
        self.axes: Parabolas | None = None
        self.surface: ResponseSurface | None = None
        self.roughness = self.settings.rougher_score if self.objective.blocks else 1
        self.polished = len(self.objective.space.ranges) <= self.settings.descent.most_probed

    def run(self, start: Start) -> Solution:
        origins, widths, ellipsoid = start
        try:
            if ellipsoid and self.objective.noisy:
                ending = self._average_out(ellipsoid)
            else:
                ending = self._minimize(origins, widths)
        except BudgetSpent:
            ending = "trials"
        best, surface = self.trials.best, self.surface
        if surface and surface.hessian is not None:
            best = Point(surface.loss, surface.centre)
        return Solution(
            best,
            ending,
            self.trials.losses,
            self._optima(),
            len(self.ends),
            self._at_best(),
            self.axes.widths if self.axes else widths,
            surface.hessian if surface else None,
            surface.ellipsoid if surface else None,
        )

    def _minimize(self, origins: Sequence[Floats], widths: Floats | None) -> Ending:
        if not self.objective.space.ranges:
            self.trials.evaluate(np.empty((1, 0)))
            return "converged"
        exploration = None
        if not origins:
            self.tell("exploring")
            exploration = Exploration(self.trials, self.settings.sampler, self.seed)
            exploration.include(self.also_try)
            space = self.objective.space
            # Among very many parameters, no trial at random comes near a guess for all of them.
            guided = space.all_guessed and len(space.ranges) > self.settings.descent.most_probed
            exploration.spread(1 if guided else self.settings.spread, first=True)
        if self._has_gradients(origins[0] if origins else self.trials.best.position):
            if exploration:
                self._descend_widely(exploration)
            else:
                self._descend(origins, widths)
            if self.ends and (widths is not None or self._polish()):
                return "plateau" if self._on_plateau() else "converged"
        return self._without_gradients(exploration, origins)

    def _has_gradients(self, position: Floats) -> bool:
        return self.objective.has_gradients(self.objective.space.vectors(position[None])[0])

    def _descend_widely(self, exploration: Exploration) -> None:
        settings, space, used = self.settings, self.objective.space, set[int]()
        losses, tried = [each.loss for each in exploration.points], len(self.also_try)
        seconds = 3 * self.objective.cost * (10 + 8 * len(space.ranges))  # of a descent
        easy, hard = self._numbers(seconds, min(losses[tried:]) - min([np.inf, *losses[:tried]]))

        def descend(count: int) -> None:
            if used or count > settings.most_if_easy:
                exploration.spread(settings.spread_each * count)
            points = exploration.points
            unused = [k for k, each in enumerate(points) if k not in used and each.loss < DIVERGED]
            used.update(chosen := sorted(unused, key=lambda k: points[k].loss)[:count])
            starts = [points[k] for k in chosen]
            if space.all_guessed and tried in chosen:  # the first of the spread
                starts[chosen.index(tried)] = settings.descent.locally(self.trials, points[tried])
            self._descend([each.position for each in starts])

        # Descents from elsewhere seldom come near an estimate, and would go on for long.
        fixed = settings.descents or int(space.estimated and losses[tried] == min(losses[tried:]))
        descend(made := fixed or easy)
        while not fixed and made < 2 * hard + 2 and self.ends and self._polish():
            repeats = 0 if self._on_plateau() else self._at_best()
            if made == easy:
                affordable = seconds * easy < settings.hard_seconds
                done = repeats == made and (
                    not affordable or self.fits(lowest(*self.ends).position)
                )
            else:
                majority = repeats >= max(settings.majority * made, settings.fewest)
                done = majority or (made >= hard and repeats >= 2)
            if done:
                return
            more = max(made // 2, 2)
            descend(more := min(more, hard - made) if made < hard else more)
            made += more

    def _numbers(self, seconds: float, lead: float) -> tuple[int, int]:
        """Of descents if it is easy, and if hard. `lead` is that of `also_try` over the spread."""
        settings, space, fewest = self.settings, self.objective.space, self.settings.fewest
        if space.all_guessed:
            fewest = 1
        elif lead > settings.deeper * self.objective.nat:
            fewest = settings.fewest_if_foreseen
        easy = int(np.clip(settings.easy_seconds / seconds, fewest, settings.most_if_easy))
        hard = min(settings.hard_seconds / seconds, settings.most_if_hard * len(space.ranges))
        return easy, max(int(hard), 2 * easy if fewest > 1 else easy)

    def _descend(self, starts: Sequence[Floats], widths: Floats | None = None) -> None:
        """Unless they are local, all ends but those that repeat the best are tried for plateaus."""
        self.tell("descending")
        descent, tried = self.settings.descent, len(self.ends)
        if widths is None and self.polished:  # The ends need only be told apart.
            descent = replace(descent, negligible=descent.negligible * self.roughness)
        ends = self._each(lambda trials, start: descent.run(trials, start, widths), starts)
        self.ends += sorted((e for e in ends if e.loss < DIVERGED), key=lambda each: each.loss)
        if widths is not None or tried == len(self.ends):
            return
        # The best goes first. If it finds a way on, the others no longer repeat it.
        if not (tried and self._repeats(self.ends[tried], lowest(*self.ends[:tried]))):
            self.ends[tried] = descent.past_plateaus(self.trials, self.ends[tried])
        best = lowest(*self.ends)
        places = [
            k for k in range(tried + 1, len(self.ends)) if not self._repeats(self.ends[k], best)
        ]
        found = self._each(descent.past_plateaus, [self.ends[k] for k in places])
        for place, end in zip(places, found, strict=True):
            self.ends[place] = end

    def _each(self, work: Callable[[Trials, Any], Point], items: Sequence[Any]) -> list[Point]:
        """Side by side, unless the budget could end one of them."""
        trials = self.trials
        if trials.left < 2 * self.settings.descent.most_trials * len(items) or len(items) < 2:
            return [work(trials, each) for each in items]
        branches = [(trials.branch(), each) for each in items]
        ends = trials.cube.workers.each(
            lambda e: work(*e), branches, 30 * self.objective.cost * len(items)
        )
        for branch, _ in branches:
            trials.merge(branch)
        return ends

    def _polish(self) -> bool:
        """Go on from the best end with each axis on its own scale, while that gains anything.

        Return whether the end is then a minimum that gradients can be trusted to have found.
        """
        settings, nat, trials = self.settings, self.objective.nat, self.trials
        if not self.polished:
            return True
        scanning = True  # for as long as that finds a much deeper valley
        for _ in range(settings.polishes):
            end = lowest(*self.ends)
            if self.axes and self.axes.lowest is end:
                return not self.axes.beside_divergence
            axes = parabolas(trials.evaluate, end, nat, self.axes.widths if self.axes else None)
            if ((end.gradient == 0) & (axes.curvatures * axes.widths**2 > nat / 10)).any():
                return False  # The loss changes by jumps.
            start = axes.lowest
            if scanning:
                start = lowest(start, lowest_on_lines(trials.evaluate, end, self._lines(axes)))
                scanning = start.loss < axes.lowest.loss - settings.deeper * nat
            found = lowest(end, settings.descent.run(trials, start.position, axes.widths))
            self.ends = [found if each is end else each for each in self.ends]
            settled = found.loss > end.loss - settings.same_loss * nat / 5
            self.axes = axes._replace(lowest=found) if settled else axes
        return False

    def _lines(self, axes: Parabolas) -> Floats:
        """The trials to make along each axis, at about the width of the best end's valley.

        They are for an axis along which descents have ended in narrow valleys far apart, as they do
        for a frequency. It may well have more.
        """
        if self._at_best() >= self.settings.majority * len(self.ends):
            return np.zeros(len(axes.widths))
        positions = [each.position for each in self.ends]
        apart = np.subtract(*np.quantile(positions, [0.75, 0.25], axis=0)) > 50 * axes.widths
        wanted = np.where(apart, 0.2 / axes.widths, 0)
        most = min(
            self.settings.most_on_lines, self.settings.hard_seconds / self.objective.cost / 10
        )
        return np.floor(wanted * min(most / max(wanted.sum(), 1), 1))

    def _on_plateau(self) -> bool:
        """Whether none of the dynamics' parameters has any effect at the best end."""
        space, equations = self.objective.space, self.objective.process.equations
        reads = [each.reads(1) for each in (equations.dynamics[0], equations.initial) if each]
        read = np.array(equations.parameters)[np.any(reads, axis=0)].tolist()
        owners = {name.partition("[")[0] for name in read}
        dynamic = np.array([name.partition("[")[0] in owners for name in space.ranges])
        if not (self.axes and dynamic.any()):
            return False
        rises = abs(self.axes.slopes) * WIDEST + abs(self.axes.curvatures) * WIDEST**2 / 2
        return bool((rises[dynamic] < self.settings.descent.negligible * self.objective.nat).all())

    def _without_gradients(
        self, exploration: Exploration | None, origins: Sequence[Floats]
    ) -> Ending:
        trials, evolution = self.trials, self.settings.evolution
        self.tell("searching")
        if exploration is None:
            exploration = Exploration(trials, self.settings.sampler, self.seed)
            exploration.include(origins)
        start = trials.best.position if self.ends or origins else None
        self.ends, self.axes = [], None
        if not self.objective.noisy:
            clear = exploration.evolve(evolution, start)
            return "converged" if clear and trials.best.loss < DIVERGED else "divergence"
        exploration.approach(evolution, start)
        if trials.best.loss >= DIVERGED:
            return "divergence"
        losses, positions, _ = zip(*exploration.points, strict=True)
        return self._average_out(Ellipsoid.around(np.array(positions), np.array(losses)))

    def _average_out(self, ellipsoid: Ellipsoid) -> Ending:
        self.surface = surface = ResponseSurface(ellipsoid, self.seed)
        if self.rough:  # It need only come near.
            return "converged"
        self.tell("averaging out the noise")
        while not surface.finished:
            asked = surface.ask()
            surface.tell(asked, self.trials.evaluate(asked, self.with_noise(surface.batches)))
        return "converged" if surface.converged else "trials"

    def _at_best(self) -> int:
        return sum(self._repeats(each, lowest(*self.ends)) for each in self.ends)

    def _repeats(self, end: Point, other: Point) -> bool:
        """Whether two ends have the same loss."""
        nats = self.settings.same_loss * self.roughness
        return abs(end.loss - other.loss) <= nats * self.objective.nat

    def _near(self, one: Point | Optimum, other: Point | Optimum) -> bool:
        return bool(np.abs(one.position - other.position).max() < self.settings.same_position)

    def _optima(self) -> list[Optimum]:
        optima: list[Optimum] = []
        for end in sorted(self.ends, key=lambda each: each.loss):
            same = next((k for k, each in enumerate(optima) if self._near(each, end)), None)
            if same is None:
                optima.append(Optimum(end.loss, end.position, 1))
            else:
                optima[same] = optima[same]._replace(descents=optima[same].descents + 1)
        return optima
