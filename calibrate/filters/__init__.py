"""Where a forecast begins: smoothed observed variables, and filtered hidden ones."""

from calibrate.filters.filtering import filter_name, filtered_starts
from calibrate.filters.method import StartMethod
from calibrate.filters.ssa import Spectrum

__all__ = ["Spectrum", "StartMethod", "filter_name", "filtered_starts"]
