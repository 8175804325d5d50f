"""One forecast beside what happened, in a form small enough to keep."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.data import Clock, Record, Scaling
from calibrate.errors import InputError
from calibrate.measures import Sampling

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


@dataclass(frozen=True, eq=False)
class Cases:
    """A case is one start and one lead. Starts and leads ascend; values are in the data's units.

    `mean`, `crps` and `ranks` are (starts, leads, columns), `covariance` has columns twice.
    A rank counts how many of the `members` lay below the outcome. `scaling` gives the units of
    the scores, and `record` holds the outcomes, also in columns that were not forecast.
    `diverged` counts the starts at which climatology stands in for some of the forecast.
    `ensemble_sizes` is (starts, leads) and counts the members behind each mean and covariance, as
    `Sampling` does. Without a `centre`, anomalies are from the mean of the `scaling`.
    A value of the record became known `delay` steps after its date.
    """

    name: str
    columns: tuple[str, ...]
    scaling: Scaling
    record: Record
    starts: Integers
    leads: Integers
    mean: Floats
    covariance: Floats | None = None
    crps: Floats | None = None
    ranks: Integers | None = None
    members: int = 0
    diverged: int = 0
    lookahead: bool = False
    synthetic: bool = False
    ensemble_sizes: Integers | None = None
    antithetic: bool = False
    centre: Centre | None = None
    delay: int = 0

    @property
    def clock(self) -> Clock:
        return self.record.clock

    @property
    def is_mjo(self) -> bool:
        """Whether both components of an MJO index were forecast."""
        return self.record.is_mjo and self.columns == self.record.columns

    @property
    def valid(self) -> Integers:
        """The step at which each case verifies, (starts, leads)."""
        return self.starts[:, None] + self.leads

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
        if (sizes := self.ensemble_sizes) is None or not sizes.size:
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

    def describe_centre(self) -> str:
        if self.centre:
            return self.centre.description
        return "the training mean" if any(self.scaling.mean) else "zero, with no centring"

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

    def select(
        self,
        starts: ArrayLike | None = None,
        leads: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
    ) -> Self:
        """The cases at those of the given starts, leads and columns that exist. None keeps all."""
        rows, ahead = _among(self.starts, starts), _among(self.leads, leads)
        kept = _among(np.array(self.columns), columns)

        def cut(values: Any) -> Any:
            return None if values is None else values[rows][:, ahead][:, :, kept]

        return replace(
            self,
            starts=self.starts[rows],
            leads=self.leads[ahead],
            columns=tuple(np.array(self.columns)[kept].tolist()),
            scaling=scaling_of(self.scaling, kept),
            mean=cut(self.mean),
            covariance=None if self.covariance is None else cut(self.covariance)[..., kept],
            crps=cut(self.crps),
            ranks=cut(self.ranks),
            ensemble_sizes=None
            if (sizes := self.ensemble_sizes) is None
            else sizes[rows][:, ahead],
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Arrays for `np.savez`, none of which needs pickling."""
        centre = self.centre
        description = {
            "name": self.name,
            "columns": self.columns,
            "scaling": [self.scaling.mean, self.scaling.deviation],
            "members": self.members,
            "diverged": self.diverged,
            "lookahead": self.lookahead,
            "synthetic": self.synthetic,
            "antithetic": self.antithetic,
            "delay": self.delay,
            "centre": centre and [centre.description, centre.columns, centre.first],
            "clock": {key: np.array(value).item() for key, value in asdict(self.clock).items()},
            "record": [self.record.columns, self.record.first],
        }
        arrays = {
            "description": np.array(json.dumps(description)),
            "record": self.record.values,
            "starts": self.starts,
            "leads": self.leads,
            "mean": _once_if_repeated(self.mean),
            "covariance": _once_if_repeated(self.covariance),
            "ensemble_sizes": _once_if_repeated(self.ensemble_sizes),
            "centre": centre.curves if centre else None,
            "crps": self.crps,
            "ranks": self.ranks,
        }
        return {key: values for key, values in arrays.items() if values is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        fields = json.loads(str(arrays["description"]))
        (columns, first), clock = fields["record"], Clock(**fields.pop("clock"))
        fields |= {
            "columns": tuple(fields["columns"]),
            "scaling": Scaling(*map(tuple, fields["scaling"])),
            "record": Record(
                arrays["record"], tuple(columns), first, clock, synthetic=fields["synthetic"]
            ),
            "starts": arrays["starts"],
            "leads": arrays["leads"],
        }
        if fields.get("centre"):
            text, names, begin = fields["centre"]
            fields["centre"] = Centre(text, tuple(names), begin, arrays["centre"])
        for key in {"mean", "covariance", "crps", "ranks", "ensemble_sizes"} & set(arrays):
            values = arrays[key]
            fields[key] = np.broadcast_to(values, (len(fields["starts"]), *values.shape[1:]))
        return cls(**fields)


def shared(cases: Sequence[Cases]) -> tuple[list[str], Integers, Integers]:
    """The columns that all forecasts have, and the starts and leads with a case known to all."""
    if not cases:
        raise InputError("There is no forecast to compare. Give at least one.")
    names = ", ".join(dict.fromkeys(each.name for each in cases))
    if len({each.clock for each in cases}) > 1:
        raise InputError(f"{names} have different time steps. Verify them separately.")
    columns = [name for name in cases[0].columns if all(name in each.columns for each in cases)]
    starts = reduce(_in_both, (each.starts for each in cases))
    leads = reduce(_in_both, (each.leads for each in cases))
    for noun, found in ("column", columns), ("start", starts), ("lead", leads):
        if not len(found):
            raise InputError(f"{names} have no {noun} in common. Verify them separately.")
    means = (replace(each, covariance=None, crps=None, ranks=None) for each in cases)
    known = reduce(np.logical_and, (each.select(starts, leads, columns).known for each in means))
    if not known.any():
        raise InputError(
            f"{names} have no start with both a forecast from each and an outcome in the record. "
            "Use a record that covers the forecasts, or verify them separately."
        )
    return columns, starts[known.any(axis=1)], leads[known.any(axis=0)]


def common(cases: Sequence[Cases]) -> list[Cases]:
    """Cut forecasts to the columns and cases that all have, with the first's units and centre."""
    columns, starts, leads = shared(cases)
    cases = [each.select(starts, leads, columns) for each in cases]
    known = reduce(np.logical_and, (each.known for each in cases))
    _require_same_outcomes(cases, np.unique(cases[0].valid[known]))
    if not known.all():
        cases = [
            replace(each, mean=np.where(known[..., None], each.mean, np.nan)) for each in cases
        ]
    return [replace(each, scaling=cases[0].scaling, centre=cases[0].centre) for each in cases]


def scaling_of(scaling: Scaling, columns: Any) -> Scaling:
    """The scaling of the columns that an index picks."""
    mean, deviation = np.array([scaling.mean, scaling.deviation])[:, columns].tolist()
    return Scaling(tuple(mean), tuple(deviation))


def _require_same_outcomes(cases: Sequence[Cases], steps: Integers) -> None:
    first, outcomes = cases[0], cases[0].observed_at(steps)
    for other in cases[1:]:
        if other.columns != first.columns or not np.allclose(
            other.observed_at(steps), outcomes, rtol=1e-6, atol=0
        ):
            raise InputError(
                f"{first.name} and {other.name} were verified against different data. "
                "Use the same data file and columns for both."
            )


def _in_both(first: Integers, second: Integers) -> Integers:
    return first[_among(first, second)]


def _among(values: NDArray[Any], wanted: ArrayLike | None) -> slice | Mask:
    """An index that copies nothing where everything is wanted."""
    if wanted is None or (found := np.isin(values, wanted)).all():
        return slice(None)
    return found


def _once_if_repeated(values: NDArray[Any] | None) -> NDArray[Any] | None:
    return values[:1] if values is not None and (values == values[:1]).all() else values
