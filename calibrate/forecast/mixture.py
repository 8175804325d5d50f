"""Forecasts that allow for the uncertainty of the parameters: a mixture over posterior draws."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibrate.arrays import Integers
from calibrate.data.forecasts import Forecasts
from calibrate.ensemble.noise import derived_seed
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster
from calibrate.forecast.hindcast import hindcast, with_members
from calibrate.forecast.posterior import Posterior

_MOST_DRAWS = 512
_VALUES_AT_ONCE = 8_000_000


def components(calibration: Calibration, posterior: Posterior) -> list[Calibration]:
    """A calibration for each of some draws, with its own noise and its share of the members."""
    pairs = calibration.ensemble.members // 2
    count = min(pairs, _MOST_DRAWS)
    return [
        with_members(calibration, 2 * ((pairs + k) // count)).model_copy(
            update={"parameters": drawn, "seed": derived_seed(calibration.seed, f"draw {k}")}
        )
        for k, drawn in enumerate(posterior.spaced(count))
    ]


def mixed_hindcast(
    parts: list[Calibration],
    forecaster: Forecaster,
    steps: Integers,
    leads: Integers,
    *,
    lookahead: bool,
    members: bool,
) -> Iterator[Forecasts]:
    """As `hindcast`, where each part filters its own start, and weighs as much as its members."""
    sizes, columns = [part.ensemble.members for part in parts], len(parts[0].columns)
    at_once = max(_VALUES_AT_ONCE // (len(leads) * columns * (columns + sum(sizes) * members)), 1)
    for first in range(0, len(steps), at_once):
        starts = steps[first : first + at_once]
        chunks = (
            hindcast(part, forecaster, starts, leads, lookahead=lookahead, members=members)
            for part in parts
        )
        yield _mixed((next(each).joined(*each) for each in chunks), sizes)


@np.errstate(over="ignore", invalid="ignore")
def _mixed(parts: Iterator[Forecasts], sizes: list[int]) -> Forecasts:
    """The covariance is the parts' own on average, plus that of their means."""
    total, pairs, first = sum(sizes), [], None
    shift = square = np.zeros(())
    for part, size in zip(parts, sizes, strict=True):
        first = first or part
        away = part.mean - first.mean  # which keeps the squares exact far from zero
        shift = shift + size / total * away
        if part.covariance is not None:
            square = square + size / total * (
                part.covariance + away[..., None] * away[..., None, :]
            )
        if part.members is not None:
            pairs.append(np.split(part.members, 2, axis=2))
    assert first
    covariance = square - shift[..., None] * shift[..., None, :]
    halves = [half for side in zip(*pairs, strict=True) for half in side]
    return replace(
        first,
        mean=first.mean + shift,
        covariance=None if first.covariance is None else covariance,
        members=np.concatenate(halves, axis=2) if halves else None,
        ensemble_size=total if first.ensemble_size else 0,
    )
