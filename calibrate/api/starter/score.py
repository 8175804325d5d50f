"""The squared error of the mean, plus a penalty where the spread does not match that error."""

import numpy as np

from calibrate import Prediction, Score


def error_and_spread(forecast: Prediction, observed: np.ndarray) -> float:
    # Called for one lead at a time. forecast.mean and observed are (starts, columns), and
    # forecast.covariance is (starts, columns, columns).
    error = np.mean(np.sum((forecast.mean - observed) ** 2, axis=1))
    variance = np.mean(np.trace(forecast.covariance, axis1=1, axis2=2))
    return error + (np.sqrt(error) - np.sqrt(variance)) ** 2


# needs: "mean", "covariance" or "members". Scores are minimized unless direction="maximize".
score = Score(error_and_spread, needs="covariance")
