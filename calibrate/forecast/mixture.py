"""Forecasts that allow for the uncertainty of the parameters: a mixture over draws of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from calibrate.arrays import Integers, Mask
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster
from calibrate.forecast.hindcast import diverged, hindcast, with_members, within_support
from calibrate.forecast.shape import in_shape_of
from calibrate.record.forecasts import Forecasts

_VALUES_AT_ONCE = 8_000_000


def mixed_hindcast(
    calibration: Calibration,
    draws: Sequence[dict[str, float]],
    forecaster: Forecaster,
    steps: Integers,
    leads: Integers,
    *,
    lookahead: bool,
    members: bool,
    on_lost: Callable[[int], None],
) -> Iterator[Forecasts]:
    """As `hindcast`, where each draw filters its own start, and has a share of the members.

    Where a draw's forecast diverges the estimates stand in, and `on_lost` is told its number.
    """
    pairs, columns = calibration.ensemble.members // 2, len(calibration.targets)
    sizes = [2 * ((pairs + k) // len(draws)) for k in range(len(draws))]

    def mixture(starts: Integers, **changes: object) -> Forecasts:
        def run(own: Calibration, number: int) -> Forecasts:
            first, *rest = hindcast(
                own, forecaster, starts, leads, lookahead=lookahead, members=members, part=number
            )
            return first.joined(*rest)

        def component(number: int) -> Forecasts:
            part = with_members(calibration, sizes[number]).model_copy(update=changes)
            found = run(part.model_copy(update={"parameters": draws[number]}), number)
            if not (lost := np.asarray(diverged(part, found).any(axis=1))).any():
                return found
            on_lost(number)
            return _in_place_of(found, run(part, number), lost)

        return _mixed(map(component, range(len(draws))), sizes)

    at_once = max(_VALUES_AT_ONCE // (len(leads) * columns * (columns + sum(sizes) * members)), 1)
    for first in range(0, len(steps), at_once):
        found = mixture(starts := steps[first : first + at_once], shaped=False)
        if calibration.shaped and found.members is not None:  # One draw has too few for a shape.
            own = mixture(starts, spread="model").members
            assert own is not None
            found = within_support(in_shape_of(found, own, calibration.floors), calibration)
        yield found


def _in_place_of(forecasts: Forecasts, other: Forecasts, starts: Mask) -> Forecasts:
    changes = {}
    for name in "mean", "covariance", "members":
        if (values := getattr(forecasts, name)) is not None:
            changes[name] = np.where(starts, getattr(other, name).T, values.T).T
    return replace(forecasts, **changes)


@np.errstate(over="ignore", invalid="ignore")
def _mixed(parts: Iterator[Forecasts], sizes: list[int]) -> Forecasts:
    """The covariance is the parts' own on average, plus that of their means."""
    total, pairs, first = sum(sizes), [], None
    shift = square = np.zeros(())
    for part, size in zip(parts, sizes, strict=True):
        first = first or part
        away = part.mean - first.mean  # which keeps the squares exact far from zero
        shift = shift + size / total * away
        if part.covariance is not None:
            square = square + size / total * (
                part.covariance + away[..., None] * away[..., None, :]
            )
        if part.members is not None:
            pairs.append(np.split(part.members, 2, axis=2))
    assert first
    covariance = square - shift[..., None] * shift[..., None, :]
    halves = [half for side in zip(*pairs, strict=True) for half in side]
    return replace(
        first,
        mean=first.mean + shift,
        covariance=None if first.covariance is None else covariance,
        members=np.concatenate(halves, axis=2) if halves else None,
        ensemble_size=total if first.ensemble_size else 0,
    )
