"""Closed forms for dx = (A x + b) dt + noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.model import Equations
from calibrate.predictability.gaussian import Gaussian


@dataclass(frozen=True, eq=False)
class LinearSystem:
    matrix: Floats
    forcing: Floats
    noise_rate: Floats

    @classmethod
    def of(cls, equations: Equations, parameters: Floats) -> Self:
        """For equations that are linear and not seasonal."""
        zero, season = np.zeros(equations.size), np.zeros(2)
        forcing, *columns = (
            equations.drift(x, parameters, season).astype(float)
            for x in (zero, *np.eye(equations.size))
        )
        noise = equations.noise_matrix(zero, parameters, season).astype(float)
        return cls((np.array(columns) - forcing).T, forcing, noise @ noise.T)

    @cached_property
    def climate(self) -> Gaussian:
        if np.linalg.eigvals(self.matrix).real.max() >= 0:
            raise InputError("The model is not damped, so it has no climatology to compare with.")
        return Gaussian(
            np.linalg.solve(self.matrix, -self.forcing),
            scipy.linalg.solve_continuous_lyapunov(self.matrix, -self.noise_rate),
        )

    def forecast(self, start: Gaussian, time: float) -> Gaussian:
        propagator, (mean, covariance) = scipy.linalg.expm(self.matrix * time), self.climate
        return Gaussian(
            mean + (start.mean - mean) @ propagator.T,
            covariance + propagator @ (start.covariance - covariance) @ propagator.T,
        )
