"""Heun's scheme: Euler-Maruyama with the drift averaged over both ends of the step."""

from calibrate.compiler import Symbols, Value
from calibrate.process.scheme import Drift, Scheme


def step(drift: Drift, x: Symbols, dt: Value, kick: Symbols) -> Symbols:
    slope, kicked = drift(x), x + kick
    return kicked + slope * (dt / 2) + drift(kicked + slope * dt) * (dt / 2)


scheme = Scheme(order=2, longest_substep=0.2, step=step)
