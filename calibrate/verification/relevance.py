"""Partial-sample regression, and the past cases behind a forecast (Prediction Revisited)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.errors import InputError
from calibrate.measures.pathwise import ratio
from calibrate.record import Record
from calibrate.verification.attributes import Attributes, Whitening, known_by, predictors
from calibrate.verification.climate import Climate

KEPT = 0.5
_RELEVANCES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Precedent:
    """A past start, and what was observed one lead later."""

    date: str
    relevance: float
    similarity: float
    informativeness: float
    outcome: tuple[float, ...]


@dataclass(frozen=True)
class ColumnFit:
    """One column's forecast. `fit` is `agreement` plus `outlier_influence`."""

    column: str
    forecast: float
    fit: float
    agreement: float
    outlier_influence: float
    asymmetry: float


@dataclass(frozen=True)
class Explanation:
    start: str
    lead: int
    informativeness: float
    precedents: tuple[Precedent, ...]
    columns: tuple[ColumnFit, ...]


def partial_sample_forecasts(past: Floats, targets: Floats, now: Floats) -> Floats:
    """Forecasts (starts, leads, columns) from whitened attributes and (cases, leads, columns).

    Cases are ranked once for all leads. Where some lack a target, the others stand in for them.
    """
    seen = complete(targets)[..., None]
    centre = np.mean(targets, axis=0, where=seen)
    anomalies = np.where(seen, targets - centre, 0) / seen.mean(axis=0)
    units = np.maximum(np.abs(anomalies).max(axis=0), np.finfo(float).tiny)
    outcomes = (anomalies / units).reshape(len(past), -1).astype(np.float32)
    cases, dropped = past.T.astype(np.float32), len(past) - _kept(len(past), KEPT)

    forecasts = np.empty((len(now), *centre.shape))
    batch = max(_RELEVANCES_AT_ONCE // len(past), 1)
    for begin in range(0, len(now), batch):
        z = now[begin : begin + batch]
        relevance = z.astype(np.float32) @ cases
        relevance *= relevance >= np.partition(relevance, dropped, axis=1)[:, dropped, None]
        # The weights' L / (n - 1), since the variance of relevance is the start's informativeness.
        gain = np.nan_to_num(ratio(np.vecdot(z, z), np.vecdot(relevance, relevance)))
        pull = gain[:, None] * (relevance @ outcomes)
        forecasts[begin : begin + batch] = centre + units * pull.reshape(-1, *centre.shape)
    return forecasts


def explain(
    record: Record,
    training: range,
    start: int,
    lead: int,
    count: int = 5,
    *,
    keep: float = KEPT,
    targets: Sequence[str] | None = None,
    delay: int = 0,
) -> Explanation:
    """Find the past cases on which one forecast of the relevance baseline rests most.

    Parameters
    ----------
    record : Record
        The data.
    training : range
        The steps from which the past cases come.
    start, lead : int
        The step that the forecast starts from, and how many steps ahead it looks.
    count : int, optional
        How many cases to list.
    keep : float, optional
        The share of the cases that the forecast uses. With all of them it is that of least squares.
    targets : sequence of str, optional
        The columns to forecast, by default all.
    delay : int, optional
        How many steps after its date a value becomes known.

    Returns
    -------
    Explanation
        Each of its `precedents` has a `date`, a `relevance` and an `outcome`. Its `columns` say how
        well the cases that were kept fit.

    Examples
    --------
    >>> found = explain(record, training, start=2500, lead=5, count=3)
    >>> len(found.precedents)
    3
    """
    if not 0 < keep <= 1 or count < 0 or lead < 0:
        raise InputError("Give a share to keep above 0 and up to 1, and no negative count or lead.")
    whole, record = record, record.only(targets or record.columns)
    training = known_by(training, start, delay)
    past, date, d = record.within(training), record.clock.label(start), len(record.columns)

    def cases_of(known: Attributes) -> Integers:
        steps = known.within(training).usable_steps + delay
        return steps[complete(past.at(steps + lead))]

    if len(steps := cases_of(known := Attributes.of(record, training))) < known.fewest_cases(d):
        raise InputError(
            f"{record.source} has {len(steps)} training cases at lead {lead}, too few to explain "
            "a forecast. Choose a shorter lead or a longer training period."
        )
    climate = Climate.of_training(past)
    anomalies = climate.removed_from(record)
    for others in predictors(whole, record.columns), ():  # as the baseline falls back
        known = Attributes.of(anomalies, training, others)
        steps, now = cases_of(known), known.at(np.array([start - delay]))
        if complete(now).all() and len(steps) >= known.fewest_cases(d):
            break
    else:
        raise InputError(
            f"{record.source} lacks {record.clock.label(start - delay)} or the "
            f"{record.clock.noun} before. Choose another start."
        )
    whiten = Whitening.fit(before := known.at(steps - delay))
    z, here, outcomes = whiten(before), whiten(now)[0], anomalies.at(steps + lead)
    relevance = z @ here
    order = np.argsort(-relevance, kind="stable")
    kept = np.isin(np.arange(len(z)), order[: _kept(len(z), keep)])

    tilt = _tilt(relevance, kept)
    forecast = outcomes.mean(axis=0) + tilt @ outcomes + climate.variation(np.array(start + lead))
    shares = _correlation_shares(tilt, outcomes)
    correlation, outliers = shares.sum(axis=0), (shares**2).sum(axis=0)
    opposite = _correlation_shares(_tilt(relevance, ~kept), outcomes).sum(axis=0)
    fit, asymmetry = correlation**2, (correlation - opposite) ** 2 / 2
    by_column = np.transpose([forecast, fit, fit - outliers, outliers, asymmetry]).tolist()
    precedents = (
        Precedent(
            date=record.clock.label(steps[i]),
            relevance=float(relevance[i]),
            similarity=float(-np.sum((z[i] - here) ** 2) / 2),
            informativeness=float(z[i] @ z[i]),
            outcome=tuple(record.at(steps[i] + lead).tolist()),
        )
        for i in order[:count]
    )
    columns = (ColumnFit(name, *row) for name, row in zip(record.columns, by_column, strict=True))
    return Explanation(date, lead, float(here @ here), tuple(precedents), tuple(columns))


def _kept(cases: int, share: float) -> int:
    return max(round(cases * share), 2)


def _tilt(relevance: Floats, kept: Mask) -> Floats:
    """How far each case's weight lies from 1 / N."""
    censored = relevance * kept
    if not (power := censored @ censored):
        return np.zeros(len(relevance))
    return (relevance @ relevance) / (len(relevance) - 1) / power * (censored - censored.mean())


def _correlation_shares(tilt: Floats, outcomes: Floats) -> Floats:
    """Each case's part in the correlation of the weights with each column's outcomes."""
    anomalies = outcomes - outcomes.mean(axis=0)
    norm = np.linalg.norm(tilt) * np.linalg.norm(anomalies, axis=0)
    return ratio(tilt[:, None] * anomalies, norm)
