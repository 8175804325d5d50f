"""A model's own predictability (DelSole 2004): what it claims to know, verified or not."""

from calibrate.predictability.assessment import assess
from calibrate.predictability.gaussian import (
    Components,
    Gaussian,
    dispersion,
    predictable_components,
    predictive_information,
    signal,
)
from calibrate.predictability.linear import LinearSystem

__all__ = [
    "Components",
    "Gaussian",
    "LinearSystem",
    "assess",
    "dispersion",
    "predictable_components",
    "predictive_information",
    "signal",
]
