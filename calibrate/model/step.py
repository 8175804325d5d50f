"""The public Euler-Maruyama step."""

import math
from collections.abc import Callable, Mapping, Sequence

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
        time: float,
        inputs: Sequence[float],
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
        if len(inputs) != len(equations.inputs):
            raise InputError(f"Give inputs a value for each of {equations.inputs}.")
        angle = 2 * math.pi * season
        guidance = [0] * equations.layout.guided
        now = for_kernel([math.cos(angle), math.sin(angle), time, *inputs, *guidance])
        return kernel(x, p, now, float(dt), draws)

    return step


@compiled
def _step_kernel(equations: Equations) -> Kernel:
    size, count, noises = equations.size, len(equations.parameters), equations.noises

    def euler(x: Symbols, p: Symbols, now: Symbols, dt: Symbols, noise: Symbols) -> Symbols:
        kick = equations.kick(x, p, now, dt[0], noise)
        return equations.clipped(x + kick + equations.rates(x, p, now) * dt)

    width = equations.now_size
    step = traced(euler, size, count, width, 1, noises)

    def kernel(
        state: Floats, parameters: Floats, moment: Floats, dt: float, noise: Floats
    ) -> Floats:
        after, p, now = np.empty_like(state), load(parameters, count), load(moment, width)
        for member in range(state.shape[1]):
            x, draws = load(state[:, member], size), load(noise[:, member], noises)
            store(after[:, member], evaluate(step, (x, p, now, (dt,), draws)))
        return after

    return kernel
