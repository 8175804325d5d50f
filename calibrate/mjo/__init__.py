"""All that is special to the Madden-Julian oscillation and its index."""

from calibrate.mjo.conventions import CONVENTIONS
from calibrate.mjo.phases import components

__all__ = ["CONVENTIONS", "components"]
