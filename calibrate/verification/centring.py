"""The choice of what anomalies, and so correlations and horizons, are measured from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from calibrate.arrays import Floats, complete
from calibrate.errors import InputError, suggestion
from calibrate.measures.information import NEGLIGIBLE
from calibrate.record import Record, Scaling
from calibrate.record.series import during, named_parts
from calibrate.verification.attributes import known_by
from calibrate.verification.cases import Cases, Centre, scaling_of
from calibrate.verification.climate import Climate
from calibrate.verification.conventions import GENERAL, Conventions
from calibrate.verification.matching import steps_spanned

Centring: TypeAlias = Literal["climatology", "none"]


def centred(
    cases: Sequence[Cases],
    record: Record,
    training: range,
    centring: Centring | None = None,
    *,
    conventions: Conventions = GENERAL,
    standardize: bool = False,
) -> list[Cases]:
    """Choose what anomalies are measured from, so that a cycle or a trend earns no correlation.

    Parameters
    ----------
    cases : sequence of Cases
        Forecasts of one period, each beside what happened.
    record : Record
        The data.
    training : range
        The steps from which the climate is found.
    centring : {"climatology", "none"}, optional
        "climatology" subtracts that climate, and whatever shift, trend or cycle is clearly left in
        the outcomes. "none" says that the values are anomalies already. That is the default only
        where the `conventions` say so, and training has no cycle or trend.
    conventions : Conventions, optional
        `calibrate.mjo.CONVENTIONS` says that an MJO index holds anomalies.
    standardize : bool, optional
        Whether centred scores are in standard deviations of the training period.

    Returns
    -------
    list of Cases
        The same forecasts, all with the same centre.

    Examples
    --------
    >>> compare_forecasts(centred(cases, record, training)).centring
    'climatology'
    """
    if centring not in (None, *get_args(Centring)):
        raise InputError(
            f"Unknown centring {centring!r}. {suggestion(str(centring), get_args(Centring))}"
        )
    known = known_by(training, min(int(each.times.min()) for each in cases), cases[0].delay)
    past = during(record, known)
    climates = {
        name: Climate.of_training(part)
        for name, part in named_parts(past).items()
        if complete(part.values).any() or not name
    }
    constant = all(each.is_constant for each in climates.values())
    if centring is None and conventions.holds_anomalies(record) and constant:
        centring = "none"
    if centring == "none":
        return [replace(each, centre=None) for each in cases]

    trained = during(record, training)
    fitted = Scaling.fit(trained, trained.span)
    if record.series:
        centre = _centre_of_series(cases, record, climates, fitted.mean)
    else:
        span = steps_spanned(cases)
        curves, departure = _curves(cases, record, span, climates[""].at(np.array(span)))
        description = climates[""].describe()
        if departure.has_level or departure.has_cycle:
            description += f", corrected for {departure.describe()}"
        centre = Centre(description, record.columns, span.start, curves)

    def scaling(each: Cases) -> Scaling:
        own = scaling_of(fitted, np.isin(record.columns, each.columns))
        return own if standardize else replace(own, deviation=each.scaling.deviation)

    return [replace(each, centre=centre, scaling=scaling(each)) for each in cases]


def _curves(
    cases: Sequence[Cases], record: Record, span: range, expected: Floats, shift: int = 0
) -> tuple[Floats, Climate]:
    """The curves of a `Centre` for one series, and what the second adds to the first."""
    steps = np.array(span)
    outcomes = np.fmax.reduce([each.record.at(steps + shift) for each in cases])
    anomalies = replace(record, values=outcomes - expected, first=span.start)
    departure = Climate.of_anomalies(anomalies.within(record.span))
    corrected = expected + departure.at(steps)
    # A record that is nothing but its climate has no anomalies, not even those of rounding.
    exact = np.nanvar(outcomes - corrected, axis=0) < NEGLIGIBLE * np.nanvar(outcomes, axis=0)
    return np.stack([expected, np.where(exact, outcomes, corrected)]), departure


def _centre_of_series(
    cases: Sequence[Cases], record: Record, climates: dict[str, Climate], mean: tuple[float, ...]
) -> Centre:
    """Each series has its own climate. One that is new begins from the `mean` of all."""
    spans, laps = [each.times_spanned for each in cases], cases[0].clock.laps
    assert laps
    span = range(min(each.start for each in spans), max(each.stop for each in spans))
    curves = np.full((2, laps.shifts[-1] + len(span), len(mean)), np.nan)
    for (name, part), shift in zip(record.series.items(), laps.shifts, strict=True):
        if complete(cases[0].record.at(np.array(span) + shift)).any():
            own = climates.get(name)
            expected = own.at(np.array(span)) if own else np.tile(mean, (len(span), 1))
            curves[:, shift : shift + len(span)], _ = _curves(cases, part, span, expected, shift)
    return Centre("the climatology of each series", record.columns, span.start, curves)
