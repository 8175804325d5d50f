"""An event is a function of a path, whose value is one of a few categories."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.measures.categories import octant
from calibrate.schema import Schema

TERCILES = (100 / 3, 200 / 3)
WEAK = 8  # the category of a phase whose amplitude does not exceed the level


class Event(Schema):
    """A rule in four stages, for a path that ends at the lead of the event.

    1. The `columns` are averaged over the last `mean_over` steps.
    2. They give a `quantity`: the value of one column, or the amplitude or phase of two.
    3. Its class is the number of `levels` that it exceeds, or reaches if `inclusive`. Levels are
       in the data's units, or are `percentiles` of the climate. A phase has the classes 0 to 7,
       and `WEAK`.
    4. If no classes are `wanted`, the class is the category. Otherwise the category is 1 if the
       class was a wanted one for `lasting` steps running, anywhere `within` the last steps.

    The event is forecast at `every` so many leads. `text` is how it was written.
    """

    name: str
    text: str
    columns: tuple[str, ...]
    quantity: Literal["value", "amplitude", "phase"] = "value"
    mean_over: int = 1
    levels: tuple[float, ...]
    percentiles: bool = False
    inclusive: bool = False
    wanted: tuple[int, ...] = ()
    lasting: int = 1
    within: int = 1
    every: int = 1

    @property
    def span(self) -> int:
        """The steps of a path that decide the category. More than one needs whole paths."""
        return self.mean_over + self.within - 1

    @property
    def categories(self) -> tuple[str, ...]:
        if self.wanted:
            return "no", "yes"
        if self.quantity == "phase":
            return (*"12345678", "weak")
        if self.percentiles and self.levels == TERCILES:
            return "lower", "middle", "upper"
        return tuple(str(k + 1) for k in range(len(self.levels) + 1))

    @property
    def shown(self) -> dict[int, str]:
        """A name for each category whose probability is worth giving."""
        if self.wanted:
            return {1: self.name}
        return {k: f"{self.name}_{each}" for k, each in enumerate(self.categories)}

    @property
    def ranked(self) -> bool:
        """Whether it has more than two categories in an order, and so an RPS of its own."""
        return self.quantity != "phase" and len(self.categories) > 2

    @property
    def is_plain_terciles(self) -> bool:
        """Whether it is the terciles of one column at every lead."""
        plain = self.quantity == "value" and self.span == self.every == 1
        return plain and self.categories[0] == "lower"

    def applies(self, leads: Integers) -> Mask:
        """The leads at which it is forecast. A path of several steps begins after the start."""
        return (leads % self.every == 0) & ((leads >= self.span) | (self.span == 1))

    def measure(self, paths: Sequence[Floats], stride: int = 1) -> tuple[Floats, list[Floats]]:
        """What is held against the levels, and the columns' means from which it comes."""
        means = list(paths)
        if self.mean_over > 1 or stride > 1:
            means = [rolling(np.add, e, self.mean_over, stride) / self.mean_over for e in paths]
        if self.quantity == "value":
            return means[0], means
        return np.sqrt(means[0] * means[0] + means[1] * means[1]), means

    @np.errstate(invalid="ignore", over="ignore")
    def classify(self, paths: Sequence[Floats], levels: Floats, stride: int = 1) -> Integers:
        """The category at each `stride`th step from the first that has a whole span behind it.

        Each column's `paths` are (starts, steps, members), and the `levels` in the data's units
        (levels, starts, steps). Where a value is missing, the category means nothing.
        """
        early = stride if self.within == 1 else 1
        size, means = self.measure(paths, early)
        levels = levels[:, :, self.mean_over - 1 :: early, None].astype(size.dtype)
        if (levels == levels[:, :1, :1]).all():  # one number is compared much faster
            levels = levels[:, 0, 0, 0]
        passed = [size >= each if self.inclusive else size > each for each in levels]
        classes = reduce(np.add, (each.view(np.int8) for each in passed))
        if self.quantity == "phase":
            classes = WEAK + classes * (octant(*means) - WEAK)
        if not self.wanted:
            return classes
        held = reduce(np.logical_or, (classes == each for each in self.wanted))
        spells = rolling(np.logical_and, held, self.lasting)
        ever = rolling(np.logical_or, spells, self.within - self.lasting + 1, stride // early)
        return ever.view(np.int8)


def rolling(join: np.ufunc, paths: Any, steps: int, stride: int = 1) -> Any:
    """Each run of so many steps, along the second axis, joined into one value."""
    runs = max(paths.shape[1] - steps + 1, 0)
    return reduce(join, (paths[:, k : k + runs : stride] for k in range(steps)))
