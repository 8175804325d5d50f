"""The plain forecasts that a model has to beat, fitted on the training window alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers, complete
from calibrate.errors import InputError
from calibrate.forecast import Forecasts
from calibrate.record import Record, Scaling
from calibrate.verification.attributes import Attributes, Whitening, known_by, predictors
from calibrate.verification.climate import Climate, in_season, spread_harmonics
from calibrate.verification.relevance import partial_sample_forecasts

PLAIN = ("climatology", "persistence", "regression", "relevance")
GUIDED = ("guidance", "blend")
BASELINES = (*PLAIN, *GUIDED)
REFERENCE = "regression"

# Relevance costs cases times starts, so both are thinned evenly past these.
_RELEVANCE_CASES = 20_000
_RELEVANCE_RESIDUALS = 2_000

# From the targets and the attributes in training, the attributes at the starts, and the leads.
_Fit: TypeAlias = Callable[[Record, Attributes, Floats, Integers], tuple[Floats, Floats]]


def baselines(
    record: Record,
    training: range,
    starts: Integers,
    leads: Integers,
    *,
    targets: Sequence[str] | None = None,
    lookahead: bool = False,
    delay: int = 0,
) -> list[Forecasts]:
    """Make the simple forecasts that a model should beat, such as climatology and persistence.

    Where the training period has an annual cycle or a trend, each baseline forecasts the departure
    from it. Where its variance has an annual cycle, each baseline's covariance follows that of its
    own errors.

    Parameters
    ----------
    record : Record
        The data.
    training : range
        The steps on which the baselines are fitted.
    starts, leads : ndarray
        The steps to forecast from, and how many steps ahead.
    targets : sequence of str, optional
        The columns to forecast, by default all. Regression and relevance also use the other columns
        and the inputs, wherever those have values.
    lookahead : bool, optional
        Whether to mark the forecasts as having seen later data.
    delay : int, optional
        How many steps after its date a value becomes known.

    Returns
    -------
    list of Forecasts
        One for each baseline. It is NaN for a start whose values are missing, and for a lead with
        too few training cases.

    Examples
    --------
    >>> [each.name for each in baselines(record, training, starts, leads)]
    ['climatology', 'persistence', 'regression', 'relevance']
    """
    whole, record = record, record.only(targets or record.columns)
    starts, leads, d = np.asarray(starts), np.asarray(leads), len(record.columns)
    training = known_by(training, starts.min(), delay)
    Scaling.fit(record, training)  # refuses a column that is missing or constant
    if complete(record.at(training)).sum() < 2:
        raise InputError(
            f"{record.source}: the baselines need rows that hold all of "
            f"{', '.join(record.columns)}, and {record.clock.describe(training)} has too few. "
            "Verify one column at a time."
        )
    climate = Climate.of_training(record.within(training))
    anomalies = climate.removed_from(record)
    past, ahead = anomalies.within(training), leads + delay
    alone = Attributes.of(anomalies, training)
    helped = Attributes.of(anomalies, training, predictors(whole, record.columns))
    variation = climate.variation(starts[:, None] + leads)
    departures = replace(past, values=past.values - climate.coefficients[0])
    harmonics, covariance = spread_harmonics(departures), _climate_covariance(past)
    if any(harmonics):
        covariance = in_season(covariance, departures, harmonics, starts[:, None] + leads)
    fits = [(climate.at(starts[:, None] + leads), covariance)]

    def fitted(fit: _Fit, known: Attributes) -> tuple[Floats, Floats]:
        before = known.within(training)
        mean, covariance = fit(past, before, known.at(starts - delay), ahead)
        mean += variation
        # The start itself is known exactly, which a fit would reproduce only to rounding.
        mean[:, ahead == 0], covariance[ahead == 0] = record.at(starts)[:, None], 0
        if any(harmonics):
            covariance = np.tile(covariance, (len(starts), 1, 1, 1))
            finer = [2 * each for each in harmonics]  # an error mixes the sizes of two seasons
            for k, errors in enumerate(_errors(fit, past, before, ahead)):
                covariance[:, k] = in_season(covariance[:, k], errors, finer, starts + leads[k])
        return mean, covariance

    fits.append(fitted(_persistence, alone))
    for fit in _regression, _relevance:
        mean, covariance = fitted(fit, helped)
        if len(helped.anomalies.columns) > d and (lost := ~complete(mean)[..., None]).any():
            plain, wider = fitted(fit, alone)
            mean, covariance = (
                np.where(lost, plain, mean),
                np.where(lost[..., None], wider, covariance),
            )
        fits.append((mean, covariance))
    shape = (len(starts), len(leads), d)
    return [
        Forecasts(
            name,
            record.columns,
            record.clock,
            starts,
            leads,
            mean=mean,
            covariance=np.broadcast_to(covariance, (*shape, d)),
            lookahead=lookahead,
            synthetic=record.synthetic,
        )
        for name, (mean, covariance) in zip(PLAIN, fits, strict=True)
    ]


def _errors(fit: _Fit, past: Record, known: Attributes, leads: Integers) -> Iterator[Record]:
    """For each lead, a baseline's errors in training, at the steps that they were made for."""
    # Relevance errs much as regression does, and would cost the square of the training cases.
    mean, _ = (_regression if fit is _relevance else fit)(past, known, known.at(past.steps), leads)
    for k, lead in enumerate(leads):
        errors = past.at(past.steps + lead) - mean[:, k]
        yield replace(past, values=errors, first=past.first + int(lead))


def _climate_covariance(past: Record) -> Floats:
    return np.atleast_2d(np.cov(past.values[complete(past.values)].T))


def _persistence(
    past: Record, known: Attributes, now: Floats, leads: Integers
) -> tuple[Floats, Floats]:
    covariance = [_mean_square(past.at(past.steps + lead) - past.values) for lead in leads]
    return np.repeat(now[:, None, : len(past.columns)], len(leads), axis=1), np.array(covariance)


def _regression(
    past: Record, known: Attributes, now: Floats, leads: Integers
) -> tuple[Floats, Floats]:
    mean, covariance = _unknown(past, now, leads)
    steps = known.usable_steps
    before = known.at(steps)
    for k, lead in enumerate(leads):
        targets = past.at(steps + lead)
        if (seen := complete(targets)).sum() < known.fewest_cases(len(past.columns)):
            continue
        whiten, centre = Whitening.fit(before[seen]), targets[seen].mean(axis=0)
        z, anomalies = whiten(before[seen]), targets[seen] - centre
        slopes = z.T @ anomalies / (len(z) - 1)
        mean[:, k] = centre + whiten(now) @ slopes
        covariance[k] = _mean_square(anomalies - z @ slopes, fitted=z.shape[1] + 1)
    return mean, covariance


def _relevance(
    past: Record, known: Attributes, now: Floats, leads: Integers
) -> tuple[Floats, Floats]:
    mean, covariance = _unknown(past, now, leads)
    steps = _thinned(known.usable_steps, _RELEVANCE_CASES)
    targets = past.at(steps[:, None] + leads)
    if not (fitted := complete(targets).sum(axis=0) >= known.fewest_cases(len(past.columns))).any():
        return mean, covariance
    before, targets = known.at(steps), targets[:, fitted]
    whiten = Whitening.fit(before)
    z, ready = whiten(before), complete(now)
    mean[np.ix_(ready, fitted)] = partial_sample_forecasts(z, targets, whiten(now[ready]))
    sample = _thinned(np.arange(len(z)), _RELEVANCE_RESIDUALS)
    residuals = targets[sample] - partial_sample_forecasts(z, targets, z[sample])
    covariance[fitted] = [_mean_square(each, z.shape[1] + 1) for each in residuals.swapaxes(0, 1)]
    return mean, covariance


def _unknown(past: Record, now: Floats, leads: Integers) -> tuple[Floats, Floats]:
    d = len(past.columns)
    return np.full((len(now), len(leads), d), np.nan), np.full((len(leads), d, d), np.nan)


def _mean_square(residuals: Floats, fitted: int = 0) -> Floats:
    """The covariance about zero of the complete rows, less the degrees of freedom fitted."""
    residuals = residuals[complete(residuals)]
    freedom = len(residuals) - fitted
    return residuals.T @ residuals / (freedom if freedom > 0 else np.nan)


def _thinned(values: Integers, most: int) -> Integers:
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]
