"""Rodas (Hairer and Wanner 1996), a Rosenbrock method for an equation without noise.

It is stable however stiff the equation is, and estimates its own error. It needs no iterations,
so a step is plain arithmetic whose derivative is exact.
"""

import math
from collections.abc import Callable

import numpy as np

from calibrate.compiler import Symbols, Value, apply
from calibrate.compiler.linalg import solver
from calibrate.process.scheme import Scheme

_DIAGONAL = 0.25
_TIMES = (0, 0.386, 0.21, 0.63, 1, 1)
_TRENDS = (0.25, -0.1043, 0.1035, -0.0362, 0, 0)
_LAST = (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895)
_STATES = (
    (),
    (1.544,),
    (0.9466785280815826, 0.2557011698983284),
    (3.314825187068521, 2.896124015972201, 0.9986419139977817),
    _LAST,
    (*_LAST, 1),
)
_RATES = (
    (),
    (-5.6688,),
    (-2.430093356833875, -0.2063599157091915),
    (-0.1073529058151375, -9.594562251023355, -20.47028614809616),
    (7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616),
    (8.083246795922411, -7.981132988064893, -31.52159432874371, 16.31930543123136,
     -6.058818238834054),
)  # fmt: skip


def step(
    drift: Callable[[Symbols, Value], Symbols], derivatives: Symbols, x: Symbols, dt: Value
) -> tuple[Symbols, Symbols]:
    """The next state and its error.

    `drift` takes a state and the time since the step began. `derivatives` are the drift's at that
    beginning, along each variable and last along the time.
    """
    inverse = apply("divide", 1.0, dt)
    solve = solver(np.eye(len(x)) * (inverse * (1 / _DIAGONAL)) - derivatives[:, :-1])
    stages: list[Symbols] = []
    for time, trend, states, rates in zip(_TIMES, _TRENDS, _STATES, _RATES, strict=True):
        state = x + sum(map(np.multiply, stages, states))
        earlier = sum(map(np.multiply, stages, rates)) * inverse
        stages.append(solve(drift(state, dt * time) + earlier + derivatives[:, -1] * (dt * trend)))
    return state + stages[-1], stages[-1]


# It chooses its own steps.
scheme = Scheme(order=4, longest_substep=math.inf)
