"""What the regression and relevance baselines know at a start: the last two known steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrate.arrays import Floats, Integers, complete
from calibrate.measures.information import NEGLIGIBLE
from calibrate.record import Record
from calibrate.verification.climate import Climate


@dataclass(frozen=True, eq=False)
class Attributes:
    """The `anomalies` of the targets, then those of the predictors, and which are also `lagged`.

    A predictor that mostly repeats itself, as a monthly value does in a daily record, is not.
    """

    anomalies: Record
    lagged: Integers

    @classmethod
    def of(cls, anomalies: Record, training: range, others: Sequence[Record] = ()) -> Self:
        """Each of the `others` that varies in training is added, less its own cycle and trend."""
        parts, lagged = [anomalies], [True] * len(anomalies.columns)
        for other in others:
            past = other.within(training)
            if len(seen := past.values[complete(past.values), 0]) > 1 and np.ptp(seen):
                parts.append(Climate.of_training(past).removed_from(other))
                lagged.append(int(np.count_nonzero(np.diff(seen))) > len(seen) / 2)
        values = np.hstack([each.values for each in parts])
        columns = tuple(name for each in parts for name in each.columns)
        return cls(replace(anomalies, values=values, columns=columns), np.flatnonzero(lagged))

    def at(self, steps: Integers) -> Floats:
        return np.hstack([self.anomalies.at(steps), self.anomalies.at(steps - 1)[:, self.lagged]])

    def within(self, period: range) -> Self:
        return replace(self, anomalies=self.anomalies.within(period))

    @property
    def usable_steps(self) -> Integers:
        """The steps whose attributes are all there."""
        return self.anomalies.steps[complete(self.at(self.anomalies.steps))]

    def fewest_cases(self, targets: int) -> int:
        """Enough for an intercept, the attributes and a covariance of the residuals."""
        return len(self.anomalies.columns) + len(self.lagged) + targets + 2


def predictors(record: Record, targets: Sequence[str]) -> list[Record]:
    """Each column that is no target, and each input, as a record of its own."""
    times = record.clock.time(record.steps)
    return [record.only([name]) for name in record.columns if name not in targets] + [
        replace(record, values=each.at(times)[:, None], columns=(each.name,))
        for each in record.inputs
    ]


def known_by(training: range, start: int, delay: int) -> range:
    """Training that precedes a start, less its last steps if they were not yet known by then."""
    if training.stop > start:
        return training
    return range(training.start, min(training.stop, start - delay + 1))


@dataclass(frozen=True, eq=False)
class Whitening:
    """The map after which attributes have zero mean and unit covariance: z' V^-1 z is z.z."""

    centre: Floats
    matrix: Floats

    @classmethod
    def fit(cls, values: Floats) -> Self:
        """Directions in which the values do not vary are dropped."""
        anomalies = values - values[0]
        anomalies -= anomalies.mean(axis=0)
        covariance = anomalies.T @ anomalies / (len(values) - 1)
        deviations = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        variances, directions = np.linalg.eigh(covariance / np.outer(deviations, deviations))
        kept = variances > NEGLIGIBLE
        matrix = directions[:, kept] / np.sqrt(variances[kept]) / deviations[:, None]
        return cls(values.mean(axis=0), matrix)

    def __call__(self, values: Floats) -> Floats:
        return (values - self.centre) @ self.matrix
