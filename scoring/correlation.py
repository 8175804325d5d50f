"""The bivariate correlation of the ensemble mean with what happened. Higher is better.

It is blind to amplitude, so it leaves both the damping and the spread arbitrary.
"""

import numpy as np

from calibrate import Prediction, Score
from calibrate.measures import correlation


def ensemble_mean_correlation(forecast: Prediction, observed: np.ndarray) -> float:
    return correlation(forecast.mean, observed)


score = Score(ensemble_mean_correlation, direction="maximize", absolute_tolerance=0.01)
