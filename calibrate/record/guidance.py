"""Another model's runs, kept beside a record as an input to its forecasts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask


class Reading(NamedTuple):
    """What runs say of some moments, as in the `Run` that a model sees, but in steps."""

    lead: Floats
    covers: Mask
    mean: Floats
    rate: Floats
    spread: Floats

    @classmethod
    def of_no_run(cls, shape: tuple[int, ...], columns: int) -> "Reading":
        """As if the last run were long past."""
        nothing = np.zeros((*shape, columns))
        return cls(np.full(shape, float(limits.LEAD)), np.zeros(shape, bool), *[nothing] * 3)


@dataclass(frozen=True, eq=False)
class Guidance:
    """Runs from increasing `starts`, each of which counts as issued at its start.

    `mean` and `spread` are (starts, leads, columns), and NaN where a run gives none. `members` is
    the size of the newest ensembles, or 0 if that is not known.
    """

    name: str
    columns: tuple[str, ...]
    starts: Integers
    leads: Integers
    mean: Floats
    spread: Floats
    members: int = 0

    def in_units(
        self, columns: Sequence[str], centre: Sequence[float], unit: Sequence[float]
    ) -> Self:
        """The runs for these columns, each measured from its centre in its unit."""
        places = [self.columns.index(each) if each in self.columns else -1 for each in columns]
        mean, spread = (
            np.where(np.less(places, 0), np.nan, each[..., places]) / unit
            for each in (self.mean, self.spread)
        )
        mean -= np.divide(centre, unit)
        return replace(self, columns=tuple(columns), mean=mean, spread=spread)

    def only(self, columns: Sequence[str]) -> Self | None:
        """The runs for those of these columns that they forecast, if there is any."""
        shared = [each for each in columns if each in self.columns]
        return self.in_units(shared, [0] * len(shared), [1] * len(shared)) if shared else None

    def issued_by(self, step: int) -> Self:
        kept = slice(np.searchsorted(self.starts, step, side="right"))
        return replace(
            self, starts=self.starts[kept], mean=self.mean[kept], spread=self.spread[kept]
        )

    def newest(self, steps: Integers) -> Integers:
        """The start of the newest run at each step, none of which may precede the first run."""
        return self.starts[np.searchsorted(self.starts, steps, side="right") - 1]

    def ages(self, steps: Integers) -> Integers:
        """How many steps old that run is."""
        return steps - self.newest(steps)

    def reach(self, starts: Integers) -> Integers:
        """The first and the last lead of the runs from these starts, (2, starts)."""
        return self._filled[0][:, np.searchsorted(self.starts, starts)]

    def digest(self) -> str:
        arrays = self.starts, self.leads, np.stack([self.mean, self.spread]).astype(np.float32)
        content = (np.nan_to_num(each + 0.0, nan=np.inf).astype("<f8").tobytes() for each in arrays)
        return hashlib.sha256(b"".join(content)).hexdigest()

    def read(self, times: Floats | Integers, issued: Integers, back: int = 0) -> Reading:
        """What the newest run issued by a step, or the one `back` before it, says of a time.

        Times are whole or fractional steps, and the two arrays broadcast.
        """
        times, issued = np.broadcast_arrays(times, issued)
        runs = np.searchsorted(self.starts, issued, side="right") - 1 - back
        exists, runs = runs >= 0, runs.clip(0)
        (first, last), tables = self._filled[0][:, runs], self._filled[1]
        lead = times - self.starts[runs]
        inside = lead.clip(first, last)
        row = np.floor(inside).astype(int) - self.leads[0]
        before, after = tables[:, runs, row], tables[:, runs, row + 1]
        mean, spread = before + (after - before) * np.expand_dims(inside % 1, -1)
        rate = (after[0] - before[0]) * np.expand_dims(lead >= first, -1)
        return Reading(
            np.where(exists, lead, np.inf).clip(max=limits.LEAD),
            exists & (lead == inside),
            *(each * np.expand_dims(exists, -1) for each in (mean, rate, spread)),
        )

    @cached_property
    def _filled(self) -> tuple[Integers, Floats]:
        """Each run's first and last lead, and its mean and spread at every lead and one more."""
        given = np.asarray(np.isfinite(self.mean).any(axis=2))
        reach = self.leads[[given.argmax(axis=1), -1 - given[:, ::-1].argmax(axis=1)]]
        every = np.arange(self.leads[0], self.leads[-1] + 2)
        tables = np.zeros((2, len(self.starts), len(every), len(self.columns)))
        for table, values in zip(tables, (self.mean, self.spread), strict=True):
            known = np.isfinite(values)
            for run, column in np.argwhere(known.any(axis=1)):
                here = known[run, :, column]
                table[run, :, column] = np.interp(
                    every, self.leads[here], values[run, here, column]
                )
        return reach, tables
