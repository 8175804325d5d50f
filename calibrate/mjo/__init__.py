"""All that is special to the Madden-Julian oscillation and its index."""

from calibrate.mjo.conventions import CONVENTIONS
from calibrate.mjo.phases import components, phase_probabilities

__all__ = ["CONVENTIONS", "components", "phase_probabilities"]
