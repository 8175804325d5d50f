"""Forecasts that are not of the record as it is written: flipped, swapped, shifted or rescaled."""

import math
from typing import Literal, NamedTuple

import numpy as np

from calibrate.arrays import Floats
from calibrate.measures import correlation
from calibrate.verification.cases import Cases
from calibrate.verification.terms import scaled_pairs

_FEWEST_CASES = 10
_CLEAR = 4  # standard errors
_CLOSE = 0.6  # the correlation of a forecast that follows a column
_MOST_RATIO = 4  # of the variations of a forecast and of the column that it follows


class Fault(NamedTuple):
    """`size` is the correlation with the column `followed`, the ratio of scales or the offset."""

    forecast: str
    column: str
    lead: int
    kind: Literal["swapped", "sign", "scale", "offset"]
    size: float
    followed: str


def faults(cases: Cases) -> list[Fault]:
    """The columns that are plainly amiss at the first lead, where skill is best."""
    cases = cases.select(leads=cases.leads[:1])
    forecast, observed = (each[cases.known] for each in scaled_pairs(cases))
    if len(observed) < _FEWEST_CASES:
        return []
    found = (_fault(cases, k, forecast[:, k], observed) for k in range(len(cases.columns)))
    return [each for each in found if each]


def _fault(cases: Cases, place: int, forecast: Floats, observed: Floats) -> Fault | None:
    own, where = observed[:, place], (cases.name, cases.columns[place], int(cases.leads[0]))
    correlations = [_correlation(forecast, each) for each in observed.T]
    best = int(np.argmax(np.abs(correlations)))
    if abs(correlations[best]) - abs(correlations[place]) < _CLOSE / 2:
        best = place  # columns that move together cannot be told apart
    r, followed = correlations[best], cases.columns[best]
    independent = _independent(forecast, observed[:, best])
    if abs(r) > _CLOSE and r**2 * independent > _CLEAR**2 * (1 - r**2):
        if best != place or r < 0:
            return Fault(*where, "swapped" if best != place else "sign", r, followed)
        if not 1 / _MOST_RATIO < (size := forecast.std() / own.std()) < _MOST_RATIO:
            return Fault(*where, "scale", float(size), followed)
    offset = float(np.mean(forecast - own))
    variation = max(own.std(), np.std(forecast - own))
    if abs(offset) > variation * (1 + _CLEAR / math.sqrt(_independent(own, own))):
        return Fault(*where, "offset", offset * cases.scaling.deviation[place], followed)
    return None


def _correlation(first: Floats, second: Floats) -> float:
    """Pearson's, and zero for a constant."""
    first, second = first - first[0], second - second[0]
    return float(np.nan_to_num(correlation(first - first.mean(), second - second.mean())))


def _independent(first: Floats, second: Floats) -> float:
    """How many independent cases the products of two series are worth, by Bartlett's formula."""
    shared = max(math.prod(_correlation(each[1:], each[:-1]) for each in (first, second)), 0)
    return max(len(first) * (1 - shared) / (1 + shared), 1)
