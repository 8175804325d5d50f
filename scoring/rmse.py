"""The root mean squared error of the ensemble mean, summed over columns.

It favours forecasts that fade to climatology, and leaves the spread arbitrary.
"""

import numpy as np

from calibrate import Prediction, Score
from calibrate.measures import rmse


def ensemble_mean_rmse(forecast: Prediction, observed: np.ndarray) -> float:
    return rmse(forecast.mean, observed)


score = Score(ensemble_mean_rmse, needs="mean")
