"""A calibration's forecasts from many starts, with the uncertainty that it has earned."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.data import Record
from calibrate.data.forecasts import Forecasts
from calibrate.ensemble.noise import derived_seed
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster, in_months
from calibrate.forecast.spread import PastErrors
from calibrate.score import Needs

_MOST_ERROR_STARTS = 4_000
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
) -> Iterator[Forecasts]:
    """Forecasts in the data's units, a few starts at a time. `lookahead` marks them as such.

    With `hidden`, the hidden variables follow the data's columns, in the model's units.
    """
    own = calibration.spread == "model"
    needs: Needs = "members" if members and own else "covariance" if own or hidden else "mean"
    seed, ensemble = derived_seed(calibration.seed, "forecast"), calibration.ensemble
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
            size = ensemble.members if members and not hidden else 0
            yield from _with_errors_as_spread(chunk, calibration.errors, size, seed)


def with_past_errors(
    calibration: Calibration, record: Record, last_lead: int, *, future_starts: bool = False
) -> Calibration:
    """The calibration with the errors that its spread needs, measured on the training period.

    Those that it holds already are kept. With `future_starts`, all are measured anew from
    those. A record that lacks the training period adds none.
    """
    known = PastErrors() if future_starts else calibration.errors
    if calibration.spread == "model" or len(known) >= last_lead:
        return calibration
    training = record.within(calibration.training(record.clock))
    seen = record if future_starts else record.within(range(record.first, training.span.stop))
    forecaster = calibration.forecaster(seen, future_starts=future_starts)
    steps = in_months(training.steps, record.clock, calibration.data.months)
    steps = steps[forecaster.can_start(steps)]
    stride = max(math.ceil(len(steps) / _MOST_ERROR_STARTS), 1)
    bare, leads = calibration.model_copy(update={"errors": PastErrors()}), np.arange(last_lead) + 1
    errors = [
        training.at(chunk.valid) - chunk.mean
        for chunk in hindcast(bare, forecaster, steps[::stride], leads, lookahead=False)
    ]
    measured = PastErrors.of(np.concatenate(errors), stride) if errors else PastErrors()
    return calibration.model_copy(update={"errors": known.followed_by(measured)})


def diverged(calibration: Calibration, mean: Floats, covariance: Floats | None) -> Mask:
    """The forecasts (starts, leads) whose mean, or whose spread from the model, is not finite."""
    if calibration.spread == "model" and covariance is not None:
        return ~(complete(mean) & np.isfinite(covariance).all(axis=(2, 3)))
    return ~complete(mean)


def with_members(calibration: Calibration, members: int | None) -> Calibration:
    """The same calibration with another size of ensemble."""
    if members is None:
        return calibration
    return calibration.model_copy(
        update={"ensemble": replace(calibration.ensemble, members=members)}
    )


def _with_errors_as_spread(
    chunk: Forecasts, errors: PastErrors, members: int, seed: int
) -> Iterator[Forecasts]:
    """The same means, with the errors' covariance and members. With no errors, the means alone."""
    if not errors:
        yield replace(chunk, covariance=None)
        return
    leads = chunk.leads
    covariance: Floats = (
        np.tile(errors.at(leads), (len(chunk.starts), 1, 1, 1))
        if chunk.covariance is None
        else np.array([errors.imposed_on(joint, leads) for joint in chunk.covariance])
    )
    size = max(_MEMBER_VALUES_AT_ONCE // (chunk.mean[0].size * max(members, 1)), 1)
    for first in range(0, len(chunk.starts), size):
        rows = slice(first, first + size)
        starts, mean = chunk.starts[rows], chunk.mean[rows]
        paths = mean[:, :, None] + errors.draw(starts, leads, members, seed) if members else None
        yield replace(chunk, starts=starts, mean=mean, covariance=covariance[rows], members=paths)
