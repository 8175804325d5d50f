"""The state at a forecast's start: smoothed observed variables, and filtered hidden ones."""

from calibrate.filters.base import Filter
from calibrate.filters.conditional_gaussian import ConditionalGaussian
from calibrate.filters.ensemble_kalman import EnsembleKalman
from calibrate.filters.ssa import Spectrum
from calibrate.filters.start_method import StartMethod
from calibrate.model import Equations

# A model gets the first that applies to it.
FILTERS: tuple[type[Filter], ...] = (Filter, ConditionalGaussian, EnsembleKalman)


def filter_for(equations: Equations) -> type[Filter]:
    return next(each for each in FILTERS if each.applies(equations))


__all__ = ["Filter", "Spectrum", "StartMethod", "filter_for"]
