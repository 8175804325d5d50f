"""The probabilities that verified forecasts gave an event, beside what happened."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtr

from calibrate.arrays import Floats, Integers, Mask
from calibrate.measures.categories import Probabilities, gaussian_octants
from calibrate.verification.cases import Cases
from calibrate.verification.events.climatology import UNKNOWN, FittedEvent
from calibrate.verification.events.event import Event

# Where probabilities come from, or else why there are none.
Source: TypeAlias = Literal[
    "members", "gaussian", "training", "no paths", "no spread", "not counted"
]
GIVEN = ("members", "gaussian", "training")
_Octants: TypeAlias = Callable[[Floats, Floats, Floats], Floats]


class EventCases(NamedTuple):
    """One forecast of one event, (starts, leads). It is NaN where it gave no probabilities."""

    leads: Integers
    source: Source
    forecast: Probabilities
    climatology: Probabilities
    outcomes: Integers
    known: Mask


def event_cases(
    cases: Cases, event: FittedEvent, octants: _Octants = gaussian_octants
) -> EventCases:
    """A forecast's probabilities of an event, at the leads where the event applies.

    Members are counted if there were any. Otherwise the forecast is taken to be Gaussian at each
    lead, which says nothing of a path. The baseline `climatology` gives the training frequencies.
    """
    rule = event.rule
    if not (applies := rule.applies(cases.leads)).all():
        cases = cases.take(lead=applies)
    valid, source = cases.valid, source_of(cases, rule)
    climatology = Probabilities.exact(event.frequencies_at(valid))
    if source == "members":
        forecast = Probabilities.of_tally(cases.tallies[rule.name])
    elif source == "gaussian":
        forecast = _from_moments(cases, event, octants)
    elif source == "training":
        forecast = climatology
    else:
        forecast = Probabilities.exact(np.broadcast_to(np.nan, climatology.values.shape))
    if cases.diverged and source == "members":
        forecast = _or_else(forecast, climatology)
    outcomes = event.outcomes(cases.record)[valid - cases.record.first]
    known = cases.known & (outcomes != UNKNOWN)
    return EventCases(cases.leads, source, forecast, climatology, outcomes, known)


def each_event(cases: Cases) -> Iterator[tuple[FittedEvent, EventCases]]:
    """The cases of every event. An amplitude and its phases share one costly integral."""
    done: dict[float, Floats] = {}

    def octants(mean: Floats, covariance: Floats, radius: Floats) -> Floats:
        if not cases.sampling.exact or mean.shape[1] < len(cases.leads) or np.ptp(radius):
            return gaussian_octants(mean, covariance, radius)
        if (key := float(radius.flat[0])) not in done:
            done[key] = gaussian_octants(mean, covariance, radius)
        return done[key]

    for event in cases.events:
        if event.rule.applies(cases.leads).any():
            yield event, event_cases(cases, event, octants)


def source_of(cases: Cases, rule: Event) -> Source:
    if cases.name == "climatology":
        return "training"
    if rule.name in cases.tallies:
        return "members"
    if cases.covariance is not None and rule.span == 1:
        return "gaussian"
    if cases.crps is not None or cases.antithetic:
        return "not counted"  # its members were let go by a run that had other events
    return "no spread" if cases.covariance is None else "no paths"


def tercile_terms(cases: Cases) -> dict[str, Floats]:
    """Each case's RPS and Brier score for the terciles, as means over the columns."""
    events = {each.rule.columns: each for each in cases.events if each.rule.is_plain_terciles}
    if len(events) < len(cases.columns):
        return {}
    found = [event_cases(cases, each) for each in events.values()]
    return {
        "brier": np.mean([each.forecast.brier(each.outcomes) for each in found], axis=0),
        "rps": np.mean([each.forecast.rps(each.outcomes) for each in found], axis=0),
    }


def _or_else(forecast: Probabilities, other: Probabilities) -> Probabilities:
    lacking = np.isnan(forecast.values[0])
    return Probabilities(*(np.where(lacking, a, b) for a, b in zip(other, forecast, strict=True)))


def _from_moments(cases: Cases, event: FittedEvent, octants: _Octants) -> Probabilities:
    """If the moments came from a few members, their error's effect is found to first order."""
    assert cases.covariance is not None
    places = [cases.columns.index(column) for column in event.rule.columns]
    mean, covariance = cases.mean[..., places], cases.covariance[..., places, :][..., places]
    gaussian = partial(_gaussian, event.rule, event.levels_at(cases.valid), octants)
    found = Probabilities.exact(gaussian(mean, covariance))
    for one, other in _standard_errors(cases, mean, covariance):
        change = (gaussian(*one) - gaussian(*other)) / 2
        found.brier_noise[:] += (change**2).sum(axis=0) / 2
        found.rps_noise[:] += (change.cumsum(axis=0) ** 2).sum(axis=0)
    return found


@np.errstate(invalid="ignore", divide="ignore")
def _standard_errors(
    cases: Cases, mean: Floats, covariance: Floats
) -> list[list[tuple[Floats, Floats]]]:
    """The moments one standard error either way, in each independent direction (Bartlett's)."""
    if (sampling := cases.sampling).exact:
        return []
    d, root = mean.shape[-1], np.sqrt(covariance.clip(0)) * np.eye(mean.shape[-1])
    if d == 2:
        root[..., 1, 0] = np.nan_to_num(covariance[..., 1, 0] / root[..., 0, 0], posinf=0, neginf=0)
        root[..., 1, 1] = np.sqrt((covariance[..., 1, 1] - root[..., 1, 0] ** 2).clip(0))
    shift = np.sqrt(sampling.mean_variance)[..., None]
    error = np.nan_to_num(1 / np.sqrt(sampling.freedom()))[..., None, None]
    found = [[(mean + s * shift * root[..., k], covariance) for s in (1, -1)] for k in range(d)]
    for i, j in zip(*np.tril_indices(d), strict=True):
        entry = np.outer(np.eye(d)[i], np.eye(d)[j]) / np.sqrt(1 + (i == j))
        roots = [root @ (np.eye(d) + sign * error * entry) for sign in (1, -1)]
        found.append([(mean, each @ each.mT) for each in roots])
    return found


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def _gaussian(
    rule: Event, levels: Floats, octants: _Octants, mean: Floats, covariance: Floats
) -> Floats:
    """The probability of each category of an event of one step."""
    if rule.quantity == "phase":
        strong = octants(mean, covariance, levels[0])
        classes = np.concatenate([strong, 1 - strong.sum(axis=0, keepdims=True)])
    else:
        if rule.quantity == "value":
            above = ndtr((mean[..., 0] - levels) / np.sqrt(covariance[..., 0, 0]))
        else:
            above = np.array([octants(mean, covariance, each).sum(axis=0) for each in levels])
        classes = np.concatenate([1 - above[:1], above[:-1] - above[1:], above[-1:]])
    if rule.wanted:
        yes = classes[list(rule.wanted)].sum(axis=0)
        classes = np.stack([1 - yes, yes])
    if (certain := np.einsum("...cc->...", covariance) == 0).any():
        sure = rule.classify(list(np.moveaxis(mean[..., None, :], -1, 0)), levels)[..., 0]
        classes[:, certain] = sure[certain] == np.arange(len(classes))[:, None]
    return classes.clip(0, 1)
