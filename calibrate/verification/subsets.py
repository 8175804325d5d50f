"""The subsets of cases over which skill is reported."""

from dataclasses import replace

import numpy as np

from calibrate.arrays import Mask, complete
from calibrate.measures import amplitude, mjo_phase
from calibrate.verification.cases import Cases

BASIC = ("all", "strong", "weak")
_SEASONS = ("DJF", "MAM", "JJA", "SON")


def subsets(cases: Cases, strong: float, detail: bool) -> tuple[dict[str, Mask], dict[str, Mask]]:
    """Masks over the record's steps: those for a case's start, and those for its verifying step."""
    record = cases.record
    state = record.values if record.is_mjo else cases.anomalies(hindsight=False)
    last_known = replace(record, values=state).at(record.steps - cases.delay)
    size = amplitude(last_known)
    by_start = dict(
        zip(BASIC, [np.ones(len(size), bool), size > strong, size <= strong], strict=True)
    )
    if not detail:
        return by_start, {}
    by_end = {"strong_at_end_uses_outcome": amplitude(state) > strong}
    if record.is_mjo:
        first, last = (
            np.where(complete(each), mjo_phase(np.nan_to_num(each)), 0)
            for each in (last_known, state)
        )
        by_start |= {f"start_phase_{phase}": first == phase for phase in range(1, 9)}
        by_end |= {f"end_phase_{phase}_uses_outcome": last == phase for phase in range(1, 9)}
    if record.clock.dated:
        years, months, _ = record.clock.year_month_day(record.steps)
        by_start |= {f"season_{name}": months % 12 // 3 == k for k, name in enumerate(_SEASONS)}
        started = np.unique(years[cases.starts - record.first])
        by_start |= {f"year_{year}": years == year for year in started}
    return by_start, by_end
