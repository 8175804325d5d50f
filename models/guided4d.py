"""An oscillator that another model's runs steer, designed to improve on forecasts of the MJO.

The index begins at its observed value and then makes the moves of the newest two runs. So it keeps
the departure from them that it began with, and that departure turns and fades as the oscillator
does. A hidden offset, which turns once a year, lets the filter learn from earlier runs how the
guidance errs in each season. Where the runs end, the oscillator carries on alone. It is linear,
so its forecasts have no sampling error.
"""

import numpy as np

from calibrate import Model, Now, Parameter, Parameters, Run, State

YEARLY = 2 * np.pi / 365.25
MEMORY = 20 * 365  # days, after which the offset has forgotten its past


def turned(vector: State) -> State:
    return np.array([-vector[1], vector[0]])


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    index, offset = x[:2], x[2:]
    newest, earlier = now.guidance
    # Until the newest run's first lead, only the earlier run says how the index moves.
    waiting, lead = (newest.lead < 1) * (1 - newest.covers), max(newest.lead, 0)
    speed = p.a if newest.covers + waiting > 0 else p.a_alone

    def free(state: State) -> State:
        return -p.d * state + speed * turned(state)

    def push(run: Run) -> State:
        """The forcing under which the oscillator would follow a run."""
        return run.covers * (run.rate - free(run.mean))

    share = p.share * (1 - np.exp(-lead / 15)) * earlier.covers
    trust = p.trust * np.exp(-p.fading * lead)
    steering = trust * ((1 - share) * push(newest) + share * push(earlier))
    steering += p.hurry * newest.covers * turned(newest.mean)
    revision = earlier.covers * (newest.mean - earlier.mean)
    handover = waiting * (p.carry * push(earlier) + p.revise * revision)
    seasons = YEARLY * turned(offset) - offset / MEMORY
    return *(free(index - offset) + steering + handover), *seasons


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    lead = now.guidance[0].lead
    growing = p.sigma_late + (p.sigma_early - p.sigma_late) * np.exp(-lead / p.growth)
    sigma = p.sigma_start if lead < 1 else growing
    wander = p.offset * np.sqrt(2 / MEMORY)
    return sigma, sigma, wander, wander


model = Model(
    observed=("u1", "u2"),
    hidden=("b1", "b2"),
    guidance=2,
    parameters={
        "d": Parameter(0.01, 0.3, log=True),
        "a": Parameter(-0.1, 0.25),
        "a_alone": Parameter(0.03, 0.25),
        "trust": Parameter(0.3, 1.5),
        "fading": Parameter(-0.02, 0.06),
        "share": Parameter(-0.3, 0.9),
        "hurry": Parameter(-0.06, 0.06),
        "carry": Parameter(-0.5, 1.5),
        "revise": Parameter(-0.3, 0.9),
        "sigma_start": Parameter(0.03, 0.6, log=True),
        "sigma_early": Parameter(0.02, 0.5, log=True),
        "sigma_late": Parameter(0.1, 0.9, log=True),
        "growth": Parameter(2, 80, log=True),
        "offset": Parameter(0.02, 1, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="day",
    standardize=True,
)
