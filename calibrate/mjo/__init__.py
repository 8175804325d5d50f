"""All that is special to the Madden-Julian oscillation and its index."""

from calibrate.mjo.phases import components, phase_probabilities

__all__ = ["components", "phase_probabilities"]
