"""The public Euler-Maruyama step."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from calibrate.arrays import Floats
from calibrate.compiler import Program, Symbols
from calibrate.compiler.loop import tabulate
from calibrate.errors import InputError
from calibrate.model.equations import Equations


def stepper(equations: Equations) -> Callable[..., Floats]:
    size, count = equations.size, len(equations.parameters)

    def euler(shared: Symbols, member: Symbols) -> Symbols:
        p, now, dt, x, noise = (
            shared[:count],
            shared[count:-1],
            shared[-1],
            *np.split(member, [size]),
        )
        kick = equations.kick(x, p, now, dt, noise)
        return equations.clipped(x + kick + equations.rates(x, p, now) * dt)

    program = Program.trace(euler, count + equations.now_size + 1, size + equations.noises)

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
        x, p, draws = (np.asarray(each, float) for each in (state, parameters, noise))
        members = x.shape[-1] if x.ndim else 0
        wanted = (size, members), (count,), (equations.noises, members)
        if (given := (x.shape, p.shape, draws.shape)) != wanted:
            raise InputError(f"State, parameters and noise must have shapes {wanted}, not {given}.")
        if len(inputs) != len(equations.inputs):
            raise InputError(f"Give inputs a value for each of {equations.inputs}.")
        angle, guidance = 2 * math.pi * season, np.zeros(equations.layout.guided)
        now = [math.cos(angle), math.sin(angle), time, *inputs, *guidance][: equations.now_size]
        after = tabulate(program, np.array([[*p, *now, dt]]), np.vstack([x, draws]).T)[0]
        return np.broadcast_to(after.T, x.shape).copy()

    return step
