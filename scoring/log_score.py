"""The Gaussian log score in nats: rewards an accurate mean and an honest covariance.

It is the mean of -ln N(observed; forecast mean, forecast covariance).
"""

from calibrate import Prediction, Score
from calibrate.arrays import Floats
from calibrate.measures import log_score


def mean_log_score(forecast: Prediction, observed: Floats) -> float:
    return log_score(forecast.mean, forecast.covariance, observed).mean()


score = Score(mean_log_score, needs="covariance", absolute_tolerance=0.05)
