"""Forecasts that are not of the record as it is written: flipped, swapped, shifted or rescaled."""

import math

import numpy as np

from calibrate.arrays import Floats
from calibrate.verification.cases import Cases
from calibrate.verification.terms import ratio, scaled_pairs

_FEWEST_CASES = 10
_CLEAR = 4  # standard errors
_CLOSE = 0.6  # the correlation of a forecast that follows a column
_MOST_RATIO = 4  # of the variations of a forecast and of the column that it follows


def faults(cases: Cases) -> list[str]:
    """A sentence for each column that is plainly amiss at the first lead, where skill is best."""
    cases = cases.select(leads=cases.leads[:1])
    forecast, observed = (each[cases.known] for each in scaled_pairs(cases))
    if len(observed) < _FEWEST_CASES:
        return []
    found = (_fault(cases, k, forecast[:, k], observed) for k in range(len(cases.columns)))
    return [f"{cases.name}: {each}" for each in found if each]


def _fault(cases: Cases, place: int, forecast: Floats, observed: Floats) -> str | None:
    column, own = cases.columns[place], observed[:, place]
    at = f"at lead {cases.leads[0]}"
    correlations = [_correlation(forecast, each) for each in observed.T]
    best = int(np.argmax(np.abs(correlations)))
    if abs(correlations[best]) - abs(correlations[place]) < _CLOSE / 2:
        best = place  # columns that move together cannot be told apart
    r = correlations[best]
    independent = _independent(forecast, observed[:, best])
    if abs(r) > _CLOSE and r**2 * independent > _CLEAR**2 * (1 - r**2):
        if best != place:
            return (
                f"{column} looks swapped. It follows the record's {'-' * (r < 0)}"
                f"{cases.columns[best]}, with a correlation of {abs(r):.2f} {at}. Check the order "
                "and signs of the columns."
            )
        if r < 0:
            return (
                f"{column} seems to have the wrong sign. Its correlation with the record is "
                f"{r:.2f} {at}. Check the sign convention."
            )
        if not 1 / _MOST_RATIO < (size := forecast.std() / own.std()) < _MOST_RATIO:
            return (
                f"{column} seems to have the wrong scale. It varies {size:.3g} times as much as "
                f"the record {at}. Check its units."
            )
    offset = float(np.mean(forecast - own))
    variation = max(own.std(), np.std(forecast - own))
    if abs(offset) > variation * (1 + _CLEAR / math.sqrt(_independent(own, own))):
        return (
            f"{column} has a large offset. On average it lies "
            f"{abs(offset) * cases.scaling.deviation[place]:.3g} "
            f"{'below' if offset < 0 else 'above'} the record {at}. Check that both are anomalies "
            "or both are full values, in the same units."
        )
    return None


def _correlation(first: Floats, second: Floats) -> float:
    """Pearson's, and zero for a constant."""
    first, second = first - first[0], second - second[0]
    product = np.mean((first - first.mean()) * (second - second.mean()))
    return float(np.nan_to_num(ratio(product, first.std() * second.std())))


def _independent(first: Floats, second: Floats) -> float:
    """How many independent cases the products of two series are worth, by Bartlett's formula."""
    shared = max(math.prod(_correlation(each[1:], each[:-1]) for each in (first, second)), 0)
    return max(len(first) * (1 - shared) / (1 + shared), 1)
