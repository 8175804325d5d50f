"""The fair energy score of the members: the CRPS for all columns at once."""

import numpy as np

from calibrate import Prediction, Score
from calibrate.measures import energy_score


def mean_energy_score(forecast: Prediction, observed: np.ndarray) -> float:
    return energy_score(forecast.members, observed, antithetic=forecast.antithetic).mean()


score = Score(mean_energy_score, needs="members")
