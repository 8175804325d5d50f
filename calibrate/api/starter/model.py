"""A damped oscillator whose first component is pushed by a hidden red-noise forcing."""

from calibrate import Model, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    # x holds the observed variables, then the hidden ones. Use plain arithmetic, `if`, and the
    # functions of math or NumPy. now.cos and now.sin give the annual cycle.
    u1, u2, forcing = x
    return (
        -p.damping * u1 - p.frequency * u2 + forcing,
        -p.damping * u2 + p.frequency * u1,
        -p.decay * forcing,
    )


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    # One independent noise for each variable, in Itô's sense. For correlated noise, return a row
    # for each variable instead, with an entry for each noise.
    return p.noise, p.noise, p.gusts


model = Model(
    observed=("u1", "u2"),  # one for each of the study's data columns, in their order
    hidden=("forcing",),  # estimated from the observed path by a filter
    parameters={
        "damping": Parameter(0.1, 5, log=True),
        "frequency": Parameter(1, 8),
        "noise": Parameter(0.1, 5, log=True),
        "decay": Parameter(0.2, 10, log=True),
        "gusts": Parameter(0.2, 20, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="month",  # rates are per month; or "hour", "day", "year", "step"
    standardize=True,  # x is each column less its mean, over its deviation; False keeps its units
)
