"""The shift and the factor that take each column to a model's or a score's units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrate.arrays import Floats, complete
from calibrate.errors import InputError
from calibrate.record.record import Record


@dataclass(frozen=True)
class Scaling:
    """The map from the data's own units to those of models and scores.

        scaled = (value - mean) / deviation

    Parameters
    ----------
    mean, deviation : tuple of float
        A number for each column.

    Examples
    --------
    >>> scaling = Scaling(mean=(10.0,), deviation=(2.0,))
    """

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def identity(cls, columns: int) -> Self:
        return cls((0.0,) * columns, (1.0,) * columns)

    @classmethod
    def fit(cls, record: Record, period: range) -> Self:
        """Find the scaling that gives each column a mean of 0 and a standard deviation of 1.

        It uses the rows that are complete. If those are too few, each column uses all its own
        values.

        Parameters
        ----------
        record : Record
            The data.
        period : range
            The steps to use, which are usually those of training.

        Returns
        -------
        Scaling
            The mean and the standard deviation of each column.

        Examples
        --------
        >>> Scaling.fit(Record(np.array([[8.0], [12.0], [99.0]]), ("x",)), range(2))
        Scaling(mean=(10.0,), deviation=(2.0,))
        """
        values = record.at(period)
        if _varies(rows := values[complete(values)]):
            return cls(tuple(rows.mean(axis=0).tolist()), tuple(rows.std(axis=0).tolist()))
        columns = [column[np.isfinite(column)] for column in values.T]
        if flat := [n for n, c in zip(record.columns, columns, strict=True) if not _varies(c)]:
            where = "in every series" if record.series else f"from {record.clock.describe(period)}"
            raise InputError(
                f"{record.source}: {flat[0]} is missing or constant {where}. "
                "Choose another training period."
            )
        return cls(tuple(float(c.mean()) for c in columns), tuple(float(c.std()) for c in columns))

    def centred(self) -> Self:
        """Anomalies in the data's own units."""
        return replace(self, deviation=(1.0,) * len(self.mean))

    def apply(self, values: Floats) -> Floats:
        return (values - np.array(self.mean, values.dtype)) / np.array(self.deviation, values.dtype)

    def undo(self, values: Floats) -> Floats:
        return values * np.array(self.deviation, values.dtype) + np.array(self.mean, values.dtype)

    def applied_to(self, record: Record) -> Record:
        runs = record.guidance
        guidance = runs and runs.in_units(record.columns, self.mean, self.deviation)
        return replace(record.with_values(self.apply(record.values)), guidance=guidance)


def _varies(values: Floats) -> bool:
    return len(values) > 1 and bool(np.ptp(values, axis=0).all())
