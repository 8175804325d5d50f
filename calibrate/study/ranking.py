"""Likelihood fits of the same data, in the order of Akaike's criterion (AIC)."""

from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.fitting.likelihood import Likelihood
from calibrate.forecast import Calibration
from calibrate.record import Record
from calibrate.record.series import named_parts
from calibrate.schema import Schema


class Fit(NamedTuple):
    """`scored` holds the values that the likelihood is of, and those that it takes as given."""

    name: str
    calibration: Calibration
    scored: Record
    likelihood: Callable[[], Likelihood]


class Place(Schema):
    """A fit on the common rows. Its AIC is `behind` the best by so much; null if it has none."""

    name: str
    log_likelihood: float | None
    aic: float | None
    behind: float | None


class Ranking(Schema):
    """Fits of the same values, the best first.

    Up to `left_out` rows of each series do not count, since some fit takes them as given.
    """

    columns: tuple[str, ...]
    period: tuple[str, str]
    left_out: int
    fits: tuple[Place, ...]


def rank_fits(fits: Iterable[Fit]) -> list[Ranking]:
    """A ranking for each set of values. A fit that compares with no other is alone in its own."""
    groups: dict[Hashable, list[Fit]] = {}
    for fit in fits:
        groups.setdefault(_values_of(fit.scored), []).append(fit)
    return list(map(_ranking, groups.values()))


def _values_of(record: Record) -> Hashable:
    """The same for the same values at the same times, whatever the inputs and the origin."""
    order, found = np.argsort(record.columns), set()
    for name, part in named_parts(record).items():
        if (rows := np.isfinite(part.values).any(axis=1)).any():
            values = np.nan_to_num(part.values[rows][:, order].astype(float) + 0.0, nan=np.inf)
            found.add((name, tuple(part.clock.labels(part.steps[rows])), values.tobytes()))
    return frozenset(record.columns), frozenset(found)


def _terms(fit: Fit) -> dict[str, tuple[Floats, Mask]]:
    """For each series' rows with values, their log densities, and whether any is taken as given."""
    likelihood, found = fit.likelihood(), {}
    (densities,), (scored,) = likelihood.terms(
        likelihood.space.vector(fit.calibration.parameters)[None]
    )
    bounds, series = likelihood.filter.rows.bounds, likelihood.filter.series
    for (_, record, name), counted, (first, stop) in zip(
        series, likelihood.counted, pairwise(bounds), strict=True
    ):
        before, present = len(counted) - (stop - first), np.isfinite(record.values)
        given = (present & ~np.pad(scored[first:stop], ((before, 0), (0, 0)))).any(axis=1)
        rows = counted & present.any(axis=1)
        found[name] = np.pad(densities[first:stop], (before, 0))[rows], given[rows]
    return found


def _ranking(fits: list[Fit]) -> Ranking:
    terms = list(map(_terms, fits)) if len(fits) > 1 else [{}]
    left = {name: np.any([each[name][1] for each in terms], axis=0) for name in terms[0]}
    left_out = max((int(rows.sum()) for rows in left.values()), default=0)
    scores, without_aic = [], []
    for (name, calibration, *_), own in zip(fits, terms, strict=True):
        common, count = calibration.log_likelihood, calibration.effective_parameters
        if common is not None:
            common -= sum(own[key][0][rows].sum() for key, rows in left.items())
        if common is None or count is None:
            without_aic.append(Place(name=name, log_likelihood=common, aic=None, behind=None))
        else:
            scores.append((2 * (count - common), name, common))
    places = [
        Place(name=name, log_likelihood=common, aic=aic, behind=aic - min(scores)[0])
        for aic, name, common in sorted(scores)
    ]
    scored = fits[0].scored
    return Ranking(
        columns=scored.columns,
        period=_ends(scored),
        left_out=left_out,
        fits=(*places, *without_aic),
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
