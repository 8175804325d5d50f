"""The Euler-Maruyama scheme."""

from calibrate.compiler import Symbols, Value
from calibrate.process.scheme import Drift, Scheme


def step(drift: Drift, x: Symbols, dt: Value, kick: Symbols) -> Symbols:
    return x + kick + drift(x) * dt


# It inflates a rotation, by 1% only at 40 times the substeps that Heun's scheme needs. The
# factor is exp(a² dt T / 2) at frequency a and lead T, and the information criterion rewards it.
scheme = Scheme(order=1, longest_substep=0.2, divisions=40, step=step, reads_at=0)
