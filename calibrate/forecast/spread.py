"""Uncertainty from a calibration's own past errors, for when tuning has not earned the model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import scipy

from calibrate.arrays import Floats, Integers, complete
from calibrate.measures import log_score

Matrices: TypeAlias = tuple[tuple[tuple[float, ...], ...], ...]

_CASES_PER_COLUMN = 10
_NEGLIGIBLE = 1e-12
_NOTICEABLE = 0.03  # of the log score for each column: a 90% region that holds 84% or 95%
_BY_CHANCE = 0.005


@dataclass(frozen=True)
class PastErrors:
    """A Gaussian model of the errors at leads 1, 2, ..., in the data's units.

    `covariance` is their mean square at each lead. `persistence` is the correlation matrix of the
    whitened errors with those one lead earlier, which makes each member a plausible path.
    `scaled` errors are multiples of the model's own deviations, which follow level and season.
    With guidance they are those from a run's start, and `ageing` holds how many times larger they
    are when the newest run is 1, 2, ... steps old, (ages, leads, columns).
    """

    covariance: Matrices = ()
    persistence: Matrices = ()
    scaled: bool = False
    ageing: Matrices = ()

    def __post_init__(self) -> None:
        both = np.array([self.covariance, self.persistence])
        if self and not (both.ndim == 4 and both.shape[2] == both.shape[3]):
            raise ValueError("each lead needs a square covariance and persistence")
        if self and (both[0].diagonal(0, 1, 2) < 0).any():
            raise ValueError("a variance is negative")
        if self.ageing and np.shape(self.ageing)[2:] != both.shape[3:]:
            raise ValueError("the ageing needs a value for each column")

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
        enough = counts >= np.maximum(
            _CASES_PER_COLUMN * columns, 3 * (1 + np.arange(len(counts))) / stride
        )
        if not (last := int(np.argmin([*enough, False]))):
            return cls()
        present = np.where(known[:, :last, None], errors[:, :last], 0).swapaxes(0, 1)
        present = present / counts[:last, None, None] ** 0.5
        covariance = present.mT @ present
        whitened = present @ root(covariance, inverse=True).mT
        persistence = whitened.mT @ np.concatenate([0 * whitened[:1], whitened[:-1]])
        return cls(_nested(covariance), _nested(persistence))

    @classmethod
    def best_of(cls, errors: Floats, own: Floats, stride: int = 1) -> Self:
        """Scaled by the model's `own` covariances where that fits the errors clearly better."""
        plain = cls.of(errors, stride)
        scaled = cls.scaled_of(errors, own, stride)
        if not plain or len(scaled) < len(plain):
            return plain
        leads = np.arange(len(plain)) + 1
        errors, own = errors[:, : len(plain)], own[:, : len(plain)]
        gain = _gain(errors, plain.at(leads), scaled.around(own, leads))
        return scaled if gain.mean() > _NOTICEABLE * errors.shape[2] else plain

    @classmethod
    def scaled_of(cls, errors: Floats, own: Floats, stride: int = 1) -> Self:
        deviations = _deviations(own)
        relative = errors / np.where(deviations > 0, deviations, np.nan)
        return replace(cls.of(relative, stride), scaled=True)

    def misfit(self, errors: Floats, own: Floats, stride: int = 1) -> float:
        """By how much they beat the model's `own` covariances, at the lead where that is clearest.

        Above 1 the gain is noticeable, and beyond what chance gives if the errors are Gaussian.
        """
        if not self:
            return 0.0
        leads, d = np.arange(len(self)) + 1, errors.shape[2]
        errors, own = errors[:, : len(self)], own[:, : len(self)]
        independent = complete(errors).sum(axis=0) * np.minimum(stride / leads, 1)
        chance = scipy.special.chdtri(d * (d + 1) / 2, _BY_CHANCE) / 2 / independent
        return float(max(_gain(errors, own, self.around(own, leads)) / (_NOTICEABLE * d + chance)))

    def extended(self, errors: Floats, own: Floats, stride: int = 1) -> Self:
        """These errors, followed at the leads beyond them by new ones of the same kind."""
        if not self:
            return self.best_of(errors, own, stride)
        longer = self._alike(errors, own, stride)
        return replace(
            self,
            covariance=self.covariance + longer.covariance[len(self) :],
            persistence=self.persistence + longer.persistence[len(self) :],
        )

    def with_older(self, errors: Floats, own: Floats, stride: int = 1) -> Self:
        """With the errors from runs that are one step older than any so far, if they suffice."""
        if not (older := self._alike(errors, own, stride)):
            return self
        leads = np.arange(1, len(self) + 1).clip(max=len(older))
        fresh, aged = _deviations(self.at(leads)), _deviations(older.at(leads))
        growth = np.divide(aged, fresh, out=np.ones_like(aged), where=fresh > 0)
        return replace(self, ageing=self.ageing + _nested([growth]))

    def _alike(self, errors: Floats, own: Floats, stride: int) -> Self:
        return self.scaled_of(errors, own, stride) if self.scaled else self.of(errors, stride)

    def growth(self, ages: Integers, leads: Integers) -> Floats:
        """The `ageing` (starts, leads, columns), which keeps its last value at either end."""
        if not self.ageing:
            return np.ones((len(ages), 1, 1))
        table = np.array([np.ones_like(self.ageing[0]), *self.ageing])
        return table.take(ages, axis=0, mode="clip").take(leads - 1, axis=1, mode="clip")

    def at(self, leads: Integers) -> Floats:
        """The covariance at each lead, NaN beyond the last that is known."""
        known = np.array(self.covariance)
        return np.concatenate([known, known[:1] * np.nan])[np.minimum(leads - 1, len(self))]

    def units(self, own: Floats | None) -> Floats:
        """What the errors are multiples of, for forecasts whose model gives these covariances."""
        return _deviations(own) if self.scaled and own is not None else np.ones(1)

    def around(self, own: Floats | None, leads: Integers) -> Floats:
        """The covariances to issue in place of the model's own, (..., leads, columns, columns)."""
        units = self.units(own)
        return self.at(leads) * units[..., None] * units[..., None, :]

    def draw(self, starts: Integers, leads: Integers, members: int, seed: int) -> Floats:
        """Antithetic errors (starts, leads, members, columns), keyed by the seed and the start."""
        last, columns = min(leads[-1], len(self)), len(self.covariance[0])
        shocks = np.empty((len(starts), last, members // 2, columns), np.float32)
        for own, start in zip(shocks, starts.tolist(), strict=True):
            np.random.default_rng([seed, start % 2**64]).standard_normal(out=own, dtype=np.float32)
        kept = np.array(self.persistence[:last])
        renewed, sizes = root(np.eye(columns) - kept @ kept.mT), root(np.array(self.covariance))
        # With the members innermost, each lead is one long matrix, and all later work is quick.
        white = renewed @ shocks.transpose(1, 3, 0, 2).reshape(last, columns, -1)
        for k in range(1, last):
            white[k] += kept[k] @ white[k - 1]
        known = leads <= last
        half = (sizes[:last] @ white).reshape(last, columns, len(starts), -1)
        errors = np.empty((columns, len(starts), len(leads), 2, members // 2))
        errors[:, :, known, 0] = half[leads[known] - 1].transpose(1, 2, 0, 3)
        errors[:, :, ~known, 0] = np.nan
        errors[..., 1, :] = -errors[..., 0, :]
        return np.moveaxis(errors.reshape(columns, len(starts), len(leads), -1), 0, -1)


def _gain(errors: Floats, before: Floats, after: Floats) -> Floats:
    """By how much other covariances lower the errors' Gaussian log score, at each lead."""
    known = complete(errors) & complete(_deviations(before) + _deviations(after))
    errors, eye = np.where(known[..., None], errors, 0), np.eye(errors.shape[2])
    squares = np.einsum("slc,slc->c", errors, errors) / known.size
    floor = eye * (_NEGLIGIBLE * squares + np.finfo(float).tiny ** 0.5)
    # A covariance may be singular, and is then widened just enough to have a score.
    widened = (each * (1 + eye * _NEGLIGIBLE) for each in (before, after))
    old, new = (log_score(np.zeros(()), np.add(e, floor, out=e), errors) for e in widened)
    return np.where(known, old - new, 0).sum(axis=0) / known.sum(axis=0).clip(1)


def _deviations(covariance: Floats) -> Floats:
    return np.sqrt(covariance.diagonal(0, -2, -1).clip(0))


def root(covariance: Floats, *, inverse: bool = False) -> Floats:
    """R with R R' = covariance, which may be singular, whatever the columns' units."""
    deviations = _deviations(covariance)
    units = np.where(deviations > 0, deviations, 1)
    variances, axes = np.linalg.eigh(covariance / units[..., None, :] / units[..., None])
    lengths = np.sqrt(np.where(variances > _NEGLIGIBLE, variances, 0))
    if inverse:  # as far as there is one
        lengths = np.divide(1, lengths, out=np.zeros(lengths.shape), where=lengths > 0)
        return (axes * lengths[..., None, :] @ axes.mT) / units[..., None, :]
    return deviations[..., None] * (axes * lengths[..., None, :] @ axes.mT)


def _nested(matrices: Floats | Sequence[Floats]) -> Matrices:
    return tuple(tuple(map(tuple, each)) for each in np.asarray(matrices).tolist())
