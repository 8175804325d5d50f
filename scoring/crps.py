"""The fair continuous ranked probability score of the members, averaged over columns.

It assumes no shape of distribution, but does not see how the columns vary together.
"""

import numpy as np

from calibrate import Prediction, Score
from calibrate.measures import ensemble_crps


def crps(forecast: Prediction, observed: np.ndarray) -> float:
    return ensemble_crps(forecast.members, observed, antithetic=forecast.antithetic).mean()


score = Score(crps, needs="members")
