"""Chen and Majda's (2015) criterion: small error, the right amplitude, much shared information.

It sees only the ensemble mean, so it leaves the spread arbitrary.
"""

import numpy as np

from calibrate import Prediction, Score
from calibrate.measures import information


def information_criterion(forecast: Prediction, observed: np.ndarray) -> float:
    return information(forecast.mean, observed).criterion


score = Score(information_criterion, needs="mean", log=True)
