"""Where a forecast begins: smoothed observed variables, and filtered hidden ones."""

from calibrate.starts.filtering import filter_name, filtered_starts
from calibrate.starts.method import StartMethod
from calibrate.starts.ssa import Spectrum

__all__ = ["Spectrum", "StartMethod", "filter_name", "filtered_starts"]
