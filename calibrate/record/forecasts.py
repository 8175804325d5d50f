"""Forecasts in memory, whoever made them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.record import Clock

ALL = slice(None)
MARKS = ("lookahead", "tuned_with_lookahead", "synthetic", "antithetic")


class Stamp(NamedTuple):
    """What made a forecast, as text under the names that it has in a file, or else empty."""

    calibrate_version: str
    calibration_hash: str
    data_hash: str
    data_delay: str


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Forecasts in the data's own units. Lead L from step s verifies at step s + L.

    `mean` is (starts, leads, columns), `covariance` (starts, leads, columns, columns) and
    `members` (starts, leads, members, columns), paired as in `Prediction` if `antithetic`.
    `ensemble_size` is the number of members from which the mean and covariance were estimated,
    whether or not they are kept, and 0 if those are exact.
    A long hindcast with members travels as an iterable of these, each holding some starts.
    """

    AXES: ClassVar[dict[str, tuple[str, ...]]] = {
        "starts": ("start",),
        "leads": ("lead",),
        "mean": ("start", "lead", "column"),
        "covariance": ("start", "lead", "column", "column"),
        "members": ("start", "lead", "member", "column"),
    }

    name: str
    columns: tuple[str, ...]
    clock: Clock
    starts: Integers
    leads: Integers
    mean: Floats
    covariance: Floats | None = None
    members: Floats | None = None
    antithetic: bool = False
    ensemble_size: int = 0
    lookahead: bool = False
    tuned_with_lookahead: bool = False
    synthetic: bool = False
    stamp: Stamp | None = None

    @property
    def valid(self) -> Integers:
        """The step at which each forecast verifies, (starts, leads)."""
        return self.starts[:, None] + self.leads

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """Those of the fields in `AXES` that are there."""
        return {key: getattr(self, key) for key in self.AXES if getattr(self, key) is not None}

    def take(self, start: Any = ALL, lead: Any = ALL, column: Any = ALL) -> Self:
        """The part that a slice, a mask or a list of places picks along each axis."""
        picks = {"start": start, "lead": lead, "column": column}
        fields: dict[str, Any] = self.arrays
        for key in fields:
            for depth, axis in enumerate(self.AXES[key]):
                fields[key] = _picked(fields[key], depth, picks.get(axis, ALL))
        return replace(self, columns=tuple(np.array(self.columns)[column].tolist()), **fields)

    def select(
        self,
        starts: ArrayLike | None = None,
        leads: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
    ) -> Self:
        """The part at those of the given starts, leads and columns that exist. None keeps all."""
        return self.take(
            _among(self.starts, starts), _among(self.leads, leads), _among(self.columns, columns)
        )

    def at_leads(self, leads: Integers) -> Self:
        """The forecasts at exactly these ascending leads, with NaN at those that it lacks."""
        given = np.isin(leads, self.leads)
        part = self.select(leads=leads)
        if given.all():
            return part
        fields: dict[str, Any] = {"leads": leads}
        for key, values in part.arrays.items():
            if values.ndim > 1:
                shape = len(values), len(leads), *values.shape[2:]
                fields[key] = np.full(shape, np.nan, values.dtype)
                fields[key][:, given] = values
        return replace(part, **fields)

    def joined(self, *others: Self) -> Self:
        """This and other starts of the same forecast, in order. What any part lacks is dropped."""
        if any(p.columns != self.columns or list(p.leads) != list(self.leads) for p in others):
            raise InputError(f"{self.name}: give every start the same leads and columns.")
        fields: dict[str, Any] = {}
        for key in self.arrays.keys() - {"leads"} if others else ():
            pieces = [getattr(part, key) for part in (self, *others)]
            fields[key] = None if any(each is None for each in pieces) else np.concatenate(pieces)
        for mark in MARKS:
            fields[mark] = any(getattr(part, mark) for part in (self, *others))
        whole = replace(self, **fields)
        starts, counts = np.unique(whole.starts, return_counts=True)
        if counts.max() > 1:
            repeated = self.clock.label(starts[counts.argmax()])
            raise InputError(f"{self.name} starts more than once on {repeated}. Keep one of them.")
        return whole.take(ascending(whole.starts))


@dataclass(frozen=True, eq=False, kw_only=True)
class WithProbabilities(Forecasts):
    """Forecasts with a probability for each name in `meanings`, NaN where it does not apply."""

    AXES: ClassVar[dict[str, tuple[str, ...]]] = Forecasts.AXES | {
        "probabilities": ("start", "lead", "category")
    }

    probabilities: Floats
    meanings: dict[str, str]


def ascending(values: ArrayLike) -> slice | Integers:
    """An index that sorts the values, and copies nothing if they are in order."""
    return ALL if (np.diff(values) > 0).all() else np.argsort(values)


def _picked(values: Any, axis: int, pick: Any) -> Any:
    """What all starts share, as a baseline's covariances, is not copied for each of them."""
    if axis or not isinstance(values, np.ndarray) or values.strides[0] or len(values) < 2:
        return values[(ALL,) * axis + (pick,)]
    return np.broadcast_to(values[0], np.arange(len(values))[pick].shape + values.shape[1:])


def _among(values: ArrayLike, wanted: ArrayLike | None) -> Any:
    """An index that copies nothing where everything is wanted."""
    return ALL if wanted is None or (found := np.isin(values, wanted)).all() else found
