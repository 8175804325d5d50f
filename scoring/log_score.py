"""The Gaussian log score in nats: rewards an accurate mean and an honest covariance.

It is the mean of -ln N(observed; forecast mean, forecast covariance), made fair for the size of the
ensemble: on average it equals the score that unlimited members would get.
"""

import numpy as np

from calibrate import InputError, Prediction, Score
from calibrate.measures import Sampling, log_score


def mean_log_score(forecast: Prediction, observed: np.ndarray) -> float:
    sampling = Sampling(forecast.ensemble_size, forecast.antithetic)
    if 0 < forecast.ensemble_size < (fewest := sampling.fewest_for_log_score(observed.shape[-1])):
        raise InputError(
            f"The log score of these columns needs at least {fewest} members, not "
            f"{forecast.ensemble_size}. Give [ensemble] more members."
        )
    return log_score(forecast.mean, forecast.covariance, observed, sampling).mean()


score = Score(mean_log_score, needs="covariance", absolute_tolerance=0.05)
