"""Verifying anyone's forecasts with the code that verifies our own."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from calibrate import limits
from calibrate.data import Moment, ReadOptions, Record, as_record, holds_future
from calibrate.errors import InputError
from calibrate.forecast.formats import forecast_sources
from calibrate.mjo import CONVENTIONS, components
from calibrate.study.data import period
from calibrate.study.results import Results
from calibrate.verification import BASELINES, Centring, baselines, centred, common, match
from calibrate.verification.attributes import known_by
from calibrate.verification.cases import Overlap
from calibrate.verification.comparison import default_lead

_LEAST_TRAINING = 100  # steps beyond the last lead


def verify(
    forecasts: Any,
    data: Any,
    *,
    training: tuple[Moment, Moment] | None = None,
    lead: int | None = None,
    strong: float = 1.0,
    lookahead: bool | None = None,
    delay: int | None = None,
    centring: Centring | None = None,
    **options: Any,
) -> Results:
    """Score forecasts on their common starts, beside baselines fitted on `training`.

    `forecasts` is a path, a list of paths, a DataFrame or Dataset, or a mapping from names to
    those. By default the baselines are fitted on all of the record before the first start.
    A value of the record becomes known `delay` steps after its date. `centring` is "climatology"
    to score anomalies from it, or "none" for values that are anomalies already.
    """
    if not 0 <= strong < np.inf:
        raise InputError(f"The threshold for a strong start must be zero or more, not {strong}.")
    if not isinstance(lag := delay or 0, Integral) or not 0 <= lag <= limits.LEAD:
        raise InputError(f"Give the delay as a whole number from 0 to {limits.LEAD}, not {delay}.")
    settings = ReadOptions().updated(**options)
    whole = as_record(data, settings)
    if whole.series:
        raise InputError(
            f"{whole.source} is read as {len(whole.series)} series, but forecasts are verified "
            "against one. Give the rows of one series, and leave out series."
        )
    if settings.origin is not None:
        whole = whole.from_origin(settings.origin)
    whole = replace(whole, inputs=())  # Neither the scores nor the baselines use them.
    cases = [match(chunks, whole, delay=lag) for chunks in forecast_sources(forecasts, whole)]
    _, columns, starts, leads, _ = Overlap.of(cases)
    record, notes = _verified_part(whole, columns)
    lookahead = holds_future(record, lookahead, delay)
    cases = [
        replace(
            each.select(columns=columns),
            name=f"{each.name} (given)" if each.name in BASELINES else each.name,
            record=replace(record, values=record.at(each.record.span), first=each.record.first),
            lookahead=each.lookahead or lookahead,
        )
        for each in cases
    ]
    names = ", ".join(each.name for each in cases)

    window = period(record, "training", training) if training else range(record.first, starts[0])
    if training and ((starts + leads[-1] >= window.start) & (starts < window.stop)).any():
        raise InputError(
            "The training period overlaps the forecasts. Give one that lies apart from them."
        )
    if len(window := known_by(window, starts[0], lag)) >= _LEAST_TRAINING + leads[-1] + lag:
        later = bool(window.stop > starts[0])
        fitted = baselines(record, window, starts, leads, lookahead=lookahead or later, delay=lag)
        cases += [match([each], record, delay=lag) for each in fitted]
        notes += (f"The baselines are fitted on {record.clock.describe(window)}.",)
    else:
        window = record.span
        notes += ("There are no baselines: too little of the record precedes the forecasts.",)

    several = len(columns) > 1
    cases = centred(
        common(cases), record, window, centring, conventions=CONVENTIONS, standardize=several
    )
    if several and cases[0].centre:
        notes += (f"Scores are in standard deviations of {record.clock.describe(window)}.",)
    lead = default_lead(cases[0].leads) if lead is None else lead
    return Results(names, record, {}, tuple(cases), lead, strong, notes)


def _verified_part(record: Record, columns: Sequence[str]) -> tuple[Record, tuple[str, ...]]:
    """The columns that the baselines may use, and notes that name the others.

    Another column could hold later data or have gaps of its own, so it is left out. Only the two
    components of an MJO index always go together.
    """
    index = [record.columns[place] for place in sorted(components(record.columns) or ())]
    kept, notes = tuple(index if set(columns) <= set(index) else columns), record.notes
    if others := [each for each in record.columns if each not in columns]:
        partner = [each for each in others if each in kept]
        use = f"also use {partner[0]}" if partner else "use only the verified columns"
        notes += (
            f"Not verified, for lack of a forecast: {', '.join(others)}. The baselines {use}.",
        )
    return record if kept == record.columns else as_record(record, ReadOptions(columns=kept)), notes
