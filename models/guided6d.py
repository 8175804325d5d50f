"""An oscillator that another model's runs steer, designed to improve on forecasts of the MJO.

The index begins at its observed value and then makes the moves of the newest two runs. So it keeps
the departure from them that it began with, and that departure turns and fades as the oscillator
does. Two hidden pairs complete it. An offset that turns once a year lets the filter learn from
earlier runs how the guidance errs in each season. Gusts that last a day or two stand for what the
runs miss, and make each path about as smooth as the index. Where the runs end, the oscillator
carries on alone. The model is linear, so its forecasts have no sampling error.
"""

import numpy as np

from calibrate import Model, Now, Parameter, Parameters, Run, State

YEARLY = 2 * np.pi / 365.25
OFFSET_DAYS = 20 * 365  # for which the offset remembers its past
GUST_DAYS = 1.4  # as seasonal4d finds for the index's forcing in 1980-2004
SHARING_DAYS = 15  # over which the earlier run gains its share


def turned(vector: State) -> State:
    return np.array([-vector[1], vector[0]])


def drift(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    index, offset, gust = x[:2], x[2:4], x[4:]
    newest, earlier = now.guidance

    def free(state: State) -> State:
        return -p.d * state + p.a * turned(state)

    def push(run: Run) -> State:
        """The forcing under which the oscillator would follow a run."""
        return run.covers * (run.rate - free(run.mean))

    lead = max(newest.lead, 0)
    share = p.share * (1 - np.exp(-lead / SHARING_DAYS)) * earlier.covers
    trust = p.trust * np.exp(-p.fading * lead)
    steering = trust * ((1 - share) * push(newest) + share * push(earlier))
    steering += p.hurry * newest.covers * turned(newest.mean)  # if the runs' MJO is too slow

    # Until the newest run's first lead, only the earlier run says how the index moves.
    waiting = (newest.lead < 1) * (1 - newest.covers)
    revision = earlier.covers * (newest.mean - earlier.mean)
    handover = waiting * (p.carry * push(earlier) + p.revise * revision)

    return (
        *(free(index - offset) + steering + handover + gust),
        *(YEARLY * turned(offset) - offset / OFFSET_DAYS),
        *(-gust / GUST_DAYS),
    )


def diffusion(x: State, p: Parameters, now: Now) -> tuple[float, ...]:
    lead = max(now.guidance[0].lead, 0)
    index = p.sigma_start if lead < 1 else p.sigma
    offset = p.offset * np.sqrt(2 / OFFSET_DAYS)
    gust = p.gusts * (1 - np.exp(-lead / p.growth)) / GUST_DAYS
    return index, index, offset, offset, gust, gust


model = Model(
    observed=("u1", "u2"),
    hidden=("b1", "b2", "f1", "f2"),
    guidance=2,
    parameters={
        "d": Parameter(0.01, 0.3, log=True),
        "a": Parameter(-0.1, 0.25),
        "trust": Parameter(0.3, 1.5),
        "fading": Parameter(-0.02, 0.06),
        "share": Parameter(-0.3, 0.9),
        "hurry": Parameter(-0.06, 0.06),
        "carry": Parameter(-0.5, 1.5),
        "revise": Parameter(-0.3, 0.9),
        "offset": Parameter(0.02, 1, log=True),
        "sigma_start": Parameter(0.03, 0.6, log=True),
        "sigma": Parameter(0.03, 0.6, log=True),
        "gusts": Parameter(0.05, 0.9, log=True),
        "growth": Parameter(1, 80, log=True),
    },
    drift=drift,
    diffusion=diffusion,
    time_unit="day",
    standardize=True,
)
