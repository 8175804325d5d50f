"""A model's members, widened or narrowed to another spread without losing their shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.forecast.spread import root
from calibrate.record.forecasts import Forecasts

_ROUNDS = 4


@np.errstate(all="ignore")
def in_shape_of(issued: Forecasts, own: Floats, floors: Sequence[float | None]) -> Forecasts:
    """The issued forecasts with the model's `own` members, moved to their mean and covariance.

    A column with a floor keeps to it, since its members are raised to a power and not stretched.
    Where the model's members do not differ, the issued ones stay.
    """
    assert issued.covariance is not None and issued.members is not None
    paths = own.mT  # with the members innermost, where products are quick
    away = paths - paths.mean(axis=-1, keepdims=True)
    sample = np.vecdot(away[..., None, :], away[..., None, :, :]).astype(float) / paths.shape[-1]
    usable = np.isfinite(sample + issued.covariance).all(axis=(2, 3))
    usable &= (sample.diagonal(0, 2, 3) > 0).all(axis=2)
    stretch = np.full(sample.shape, np.nan, away.dtype)
    stretch[usable] = root(issued.covariance[usable]) @ root(sample[usable], inverse=True)
    moved = stretch @ away
    moved += issued.mean[..., None].astype(moved.dtype)  # which was enough for the model's own
    for k, floor in enumerate(floors):
        if floor is not None:
            above = (paths[:, :, k] - floor).clip(0).astype(float)
            mean, variance = issued.mean[..., k, None] - floor, issued.covariance[..., k, k, None]
            found = floor + _raised(above, mean, variance)
            moved[:, :, k] = np.where(np.isfinite(found), found, moved[:, :, k])
    moved[~usable] = issued.members[~usable].mT
    return replace(issued, members=moved.mT)


def _raised(values: Floats, mean: Floats, variance: Floats) -> Floats:
    """A multiple of a power of each row of values, with this mean and nearly this variance."""
    for _ in range(_ROUNDS):  # One would do for lognormal values.
        values = values / values.mean(axis=-1, keepdims=True)
        ratio = np.log1p(variance / mean**2) / np.log1p(values.var(axis=-1, keepdims=True))
        values = values ** np.sqrt(ratio)
    return values * (mean / values.mean(axis=-1, keepdims=True))
