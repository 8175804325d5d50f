"""A trial of a score on synthetic forecasts."""

import numpy as np

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.model import locate_error
from calibrate.score import Prediction, Score


def probe(score: Score, observed: Floats, spread: float = 1.0) -> float:
    """The score of synthetic forecasts of real outcomes, whose errors are `spread` too wide.

    It tells whether a score runs, whether it has changed, and whether it sees the spread.
    """
    starts, columns = observed.shape
    deviation, random = observed.std(axis=0), np.random.default_rng(0)
    mean = observed + deviation * random.standard_normal(observed.shape)
    half = spread * deviation * random.standard_normal((starts, 8, columns))
    forecast = Prediction(
        mean,
        None
        if score.needs == "mean"
        else np.tile(np.diag((spread * deviation) ** 2), (starts, 1, 1)),
        mean[:, None] + np.hstack([half, -half]) if score.needs == "members" else None,
        antithetic=True,
    )
    try:
        with np.errstate(all="ignore"):
            return score(forecast, observed)
    except Exception as error:
        raise InputError(locate_error(error, score.function)) from error
