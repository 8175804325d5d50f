"""What a likelihood's residuals say of a fit, for its search and its intervals."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from calibrate.arrays import Floats
from calibrate.filters import filter_along
from calibrate.filters.innovations import expectations, pairs_of
from calibrate.filters.residuals import Residuals, normal_scores
from calibrate.fitting.likelihood import Likelihood
from calibrate.fitting.objective import Objective

_MOST_ROWS, _MOST_SERIES = 2_000, 50  # which are plenty to show a fault
_MOST_NUMBERS = 1_000_000  # in their covariances
_BY_CHANCE = 0.02
_LEAST_EXCESS = 1.1  # Where the noise is fitted, the ratio is 1 however many parameters there are.


class Overdispersion(NamedTuple):
    """The `ratio` of the data's variance to the model's, and its degrees of `freedom`."""

    ratio: float
    freedom: int


def residuals_pass(objective: Objective, position: Floats) -> bool:
    """Whether they pass the checks of the report. A forecast score has none to fail."""
    if not isinstance(objective, Likelihood):
        return True
    ranks, _ = _ranks_and_errors(objective, position)
    columns = range(count := len(objective.units))
    return not any(Residuals.of([each[:, k] for each in ranks]).failures(count) for k in columns)


def overdispersion(objective: Objective, position: Floats) -> Overdispersion | None:
    """Pearson's estimate, if the data clearly varies more than the model says."""
    if not isinstance(objective, Likelihood):
        return None
    ranks, errors = map(np.concatenate, _ranks_and_errors(objective, position))
    # The test is on ranks, since a right model's errors may have heavy tails.
    squares = normal_scores(ranks[known := np.isfinite(ranks)]) ** 2
    if (freedom := len(squares) - len(position)) < 1 or squares.mean() < _LEAST_EXCESS:
        return None
    if chdtrc(freedom, squares.sum()) > _BY_CHANCE:
        return None
    pearson = np.nan_to_num(errors[known] ** 2, posinf=0).sum()
    return Overdispersion(float(max(pearson, squares.sum())) / freedom, freedom)


@np.errstate(all="ignore")
def _ranks_and_errors(
    likelihood: Likelihood, position: Floats
) -> tuple[list[Floats], list[Floats]]:
    """For each of the first series (rows, columns). The errors are in the model's deviations."""
    (vector,) = likelihood.space.vectors(position[None])
    ranks, errors = list[Floats](), list[Floats]()
    stride = -(-len(likelihood.counted) // _MOST_SERIES)
    vectors = likelihood.parameters_by_series(vector)
    pairs = list(zip(likelihood.filter.series, likelihood.counted, vectors, strict=True))[::stride]
    rows = min(_MOST_ROWS, _MOST_NUMBERS // (2 * likelihood.process.equations.size) ** 2)
    for series, counted, own in pairs:
        record, source = series.record, likelihood.filter
        present = np.flatnonzero(counted & np.isfinite(record.values).any(axis=1))
        if len(likelihood.counted) > 1 or len(present) > rows:
            record = record.within(record.span[: present[: max(rows // len(pairs), 2)][-1] + 1])
            source = filter_along(source.process, source.settings, [series._replace(record=record)])
        expected = expectations(source, own, pairs_of(source, own, 0), likelihood.seed)
        used = counted[source.rows.steps - record.first, None]
        ranks.append(np.where(used, expected.rank, np.nan))
        errors.append((record.at(source.rows.steps) - expected.mean) / expected.deviation)
    return ranks, errors
