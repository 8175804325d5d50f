"""The information criterion from nearest-neighbour estimates, for data that is not Gaussian.

It is noisier and slower than the Gaussian form, and like it sees only the ensemble mean.
"""

import numpy as np

from calibrate import Prediction, Score
from calibrate.measures import nongaussian_information


def nongaussian_criterion(forecast: Prediction, observed: np.ndarray) -> float:
    return nongaussian_information(forecast.mean, observed).criterion


score = Score(nongaussian_criterion, needs="mean", log=True, tolerance=0.05)
