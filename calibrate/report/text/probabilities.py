"""The tables of a real-time forecast's event probabilities."""

import math

import numpy as np

from calibrate.io.forecasts.fields import WithProbabilities
from calibrate.mjo.phases import BY_WEEK, PHASES, weeks
from calibrate.report.text.cells import Heading, Row, Table

_MOST_LEADS = 9


def weekly_phases_table(forecast: WithProbabilities) -> Table:
    """The probability of each phase by week, if the forecast has those, for its first start."""
    rows, names = [], list(forecast.meanings)
    if BY_WEEK.keys() <= set(names):
        shares = forecast.probabilities[0][:, list(map(names.index, BY_WEEK))]
        numbers = weeks(forecast.clock, forecast.starts[:1], forecast.leads)[0]
        for week, row in zip(numbers, shares, strict=True):
            if np.isfinite(row).all():
                rows.append(Row([str(week), *map(_percent, row)]))
    return Table(["week", *PHASES], rows, left=0)


def probabilities_table(forecast: WithProbabilities) -> Table:
    """The other events for the first start, at some of its leads."""
    last, weekly = len(forecast.leads), BY_WEEK.keys() <= forecast.meanings.keys()
    unit = {"day": 7, "month": 3}.get(forecast.clock.noun, 1) if last > _MOST_LEADS else 1
    room = _MOST_LEADS - 1 if unit > 1 else _MOST_LEADS  # the first lead is shown as well
    every = unit * max(math.ceil(last // unit / room), 1)
    shown = {
        name: values
        for name, values in zip(forecast.meanings, forecast.probabilities[0].T, strict=True)
        if not (weekly and forecast.meanings[name].startswith("phase: "))
    }
    places = {0, *range(every - 1, last, every)}
    for known in map(np.isfinite, shown.values()):  # each event is shown at some lead
        if not known[list(places)].any():
            places.add(int(known.argmax()))
    leads = sorted(places)
    rows = [Row([name, *map(_percent, values[leads])]) for name, values in shown.items()]
    return Table([Heading("Lead", "at lead"), *map(str, forecast.leads[leads])], rows)


def _percent(share: float) -> str:
    return f"{share:.0%}" if np.isfinite(share) else ""
