"""Whether Markov chains agree, and how many independent draws they are worth.

Each function takes the draws of one parameter as (chains, draws). The definitions are those of
Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), which ArviZ and Stan use too.
"""

import numpy as np
import scipy

from calibrate.arrays import Floats


@np.errstate(divide="ignore", invalid="ignore")
def r_hat(draws: Floats) -> float:
    """Near 1 if the halves of all chains agree in their location and in their width."""
    halves = _halves(draws)
    ratios = []
    for each in map(_normal_scores, (halves, np.abs(halves - np.median(halves)))):
        within, total = _variances(each)
        ratios.append(total / within)
    return float(np.sqrt(np.max(ratios)))


def bulk_ess(draws: Floats) -> float:
    """The effective sample size for the centre of the distribution."""
    return _effective_size(_normal_scores(_halves(draws)))


def tail_ess(draws: Floats) -> float:
    """The lesser of the effective sample sizes for the 5% and 95% quantiles."""
    return min(_effective_size(1.0 * _halves(draws <= q)) for q in np.quantile(draws, [0.05, 0.95]))


def _halves(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.vstack([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: Floats) -> Floats:
    """Equal draws share their mean rank."""
    _, places, counts = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    return scipy.special.ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))[places].reshape(draws.shape)


def _variances(chains: Floats) -> tuple[float, float]:
    """The variance within a chain, and that of all chains together."""
    within = chains.var(axis=1, ddof=1).mean()
    return within, chains.var(axis=1).mean() + chains.mean(axis=1).var(ddof=1)


def _effective_size(chains: Floats) -> float:
    """Autocorrelations are summed in pairs, while those are positive and falling (Geyer 1992)."""
    length, (within, total) = chains.shape[1], _variances(chains)
    if not total:  # draws that never moved
        return 1.0
    spectra = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectra) ** 2)[:, :length].mean(axis=0) / length
    correlations = np.append(1, 1 - (within - covariances[1:]) / total)
    pairs = correlations[: (length - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    count = np.append(pairs[:-1] > 0, False).argmin()
    time = 2 * np.minimum.accumulate(pairs[:count]).sum() - 1 + max(correlations[2 * count], 0)
    return float(chains.size / max(time, 1 / np.log10(chains.size)))
