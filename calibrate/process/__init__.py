"""The model as it is stepped: schemes, the solver, noise and ensembles."""

from calibrate.process.integration import advance, integrate, sample
from calibrate.process.magnitudes import ORIGIN, Magnitudes, Precision, precision_for
from calibrate.process.noise import derived_seed
from calibrate.process.process import Process, Resolution
from calibrate.process.schemes import SCHEMES, SchemeName
from calibrate.process.states import States
from calibrate.process.timeline import Timeline

__all__ = [
    "ORIGIN",
    "SCHEMES",
    "Magnitudes",
    "Precision",
    "Process",
    "Resolution",
    "SchemeName",
    "States",
    "Timeline",
    "advance",
    "derived_seed",
    "integrate",
    "precision_for",
    "sample",
]
