"""The state along a record: a file for each filter, and SSA for the observed variables."""

from calibrate.filters.base import Estimates, Filter, FilterName, FilterSettings
from calibrate.filters.choice import FILTERS, choose_filter, run_filter
from calibrate.filters.ssa import Spectrum
from calibrate.filters.start_method import StartMethod

__all__ = [
    "FILTERS",
    "Estimates",
    "Filter",
    "FilterName",
    "FilterSettings",
    "Spectrum",
    "StartMethod",
    "choose_filter",
    "run_filter",
]
