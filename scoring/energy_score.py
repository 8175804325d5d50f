"""The fair energy score of the members: the CRPS for all columns at once."""

from calibrate import Prediction, Score
from calibrate.arrays import Floats
from calibrate.measures import energy_score


def mean_energy_score(forecast: Prediction, observed: Floats) -> float:
    return energy_score(forecast.members, observed, antithetic=forecast.antithetic).mean()


score = Score(mean_energy_score, needs="members")
