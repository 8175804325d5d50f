"""The fair continuous ranked probability score of the members, averaged over columns.

It assumes no shape of distribution, but does not see how the columns vary together.
"""

from calibrate import Prediction, Score
from calibrate.arrays import Floats
from calibrate.measures import ensemble_crps


def crps(forecast: Prediction, observed: Floats) -> float:
    return ensemble_crps(forecast.members, observed, antithetic=forecast.antithetic).mean()


score = Score(crps, needs="members")
