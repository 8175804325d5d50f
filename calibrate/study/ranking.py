"""Likelihood fits of the same data, in the order of Akaike's criterion (AIC)."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from calibrate.data import Record
from calibrate.forecast import Calibration
from calibrate.objectives.likelihood import Opening
from calibrate.schema import Schema


class Fit(NamedTuple):
    """`scored` holds the values that the likelihood is of, and those that it opens with."""

    name: str
    calibration: Calibration
    opening: Opening
    scored: Record


class Place(Schema):
    """A fit on the common rows. Its AIC is `behind` the best by so much; null if it diverged."""

    name: str
    log_likelihood: float | None
    aic: float | None
    behind: float | None


class Ranking(Schema):
    """Fits of the same values, the best first.

    The first `left_out` rows of each series do not count, since some fit only conditions on them.
    """

    columns: tuple[str, ...]
    period: tuple[str, str]
    left_out: int
    fits: tuple[Place, ...]


def rank_fits(fits: Iterable[Fit]) -> list[Ranking]:
    """A ranking for each set of values. A fit that compares with no other is alone in its own."""
    groups: dict[Hashable, list[list[Fit]]] = {}
    for fit in fits:
        groups.setdefault(_values_of(fit.scored), [[]])[0].append(fit)
    for batches in groups.values():
        for fit in sorted(batches.pop(), key=lambda each: each.opening.conditioned):
            # Only so many of a fit's first terms are stored, so no more can be left out.
            if not batches or fit.opening.conditioned > len(batches[-1][0].opening.terms):
                batches.append([])
            batches[-1].append(fit)
    return [_ranking(batch) for batches in groups.values() for batch in batches]


def _values_of(record: Record) -> Hashable:
    """The same for the same values at the same times, whatever the inputs and the origin."""
    order, found = np.argsort(record.columns), set()
    for name, part in (record.series or {"": record}).items():
        if (rows := np.isfinite(part.values).any(axis=1)).any():
            values = np.nan_to_num(part.values[rows][:, order].astype(float) + 0.0, nan=np.inf)
            found.add((name, tuple(part.clock.labels(part.steps[rows])), values.tobytes()))
    return frozenset(record.columns), frozenset(found)


def _ranking(fits: list[Fit]) -> Ranking:
    left_out = fits[-1].opening.conditioned if len(fits) > 1 else 0
    scores, diverged = [], []
    for name, calibration, opening, _ in fits:
        if calibration.log_likelihood is None:
            diverged.append(Place(name=name, log_likelihood=None, aic=None, behind=None))
            continue
        common = calibration.log_likelihood - sum(opening.terms[:left_out])
        scores.append((2 * (len(calibration.ranges) - common), name, common))
    places = [
        Place(name=name, log_likelihood=common, aic=aic, behind=aic - min(scores)[0])
        for aic, name, common in sorted(scores)
    ]
    scored = fits[0].scored
    return Ranking(
        columns=scored.columns, period=_ends(scored), left_out=left_out, fits=(*places, *diverged)
    )


def _ends(record: Record) -> tuple[str, str]:
    """The times of the first and the last value, in any series."""
    ends = [
        (float(part.clock.time(step)), part.clock.label(step))
        for part in record.parts
        if len(steps := part.steps[np.isfinite(part.values).any(axis=1)])
        for step in steps[[0, -1]]
    ]
    return min(ends)[1], max(ends)[1]
