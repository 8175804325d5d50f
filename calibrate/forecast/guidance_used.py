"""What the runs were like in training, and how those behind a forecast differ from them."""

from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.lazy import pd
from calibrate.model import Equations
from calibrate.record import Record
from calibrate.schema import Schema
from calibrate.words import counted

_RUNS_TO_LEARN_FROM = 0.5  # of those that the filter had in as many steps of training
_LONG_MEMORY = 1_000  # steps
_RECENT_RUNS = 20
_FAR = 2  # times the range of the departures in training


class GuidanceUsed(Schema):
    """The runs in the training period. `longest_wait` is from one start to the next, in steps.

    `reach` is a usual run's first and last lead. For each column, `departures` holds the least and
    the most by which a run began above the last known value.
    """

    name: str
    runs: Annotated[int, Field(ge=0)]
    span: Annotated[int, Field(ge=0)]
    longest_wait: Annotated[int, Field(ge=1)]
    reach: tuple[int, int]
    members: int
    departures: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, record: Record, training: range, delay: int) -> Self:
        assert record.guidance
        guidance = record.guidance
        starts = np.intersect1d(guidance.starts, training)
        waits = np.diff(starts) if len(starts) > 1 else [1]
        departures = _departures(record.within(training), starts, delay).dropna(axis=1, how="all")
        return cls(
            name=guidance.name,
            runs=len(starts),
            span=int(np.sum(waits)),
            # The rare wait across a missing run is not to be taken as usual.
            longest_wait=int(np.quantile(waits, 0.95, method="higher")),
            reach=np.median(guidance.reach(starts), axis=1).astype(int).tolist(),
            members=guidance.members,
            departures={name: (each.min(), each.max()) for name, each in departures.items()},
        )

    @property
    def usual_wait(self) -> int:
        """The mean number of steps from one run to the next, rounded down."""
        return self.span // max(self.runs - 1, 1)

    def remarks(
        self, record: Record, starts: Integers, equations: Equations, delay: int
    ) -> list[str]:
        """How old the runs behind these starts are, and how they fall short.

        Runs in other units are refused.
        """
        assert record.guidance
        runs = record.guidance.issued_by(starts[-1]).starts
        return [
            *self._on_age(record, starts),
            *self._on_values(record, runs[-_RECENT_RUNS:], delay),
            *self._on_earlier_runs(record, runs, equations),
            *self._on_kind(record, np.unique(record.guidance.newest(starts))),
        ]

    def _on_age(self, record: Record, starts: Integers) -> Iterator[str]:
        assert record.guidance
        clock, ages = record.clock, record.guidance.ages(starts)
        start, age = starts[ages.argmax()], int(ages.max())
        if len(starts) == 1:
            when = f"{counted(age, clock.noun)} before the start" if age else "the start itself"
            yield f"The newest run is from {clock.label(start - age)}, {when}."
        if age >= self.longest_wait:
            stale = "The guidance is stale"
            if len(starts) > 1:
                stale += (
                    f" at {(ages >= self.longest_wait).sum():,} of the starts, most of all at "
                    f"{clock.label(start)}, whose newest run is from {clock.label(start - age)}"
                )
            wait = counted(self.longest_wait, clock.noun)
            yield f"{stale}. In training, a run came at least every {wait}."

    def _on_values(self, record: Record, runs: Integers, delay: int) -> Iterator[str]:
        for name, found in _departures(record, runs, delay).items():
            low, high = self.departures.get(name, (0, 0))
            far = (found - found.clip(low, high)).abs() > _FAR * (high - low)
            if high == low or not far.iloc[-1]:
                continue
            problem = (
                f"The run from {record.clock.label(runs[-1])} begins {found.iloc[-1]:+.3g} from "
                f"the record's {name}. In training that was {low:+.3g} to {high:+.3g}."
            )
            if len(runs) > 1 and far.mean() > 0.5:  # One run alone may foresee a flood.
                raise InputError(f"{problem} Give runs in the units that were used for tuning.")
            yield f"{problem} Check its units."

    def _on_earlier_runs(
        self, record: Record, runs: Integers, equations: Equations
    ) -> Iterator[str]:
        clock, read = record.clock, runs[-equations.runs :]
        if len(read) < equations.runs:
            yield (
                f"The model reads {equations.runs} runs, but there is none before "
                f"{clock.label(read[0])}. Add the earlier runs."
            )
        for before in np.flatnonzero(np.diff(read) > self.longest_wait):
            yield (
                f"A run is missing between {' and '.join(map(clock.label, read[before:][:2]))}: "
                f"in training, one came at least every {self.longest_wait} {clock.noun}s."
            )
        lately = min(self.span, _LONG_MEMORY)
        count = np.count_nonzero(runs >= runs[-1] - lately)
        if equations.hidden and count * self.span < _RUNS_TO_LEARN_FROM * self.runs * lately:
            yield (
                f"The filter learns from earlier runs, and has only {count:,} in the last "
                f"{lately:,} {clock.noun}s. Keep the older runs in the guidance too."
            )

    def _on_kind(self, record: Record, starts: Integers) -> Iterator[str]:
        assert record.guidance
        guidance = record.guidance
        first, last = guidance.reach(starts)
        for k in np.flatnonzero((first > self.reach[0]) | (last < self.reach[1]))[-1:]:
            yield (
                f"The run from {record.clock.label(starts[k])} has leads {first[k]} to {last[k]}, "
                f"and those in training had {self.reach[0]} to {self.reach[1]}. Outside its leads "
                "the model carries on alone, with a spread that was not tested there."
            )
        if guidance.members != self.members:
            yield (
                f"These runs have {guidance.members or 'no'} members, and those in training had "
                f"{self.members or 'none'}. The parameters suit that size of ensemble."
            )


def _departures(record: Record, starts: Integers, delay: int) -> "pd.DataFrame":
    """How far each run begins above the last value that was known at its start."""
    assert record.guidance
    guidance = record.guidance
    known = record.only(guidance.columns).at(starts - delay)
    return pd.DataFrame(guidance.read(starts, starts).mean - known, columns=list(guidance.columns))
