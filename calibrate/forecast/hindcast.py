"""A calibration's forecasts from many starts, with the uncertainty that it has earned."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibrate.arrays import Integers, Mask, complete
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster
from calibrate.forecast.shape import in_shape_of
from calibrate.process.noise import derived_seed, sibling_seed
from calibrate.record.forecasts import Forecasts
from calibrate.score import Needs

_MEMBER_VALUES_AT_ONCE = 1_000_000


def hindcast(
    calibration: Calibration,
    forecaster: Forecaster,
    steps: Integers,
    leads: Integers,
    *,
    lookahead: bool,
    members: bool = False,
    hidden: bool = False,
    drawn: int | None = None,
    part: int = 0,
) -> Iterator[Forecasts]:
    """Forecasts in the data's units, a few starts at a time. `lookahead` marks them as such.

    With `hidden`, which needs the model's own spread, the hidden variables follow the data's
    columns, in the model's units. Gaussian members from past errors may number `drawn`. Each
    `part` of a mixture has noise of its own.
    """
    own = calibration.spread == "model"
    needs: Needs = "mean"
    if members and (own or calibration.shaped):
        needs = "members"
    elif own or calibration.errors.scaled:
        needs = "covariance"
    seed = sibling_seed(derived_seed(calibration.seed, "forecast"), part)
    ensemble, runs = calibration.ensemble, forecaster.timeline.guidance
    for chunk in forecaster.run(
        calibration.vector, steps, leads, resolution=ensemble, seed=seed, needs=needs, hidden=hidden
    ):
        chunk = replace(
            chunk,
            name=calibration.strategy,
            ensemble_size=chunk.ensemble_size if own else 0,
            lookahead=lookahead,
            tuned_with_lookahead=calibration.tuned_with_lookahead and not lookahead,
        )
        if own:
            yield chunk
        else:
            size = drawn if drawn and not calibration.shaped else ensemble.members
            ages = runs.ages(chunk.starts) if runs else np.zeros_like(chunk.starts)
            for some in _with_errors_as_spread(
                chunk, calibration, ages, size if members else 0, seed
            ):
                yield within_support(some, calibration)


def diverged(calibration: Calibration, forecasts: Forecasts) -> Mask:
    """The forecasts (starts, leads) whose mean, or whose spread where one is due, is not finite."""
    lost = ~complete(forecasts.mean)
    if forecasts.covariance is None:
        return lost
    due = calibration.spread == "model" or forecasts.leads <= len(calibration.errors)
    return lost | (due & ~np.isfinite(forecasts.covariance).all(axis=(2, 3)))


def with_members(calibration: Calibration, members: int | None) -> Calibration:
    """The same calibration with another size of ensemble."""
    if members is None:
        return calibration
    return calibration.model_copy(
        update={"ensemble": replace(calibration.ensemble, members=members)}
    )


def _with_errors_as_spread(
    chunk: Forecasts, calibration: Calibration, ages: Integers, members: int, seed: int
) -> Iterator[Forecasts]:
    """The same means, with the errors' covariance and members. With no errors, the means alone."""
    if not (errors := calibration.errors):
        yield replace(chunk, covariance=None, members=None)
        return
    leads, own = chunk.leads, chunk.covariance
    growth = errors.growth(ages, leads)
    covariance = errors.around(own, leads) * (growth[..., None] * growth[..., None, :])
    units = np.broadcast_to(errors.units(own) * growth, chunk.mean.shape)
    size = max(_MEMBER_VALUES_AT_ONCE // (chunk.mean[0].size * max(members, 1)), 1)
    for first in range(0, len(chunk.starts), size):
        rows, paths = slice(first, first + size), None
        starts, mean = chunk.starts[rows], chunk.mean[rows]
        if (
            chunk.members is not None
            and own is not None
            and (own[rows].diagonal(0, 2, 3) > 0).all()
        ):
            paths = np.broadcast_to(np.nan, chunk.members[rows].shape)  # None will be needed.
        elif members:
            paths = errors.draw(starts, leads, members, seed)
            paths *= units[rows, :, None]
            paths += mean[:, :, None]
        part = replace(chunk, starts=starts, mean=mean, covariance=covariance[rows], members=paths)
        if chunk.members is not None:
            part = in_shape_of(part, chunk.members[rows], calibration.floors)
        yield part


def within_support(forecasts: Forecasts, calibration: Calibration) -> Forecasts:
    """With members made whole where they are counts, and kept from below zero if they must."""
    if (members := forecasts.members) is None:
        return forecasts
    for k, (place, floor) in enumerate(
        zip(calibration.target_places, calibration.floors, strict=True)
    ):
        if floor is not None:
            members[..., k] = members[..., k].clip(floor)
        if calibration.equations.supports[place] == "count":
            members[..., k] = members[..., k].round()
    return forecasts
