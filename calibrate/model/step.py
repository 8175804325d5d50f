"""The public Euler-Maruyama step."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from calibrate.arrays import Floats, for_kernel
from calibrate.compiler import Symbols
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.errors import InputError
from calibrate.model.equations import Equations


def stepper(equations: Equations) -> Callable[..., Floats]:
    kernel = _step_kernel(equations)

    def step(
        state: ArrayLike,
        parameters: Mapping[str, float] | ArrayLike,
        dt: float,
        noise: ArrayLike,
        season: float,
    ) -> Floats:
        if isinstance(parameters, Mapping):
            parameters = equations.vector(parameters)
        x, p, draws = map(for_kernel, (state, parameters, noise))
        members = x.shape[-1] if x.ndim else 0
        wanted = (
            (equations.size, members),
            (len(equations.parameters),),
            (equations.noises, members),
        )
        if (given := (x.shape, p.shape, draws.shape)) != wanted:
            raise InputError(f"State, parameters and noise must have shapes {wanted}, not {given}.")
        angle = 2 * math.pi * season
        return kernel(x, p, (math.cos(angle), math.sin(angle)), float(dt), draws)

    return step


@compiled
def _step_kernel(equations: Equations) -> Kernel:
    size, count, noises = equations.size, len(equations.parameters), equations.noises

    def euler(x: Symbols, p: Symbols, season: Symbols, dt: Symbols, noise: Symbols) -> Symbols:
        return x + equations.kick(x, p, season, dt[0], noise) + equations.drift(x, p, season) * dt

    step = traced(euler, size, count, 2, 1, noises)

    def kernel(
        state: Floats, parameters: Floats, season: tuple[float, float], dt: float, noise: Floats
    ) -> Floats:
        after, p = np.empty_like(state), load(parameters, count)
        for member in range(state.shape[1]):
            x, draws = load(state[:, member], size), load(noise[:, member], noises)
            store(after[:, member], evaluate(step, (x, p, season, (dt,), draws)))
        return after

    return kernel
