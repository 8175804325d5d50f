"""The ENSO recharge oscillator (Jin 1997), with seasonal growth and state-dependent noise.

Temperature and heat content turn about each other. The growth rate has an annual cycle, which
gives the spring barrier, and warm states are the noisier. Rates are for standardized anomalies.
"""

from calibrate import Model, Now, Parameter, Parameters, State


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    temperature, heat = x
    growth = p.growth_cos * now.cos + p.growth_sin * now.sin - p.damping
    return growth * temperature + p.warming * heat, -p.discharge * temperature - p.leakage * heat


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    temperature, _ = x
    return p.sigma_t * max(1 + p.bursts * temperature, 0), p.sigma_h


model = Model(
    observed=("temperature", "heat"),
    parameters={
        "damping": Parameter(0.01, 0.4, log=True),
        "growth_cos": Parameter(-0.3, 0.3),
        "growth_sin": Parameter(-0.3, 0.3),
        "warming": Parameter(0.02, 0.4),
        "discharge": Parameter(0.02, 0.4),
        "leakage": Parameter(0.001, 0.2),
        "sigma_t": Parameter(0.08, 0.8, log=True),
        "sigma_h": Parameter(0.08, 0.8, log=True),
        "bursts": Parameter(-0.1, 0.5),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="month",
    standardize=True,
)
