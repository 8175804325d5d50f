"""The choice of what anomalies, and so correlations and horizons, are measured from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from calibrate.errors import InputError, suggestion
from calibrate.measures.information import NEGLIGIBLE
from calibrate.record import Record, Scaling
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
    first = min(int(each.starts[0]) for each in cases)
    climate = Climate.of_training(record.within(known_by(training, first, cases[0].delay)))
    if centring is None and conventions.holds_anomalies(record) and climate.is_constant:
        centring = "none"
    if centring == "none":
        return [replace(each, centre=None) for each in cases]

    span = steps_spanned(cases)
    steps = np.array(span)
    outcomes = np.fmax.reduce([each.record.at(steps) for each in cases])
    expected = climate.at(steps)
    anomalies = replace(record, values=outcomes - expected, first=span.start)
    departure = Climate.of_anomalies(anomalies.within(record.span))
    description = climate.describe()
    if departure.has_level or departure.has_cycle:
        description += f", corrected for {departure.describe()}"
    corrected = expected + departure.at(steps)
    # A record that is nothing but its climate has no anomalies, not even those of rounding.
    exact = np.nanvar(outcomes - corrected, axis=0) < NEGLIGIBLE * np.nanvar(outcomes, axis=0)
    curves = np.stack([expected, np.where(exact, outcomes, corrected)])
    centre = Centre(description, record.columns, span.start, curves)
    fitted = Scaling.fit(record, training)

    def scaling(each: Cases) -> Scaling:
        own = scaling_of(fitted, np.isin(record.columns, each.columns))
        return own if standardize else replace(own, deviation=each.scaling.deviation)

    return [replace(each, centre=centre, scaling=scaling(each)) for each in cases]
