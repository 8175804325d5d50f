"""Singular spectrum analysis of one column (Vautard and Ghil 1989). No window spans a gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calibrate.arrays import Floats, Mask
from calibrate.errors import InputError


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The second moment of a series' lag vectors, and its eigenvectors, strongest first."""

    moment: Floats
    energies: Floats
    vectors: Floats

    @classmethod
    def fit(cls, series: Floats, window: int) -> Self:
        lagged, whole = _lag_vectors(series, window)
        if whole.sum() < 2 * window:
            raise InputError(
                f"SSA with a window of {window} needs {2 * window} windows without a gap, and "
                f"there are {whole.sum()}. Shorten the window or lengthen the period."
            )
        lagged = lagged[whole]
        moment = lagged.T @ lagged / len(lagged)
        energies, vectors = np.linalg.eigh(moment)
        return cls(moment, energies[::-1], vectors[:, ::-1])

    def share(self, modes: int) -> float:
        """The part of the series' energy in the leading modes."""
        return float(self.energies[:modes].sum() / self.energies.sum())

    def reconstruct(self, series: Floats, modes: int) -> Floats:
        """Diagonal averaging, by which each value sees up to a window of later ones."""
        basis = self.vectors[:, :modes]
        lagged, whole = _lag_vectors(series, len(basis))
        components = np.where(whole[:, None], lagged @ basis, 0)
        total = sum(map(np.convolve, components.T, basis.T))
        count = np.convolve(whole, np.ones(len(basis)))
        return np.divide(total, count, out=np.full(len(series), np.nan), where=count > 0)

    def causal_weights(self, modes: int) -> Floats:
        """Weights on the last window of values, oldest first, that reconstruct the newest.

        Each unfinished lag vector is completed with its Gaussian conditional mean before it is
        projected (Ogrosky, Stechmann, Chen and Majda 2019), and all of that is linear.
        """
        basis, window = self.vectors[:, :modes], len(self.moment)
        weights = np.zeros(window)
        for known in range(1, window + 1):
            target = self.moment[:known] @ basis @ basis[known - 1]
            weights[-known:] += np.linalg.lstsq(self.moment[:known, :known], target)[0]
        return weights / window


def smooth_causally(series: Floats, weights: Floats) -> Floats:
    """Apply `causal_weights`, adding in one order so that the series' length changes nothing."""
    padded = np.concatenate([np.full(len(weights) - 1, np.nan), series])
    smooth = np.zeros(len(series))
    for lag, weight in enumerate(weights):
        smooth += weight * padded[lag : lag + len(series)]
    return smooth


def _lag_vectors(series: Floats, window: int) -> tuple[Floats, Mask]:
    lagged = sliding_window_view(series, window) if len(series) >= window else np.empty((0, window))
    return lagged, np.all(np.isfinite(lagged), axis=1)
