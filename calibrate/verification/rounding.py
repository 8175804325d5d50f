"""Dropping the digits that no score can see, so that stored forecasts compress well."""

from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.measures.ellipses import standardized
from calibrate.verification.cases import Cases
from calibrate.verification.terms import scaled_pairs

_PRECISION = 2.0**-15


@np.errstate(all="ignore")
def rounded(cases: Cases) -> Cases:
    """The same forecast, with values that differ by about 1e-5 of their variation, in any units.

    Each value is rounded against the narrowest direction of the distribution that it belongs to.
    So a forecast that is constant, perfect or singular is not rounded at all, and stays so.
    """
    pairs, known = np.concatenate(scaled_pairs(cases), axis=-1), cases.known[..., None]
    means = np.sum(pairs, axis=0, where=known) / known.sum(axis=0)
    pairs = np.where(known, pairs - means, 0).swapaxes(0, 1)
    deviations, correlation = standardized(pairs.mT @ pairs / len(cases.starts))
    narrowest = np.sqrt(np.linalg.eigvalsh(np.nan_to_num(correlation))[:, :1])
    scale = deviations[:, : len(cases.columns)] * cases.scaling.deviation * narrowest
    cases = replace(cases, mean=_to_grid(cases.mean, scale))
    if (covariance := cases.covariance) is not None and (covariance != covariance[0]).any():
        deviations, correlation = standardized(covariance)
        scale = deviations[..., None] * deviations[..., None, :]
        scale *= np.linalg.det(correlation)[..., None, None]
        cases = replace(cases, covariance=_to_grid(covariance, scale))
    return cases if cases.crps is None else replace(cases, crps=_to_grid(cases.crps, cases.crps))


def _to_grid(values: Floats, scale: Floats) -> Floats:
    """Multiples of a power of two end in zero bits. Without a positive scale, values stay."""
    step = np.exp2(np.floor(np.log2(_PRECISION * scale)))
    near = (np.rint(values / step) * step).astype(values.dtype)
    return np.where(np.isfinite(near), near, values)
