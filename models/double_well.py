"""One observed variable that follows a hidden, bistable regime. Not conditionally Gaussian."""

from calibrate import Model, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    u, regime = x
    return p.relaxation * (regime - u), p.depth * (regime - regime**3)


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    return p.sigma_u, p.sigma_regime


model = Model(
    observed=("u",),
    hidden=("regime",),
    parameters={
        "relaxation": Parameter(1, 15, log=True),
        "depth": Parameter(0.2, 4, log=True),
        "sigma_u": Parameter(0.1, 2, log=True),
        "sigma_regime": Parameter(0.3, 3, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="month",
)
