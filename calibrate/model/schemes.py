"""One time step, written once for numbers, arrays and expressions.

`drift` maps a state to its rate of change. `kick` is the step's noise, diffusion times dW, with
the diffusion taken at the start of the step as Itô requires.
"""

from collections.abc import Callable
from typing import TypeAlias

from calibrate.compiler import Symbols, Value
from calibrate.model.equations import Equations

Drift: TypeAlias = Callable[[Symbols], Symbols]


def euler(drift: Drift, x: Symbols, dt: Value, kick: Symbols) -> Symbols:
    """Euler-Maruyama: weak order 1."""
    return x + kick + drift(x) * dt


def heun(drift: Drift, x: Symbols, dt: Value, kick: Symbols) -> Symbols:
    """Euler-Maruyama with the drift averaged over both ends: weak order 2 for additive noise."""
    slope, kicked = drift(x), x + kick
    return kicked + slope * (dt / 2) + drift(kicked + slope * dt) * (dt / 2)


def runge_kutta(drift: Drift, x: Symbols, dt: Value) -> Symbols:
    """The classical step without noise: order 4."""
    k1 = drift(x)
    k2 = drift(x + k1 * (dt / 2))
    k3 = drift(x + k2 * (dt / 2))
    k4 = drift(x + k3 * dt)
    return x + (k1 + k4 + (k2 + k3) * 2) * (dt / 6)


def advance(
    equations: Equations,
    scheme: str,
    x: Symbols,
    p: Symbols,
    season: Symbols,
    dt: Value,
    noise: Symbols,
) -> Symbols:
    """Step a model with standard normal noise."""
    kick = (equations.noise_matrix(x, p, season) * dt**0.5) @ noise
    step = {"euler": euler, "heun": heun}[scheme]
    return step(lambda state: equations.drift(state, p, season), x, dt, kick)
