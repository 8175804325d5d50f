"""The two components of the RMM index, and the eight phases that are defined on them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from calibrate.arrays import complete
from calibrate.forecast import Forecasts
from calibrate.measures import amplitude, mjo_phase


def components(columns: Sequence[str]) -> list[int] | None:
    """Where RMM1 and RMM2 stand among the columns, in any letter case, if both are there."""
    names = [column.upper() for column in columns]
    return [names.index("RMM1"), names.index("RMM2")] if {"RMM1", "RMM2"} <= set(names) else None


def phase_probabilities(forecasts: Forecasts) -> pd.DataFrame:
    """For the first start of an MJO forecast, the share of member-days in each phase, by week."""
    places = components(forecasts.columns)
    assert forecasts.members is not None and places is not None
    members = forecasts.members[0][..., places]
    known = complete(members).all(axis=1)
    states = np.where(amplitude(members[known]) > 1, mjo_phase(members[known]), 0)
    clock = forecasts.clock
    ticks = clock.time(forecasts.valid[0, known]) - clock.time(forecasts.starts[0])
    weeks = np.ceil(np.round(ticks / clock.length * clock.days / 7, 9)).astype(int)
    shares = {
        week: np.bincount(states[weeks == week].ravel(), minlength=9) / states[weeks == week].size
        for week in np.unique(weeks).tolist()
    }
    table = pd.DataFrame.from_dict(shares, orient="index", columns=["weak", *"12345678"])
    return table[[*"12345678", "weak"]].rename_axis("week")
