"""The root mean squared error of the ensemble mean, summed over columns.

It favours forecasts that fade to climatology, and leaves the spread arbitrary.
"""

from calibrate import Prediction, Score
from calibrate.arrays import Floats
from calibrate.measures import rmse


def ensemble_mean_rmse(forecast: Prediction, observed: Floats) -> float:
    return rmse(forecast.mean, observed)


score = Score(ensemble_mean_rmse, needs="mean")
