"""What the regression and relevance baselines know at a start: the last two known steps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrate.arrays import Floats, Integers, complete
from calibrate.data import Record
from calibrate.measures.information import NEGLIGIBLE


def attributes(record: Record, steps: Integers) -> Floats:
    return np.hstack([record.at(steps), record.at(steps - 1)])


def known_by(training: range, start: int, delay: int) -> range:
    """Training that precedes a start, less its last steps if they were not yet known by then."""
    if training.stop > start:
        return training
    return range(training.start, min(training.stop, start - delay + 1))


def usable_steps(past: Record) -> Integers:
    """The steps of a training record whose attributes are all there."""
    return past.steps[complete(attributes(past, past.steps))]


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


def fewest_cases(record: Record) -> int:
    """Enough for an intercept, the attributes and a covariance of the residuals."""
    return 3 * len(record.columns) + 2
