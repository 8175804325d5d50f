"""The state along a record: a file for each filter, and SSA for the observed variables."""

from calibrate.filters.base import Estimates, Filter, FilterName, FilterSettings, Request, Series
from calibrate.filters.choice import FILTERS, choose_filter, filter_along
from calibrate.filters.ssa import Spectrum
from calibrate.filters.start_method import StartMethod
from calibrate.filters.starts import Starts

__all__ = [
    "FILTERS",
    "Estimates",
    "Filter",
    "FilterName",
    "FilterSettings",
    "Request",
    "Series",
    "Spectrum",
    "StartMethod",
    "Starts",
    "choose_filter",
    "filter_along",
]
