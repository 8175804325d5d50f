"""One forecast beside what happened, in a form small enough to keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.errors import InputError
from calibrate.measures import Sampling
from calibrate.record import Moment, Record, Scaling
from calibrate.record.forecasts import ALL, Forecasts, ascending
from calibrate.verification.events.climatology import FittedEvent

NO_RANK = -1


@dataclass(frozen=True, eq=False)
class Centre:
    """What anomalies are measured from, at every step from `first` on.

    `curves` is (2, steps, columns). The first curve is the climate of the training period, which a
    forecaster knows. The second adds what the verified period clearly showed to be different.
    """

    description: str
    columns: tuple[str, ...]
    first: int
    curves: Floats

    def at(self, steps: Integers, columns: Sequence[str], *, hindsight: bool = True) -> Floats:
        curve = self.curves[int(hindsight)][:, [self.columns.index(each) for each in columns]]
        return Record(curve, tuple(columns), self.first).at(steps)


@dataclass(frozen=True, eq=False, kw_only=True)
class Cases(Forecasts):
    """Forecasts beside their `record`. A case is one start and one lead, and both ascend.

    Members are let go, and leave their `crps` and `ranks`. A rank counts how many lay below the
    outcome, of the number `ranked_among`. `ensemble_sizes` is the `ensemble_size` of each case.
    `scaling` gives the units of the scores, and without a `centre`, anomalies are from its mean.
    `diverged` counts the starts at which climatology stands in for some of the forecast.
    Members also leave the `tallies` of the `events` that they were counted for, by name.
    The record may have more columns. Its values became known `delay` steps after their dates.
    Several series lie end to end, each in a lap of the `clock`.
    """

    AXES: ClassVar[dict[str, tuple[str, ...]]] = Forecasts.AXES | {
        "crps": ("start", "lead", "column"),
        "ranks": ("start", "lead", "column"),
        "ensemble_sizes": ("start", "lead"),
    }

    record: Record
    scaling: Scaling
    ensemble_sizes: Integers
    crps: Floats | None = None
    ranks: Integers | None = None
    ranked_among: int = 0
    diverged: int = 0
    centre: Centre | None = None
    delay: int = 0
    events: tuple[FittedEvent, ...] = ()
    tallies: Mapping[str, Integers] = field(default_factory=dict)

    @property
    def times(self) -> Integers:
        """Each start's step within its own series."""
        return np.asarray(self.clock.in_first_lap(self.starts))

    @property
    def times_spanned(self) -> range:
        """From the last value that the earliest start knew to the latest outcome, in any series."""
        first = self.times.min() + min(self.leads[0], -self.delay)
        return range(int(first), int(self.times.max() + self.leads[-1]) + 1)

    def starting(self, first: Moment, last: Moment) -> Self:
        """The cases that start from one moment through another."""
        return self.take(
            (self.times >= self.clock.step(first)) & (self.times <= self.clock.step(last))
        )

    @property
    def observed(self) -> Floats:
        """What happened, shaped like `mean`."""
        return self.observed_at(self.valid)

    @property
    def initial(self) -> Floats:
        """The last observation that was known at each start, (starts, columns)."""
        return self.observed_at(self.starts - self.delay)

    @property
    def sampling(self) -> Sampling:
        if not (sizes := self.ensemble_sizes).any():
            return Sampling()
        return Sampling(sizes if np.ptp(sizes) else int(sizes.flat[0]), self.antithetic)

    @property
    def known(self) -> Mask:
        """The cases that have both a forecast and an outcome, (starts, leads)."""
        seen = complete(self.observed_at(self.record.steps))
        return complete(self.mean) & seen[self.valid - self.record.first]

    def observed_at(self, steps: Integers) -> Floats:
        places = [self.record.columns.index(column) for column in self.columns]
        return self.record.values[:, places].take(steps - self.record.first, axis=0)

    def centre_at(self, steps: Integers, *, hindsight: bool = True) -> Floats:
        if self.centre is None:
            return np.array(self.scaling.mean)
        return self.centre.at(steps, self.columns, hindsight=hindsight)

    def anomalies(self, *, hindsight: bool = True) -> Floats:
        """The whole record less its centre, in the units of the scores, (steps, columns)."""
        steps = self.record.steps
        centre = self.centre_at(steps, hindsight=hindsight)
        return (self.observed_at(steps) - centre) / self.scaling.deviation

    def lead_index(self, lead: int) -> int:
        if lead not in self.leads:
            raise InputError(
                f"{self.name} has no lead {lead}. Choose one of its leads, which run from "
                f"{self.leads[0]} to {self.leads[-1]}."
            )
        return int(np.searchsorted(self.leads, lead))

    def take(self, start: Any = ALL, lead: Any = ALL, column: Any = ALL) -> Self:
        part = super().take(start, lead, column)
        events, tallies = events_of(self.events, part.columns), {}
        for rule in (each.rule for each in events if each.rule.name in self.tallies):
            counts, applies = self.tallies[rule.name][:, start], rule.applies(self.leads)
            places = (np.cumsum(applies) - 1)[lead][applies[lead]]
            tallies[rule.name] = counts if lead is ALL else counts[..., places]
        scaling = scaling_of(self.scaling, column)
        return replace(part, scaling=scaling, events=events, tallies=tallies)

    def joined(self, *others: Self) -> Self:
        """Events are kept if all parts have the same, which those of different periods have not."""
        parts = self, *others
        whole = Forecasts.joined(replace(self, tallies={}), *others)
        if any(_trainings(part) != _trainings(self) for part in others):
            return replace(whole, events=())
        order = ascending(np.concatenate([part.starts for part in parts]))
        tallies = {
            name: np.concatenate([part.tallies[name] for part in parts], axis=1)[:, order]
            for name in self.tallies
            if all(name in part.tallies for part in others)
        }
        return replace(whole, tallies=tallies)


class Overlap(NamedTuple):
    """The columns, starts and leads that forecasts share, and the cases that are known to all."""

    first: Cases
    columns: list[str]
    starts: Integers
    leads: Integers
    known: Mask

    @classmethod
    def of(cls, cases: Sequence[Cases]) -> Self:
        if not cases:
            raise InputError("There is no forecast to compare. Give at least one.")
        first, names = cases[0], ", ".join(dict.fromkeys(each.name for each in cases))
        if len({each.clock.laps for each in cases}) > 1:
            raise InputError(
                f"{names} differ in their series, in the span of their records or in leads that "
                "are long beside that. Give the runs the same data and verification.leads."
            )
        if len({each.clock for each in cases}) > 1:
            raise InputError(f"{names} have different time steps. Verify them separately.")
        columns = [name for name in first.columns if all(name in each.columns for each in cases)]
        starts = reduce(np.intersect1d, (each.starts for each in cases))
        leads = reduce(np.intersect1d, (each.leads for each in cases))
        for noun, found in ("column", columns), ("start", starts), ("lead", leads):
            if not len(found):
                cure = "Verify them separately"
                if noun == "start":
                    cure += ", or as one folder if they are one forecaster's"
                raise InputError(f"{names:.200} have no {noun} in common. {cure}.")
        # Copies of more than the means would fill the memory.
        means = [
            replace(each, covariance=None, crps=None, ranks=None, tallies={}).select(
                starts, leads, columns
            )
            for each in cases
        ]
        if not (known := reduce(np.logical_and, (each.known for each in means))).any():
            raise InputError(
                f"{names} have no start with both a forecast from each and an outcome in the "
                "record. Use a record that covers the forecasts, or verify them separately."
            )
        steps = np.unique(means[0].valid[known])
        for other in means[1:]:
            if other.columns != means[0].columns or not np.allclose(
                other.observed_at(steps), means[0].observed_at(steps), rtol=1e-6, atol=0
            ):
                raise InputError(
                    f"{first.name} and {other.name} were verified against different data. "
                    "Use the same data file and columns for both."
                )
        rows, ahead = known.any(axis=1), known.any(axis=0)
        events: dict[str, FittedEvent] = {}
        for event in (event for each in means for event in each.events):
            events.setdefault(event.rule.name, event)
        first = replace(means[0], events=tuple(events.values()))
        return cls(first, columns, starts[rows], leads[ahead], known[rows][:, ahead])

    def cut(self, cases: Cases) -> Cases:
        """One of the forecasts on the shared cases alone, with the first's units and centre.

        Each event is that of the first forecast that has one of its name. A count of members is
        of no use if it was for other levels, as the terciles of another training period are.
        """
        part = cases.select(self.starts, self.leads, self.columns)
        mean = part.mean if self.known.all() else np.where(self.known[..., None], part.mean, np.nan)
        first, own = self.first, {each.rule.name: each for each in part.events}
        steps = np.arange(self.starts[0] + 1, self.starts[-1] + self.leads[-1] + 1)
        tallies = {
            name: part.tallies[name]
            for event in first.events
            if (name := event.rule.name) in part.tallies and event.agrees_with(own[name], steps)
        }
        shared: dict[str, Any] = {
            key: getattr(first, key) for key in ("scaling", "centre", "events")
        }
        return replace(part, mean=mean, tallies=tallies, **shared)


def common(cases: Sequence[Cases]) -> list[Cases]:
    """Cut forecasts to the columns, starts and leads that they all have, so that scores compare.

    Parameters
    ----------
    cases : sequence of Cases
        The forecasts, each beside what happened.

    Returns
    -------
    list of Cases
        The same forecasts, all with the units and the centre of the first.

    Examples
    --------
    >>> fewer = baselines(record, training, starts[:100], leads)[1]
    >>> [len(each.starts) for each in common([cases[0], match([fewer], record)])]
    [100, 100]
    """
    return list(map(Overlap.of(cases).cut, cases))


def events_of(events: Sequence[FittedEvent], columns: Sequence[str]) -> tuple[FittedEvent, ...]:
    """The events that need no other columns than these."""
    return tuple(each for each in events if set(each.rule.columns) <= set(columns))


def _trainings(cases: Cases) -> list[tuple[str, str]]:
    return [(each.rule.text, each.training) for each in cases.events]


def scaling_of(scaling: Scaling, columns: Any) -> Scaling:
    """The scaling of the columns that an index picks."""
    mean, deviation = np.array([scaling.mean, scaling.deviation])[:, columns].tolist()
    return Scaling(tuple(mean), tuple(deviation))
