"""The draws of a calibration's parameters, over which its forecasts are averaged."""

import math
from typing import TYPE_CHECKING

import numpy as np
import scipy

from calibrate.model.parameters import SPREAD
from calibrate.model.space import in_series

if TYPE_CHECKING:
    from calibrate.forecast.calibration import Calibration

DRAWS_OF_EFFECTS = 64
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_FOR_ONE_VALUE = 16, 256, 4_096


def draws_wanted(calibration: "Calibration") -> int:
    """The fewer values there were for each parameter, the more of a forecast's spread they make.

    A model without noise in its dynamics owes all the spread of its state to them, and a random
    effect is known only from its own series.
    """
    if calibration.spread == "errors" and not calibration.by_likelihood:
        return 0
    wanted = _DRAWS_FOR_ONE_VALUE * len(calibration.ranges) // calibration.score.starts
    if calibration.equations.has_one_path or calibration.effects:
        wanted = max(wanted, DRAWS_OF_EFFECTS)
    return min(2 ** (wanted.bit_length() - 1), _MOST_DRAWS) if wanted >= _FEWEST_DRAWS else 0


def scattered(calibration: "Calibration") -> list[dict[str, float]]:
    """The `scatter` is each draw's offset along each range, so it follows an edited value.

    Random effects are uncertain even if all shared parameters are known.
    """
    columns, parameters = {}, calibration.parameters
    for name, offsets in calibration.scatter.items():
        bounds, value = calibration.ranges[name], parameters[name]
        if bounds.low <= value <= bounds.high:
            columns[name] = [bounds.value(bounds.position(value) + each) for each in offsets]
    if calibration.effects and not columns:
        return [parameters] * DRAWS_OF_EFFECTS
    rows = zip(*columns.values(), strict=True)
    return [parameters | dict(zip(columns, row, strict=True)) for row in rows]


def with_effects(
    calibration: "Calibration", series: str | None, draws: list[dict[str, float]]
) -> list[dict[str, float]]:
    """Draws with random effects too: a fitted series' own, or else from the population."""
    draws = [calibration.parameters | each for each in draws]
    random = np.random.default_rng(calibration.seed)
    for name in calibration.effects:
        if series is None:
            normals = scipy.special.ndtri((random.permutation(len(draws)) + 0.5) / len(draws))
            key, shifts = name, normals * [each[name + SPREAD] for each in draws]
        else:
            key = in_series(name, series)
            shifts = np.resize(calibration.own_scatter.get(key, 0.0), len(draws))
        log = calibration.per_series[name] == "lognormal"
        for draw, shift in zip(draws, shifts.tolist(), strict=True):
            draw[key] = draw[key] * math.exp(shift) if log else draw[key] + shift
    return draws
