"""Stochastic dynamic prediction (Epstein and Fleming 1970): mean and covariance, with no members.

The drift carries 2n cubature points, which drops third moments, and Simpson's rule adds the noise.
The covariance stays positive, and the time step errs at order 4. A linear model does without
the points, since its moments have a closed form.
"""

from calibrate.compiler import Symbols, Value
from calibrate.process.scheme import Drift, Scheme


def runge_kutta(drift: Drift, x: Symbols, dt: Value) -> Symbols:
    """The classical step without noise, which moves the points."""
    k1 = drift(x)
    k2 = drift(x + k1 * (dt / 2))
    k3 = drift(x + k2 * (dt / 2))
    k4 = drift(x + k3 * dt)
    return x + (k1 + k4 + (k2 + k3) * 2) * (dt / 6)


scheme = Scheme(order=4, longest_substep=0.6)
