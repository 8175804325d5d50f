"""How a forecast differs from climatology, in nats. Leading axes broadcast."""

from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats


class Components(NamedTuple):
    """Most predictable first: forecast over climatological variance, and columns of weights."""

    ratios: Floats
    weights: Floats


def predictive_information(forecast: Gaussian, climate: Gaussian) -> Floats:
    """The drop in entropy from climatology to forecast."""
    return (
        np.linalg.slogdet(climate.covariance)[1] - np.linalg.slogdet(forecast.covariance)[1]
    ) / 2


def signal(forecast: Gaussian, climate: Gaussian) -> Floats:
    """The part of the forecast's relative entropy that is due to its mean."""
    anomaly = forecast.mean - climate.mean
    return (
        np.einsum("...i,...ij,...j->...", anomaly, np.linalg.inv(climate.covariance), anomaly) / 2
    )


def dispersion(forecast: Gaussian, climate: Gaussian) -> Floats:
    """The part that is due to its covariance."""
    trace = np.einsum("...ij,...ji->...", forecast.covariance, np.linalg.inv(climate.covariance))
    return predictive_information(forecast, climate) + (trace - forecast.mean.shape[-1]) / 2


def predictable_components(forecast_covariance: Floats, climate_covariance: Floats) -> Components:
    """Solve Cf q = r Cc q, with each q scaled to unit climatological variance."""
    whitening = np.linalg.inv(np.linalg.cholesky(climate_covariance))
    ratios, axes = np.linalg.eigh(whitening @ forecast_covariance @ whitening.mT)
    return Components(ratios, whitening.mT @ axes)
