"""The state at each step given the whole record, later values included."""

import numpy as np

from calibrate.arrays import Floats
from calibrate.filters.base import Estimates

_FLAT = 1e-12  # of the largest variance, among variables scaled to one


def smoothed(pairs: Estimates) -> tuple[Floats, Floats]:
    """Means and covariances, from a pass that kept each row's state with that of the row before.

    Going back from the last row, each state is regressed on the next (Rauch, Tung and Striebel
    1965). That is exact for a linear Gaussian model, and otherwise takes each pair as Gaussian.
    """
    size = pairs.mean.shape[1] // 2
    now, before = slice(size), slice(size, None)
    mean, covariance = pairs.mean[:, now].copy(), pairs.covariance[:, now, now].copy()
    joint = np.nan_to_num(pairs.covariance, posinf=0, neginf=0)
    deviations = np.sqrt(joint[:, now, now].diagonal(0, 1, 2).clip(0))
    units = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    scales = units[:, :, None] * units[:, None]
    gains = joint[:, before, now] @ (
        np.linalg.pinv(joint[:, now, now] * scales, _FLAT, True) * scales
    )
    for row in range(len(mean) - 1, 0, -1):
        gain, news = gains[row], covariance[row] - pairs.covariance[row, now, now]
        mean[row - 1] = pairs.mean[row, before] + gain @ (mean[row] - pairs.mean[row, now])
        covariance[row - 1] = pairs.covariance[row, before, before] + gain @ news @ gain.T
    return mean, covariance
