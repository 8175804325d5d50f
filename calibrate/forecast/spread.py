"""Uncertainty from a calibration's own past errors, for when tuning has not earned the model's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Self, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers, complete

Matrices: TypeAlias = tuple[tuple[tuple[float, ...], ...], ...]

_CASES_PER_COLUMN = 10
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class PastErrors:
    """A Gaussian model of the errors at leads 1, 2, ..., in the data's units.

    `covariance` is their mean square at each lead. `persistence` is the correlation matrix of the
    whitened errors with those one lead earlier, which makes each member a plausible path.
    """

    covariance: Matrices = ()
    persistence: Matrices = ()

    def __post_init__(self) -> None:
        both = np.array([self.covariance, self.persistence])
        if self and not (both.ndim == 4 and both.shape[2] == both.shape[3]):
            raise ValueError("each lead needs a square covariance and persistence")
        if self and (both[0].diagonal(0, 1, 2) < 0).any():
            raise ValueError("a variance is negative")

    def __len__(self) -> int:
        return len(self.covariance)

    @classmethod
    def of(cls, errors: Floats, stride: int = 1) -> Self:
        """From errors (starts, leads, columns) with gaps, as far as the leads have enough cases.

        The starts are `stride` steps apart. Those less than a lead apart share their errors, so
        they must span the lead several times.
        """
        columns = errors.shape[2]
        known = complete(errors)
        counts = known.sum(axis=0)
        leads = takewhile(
            lambda k: counts[k] >= max(_CASES_PER_COLUMN * columns, 3 * (k + 1) / stride),
            range(len(counts)),
        )
        covariance, whitened = [], [np.zeros((len(errors), columns))]
        for k in leads:
            present = np.where(known[:, k, None], errors[:, k], 0)
            covariance.append(present.T @ present / counts[k])
            whitened.append(present @ np.linalg.pinv(_root(covariance[-1])).T / counts[k] ** 0.5)
        persistence = [later.T @ earlier for earlier, later in pairwise(whitened)]
        return cls(_nested(covariance), _nested(persistence))

    def followed_by(self, longer: Self) -> Self:
        """These errors, and those of another estimate at the leads beyond them."""
        return type(self)(
            self.covariance + longer.covariance[len(self) :],
            self.persistence + longer.persistence[len(self) :],
        )

    def at(self, leads: Integers) -> Floats:
        """The covariance at each lead, NaN beyond the last that is known."""
        known = np.array(self.covariance)
        return np.concatenate([known, known[:1] * np.nan])[np.minimum(leads - 1, len(self))]

    def draw(self, starts: Integers, leads: Integers, members: int, seed: int) -> Floats:
        """Antithetic errors (starts, leads, members, columns), keyed by the seed and the start."""
        last, columns = min(leads[-1], len(self)), len(self.covariance[0])
        paths = np.full((len(starts), last + 1, members // 2, columns), np.nan, np.float32)
        for path, start in zip(paths, starts.tolist(), strict=True):
            random = np.random.default_rng([seed, start % 2**64])
            random.standard_normal(out=path[:last], dtype=np.float32)
        white = np.zeros(paths[:, 0].shape)
        for k in range(last):
            kept = np.array(self.persistence[k])
            white = white @ kept.T + paths[:, k] @ _root(np.eye(columns) - kept @ kept.T).T
            paths[:, k] = white
        roots = np.array([_root(each) for each in np.nan_to_num(self.at(leads))])
        half = paths[:, np.minimum(leads - 1, last)] @ roots.mT
        return np.concatenate([half, -half], axis=2)

    def imposed_on(self, joint: Floats, leads: Integers) -> Floats:
        """One forecast's covariances with hidden variables, with these errors in its columns.

        The columns are mapped linearly, which keeps what they tell of the hidden variables.
        """
        maps, d = np.tile(np.eye(joint.shape[-1]), (len(leads), 1, 1)), len(self.covariance[0])
        for each, own, wanted in zip(maps, joint[:, :d, :d], self.at(leads), strict=True):
            usable = np.isfinite(own + wanted).all()
            each[:d, :d] = _root(wanted) @ np.linalg.pinv(_root(own)) if usable else np.nan
        imposed = maps @ joint @ maps.mT
        imposed[:, :d, :d] = self.at(leads)
        return imposed


def _root(covariance: Floats) -> Floats:
    """R with R R' = covariance, which may be singular, whatever the columns' units."""
    deviations = np.sqrt(covariance.diagonal().clip(0))
    units = np.where(deviations > 0, deviations, 1)
    variances, axes = np.linalg.eigh(covariance / units / units[:, None])
    lengths = np.sqrt(np.where(variances > _NEGLIGIBLE, variances, 0))
    return deviations[:, None] * (axes * lengths @ axes.T)


def _nested(matrices: Sequence[Floats]) -> Matrices:
    return tuple(tuple(map(tuple, each.tolist())) for each in matrices)
