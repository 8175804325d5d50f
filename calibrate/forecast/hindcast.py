"""A calibration's forecasts from many starts, with the uncertainty that it has earned."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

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


class _Trained(NamedTuple):
    """The errors of forecasts from starts `stride` apart, and the model's covariances for them."""

    errors: Floats
    own: Floats
    stride: int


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
) -> Iterator[Forecasts]:
    """Forecasts in the data's units, a few starts at a time. `lookahead` marks them as such.

    With `hidden`, the hidden variables follow the data's columns, in the model's units. Where
    members come from past errors, `drawn` is their number if not the ensemble's.
    """
    own = calibration.spread == "model"
    spread = own or hidden or calibration.errors.scaled
    needs: Needs = "members" if members and own else "covariance" if spread else "mean"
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
            size = (drawn or ensemble.members) if members and not hidden else 0
            for part in _with_errors_as_spread(chunk, calibration.errors, size, seed):
                yield _within_support(part, calibration)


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
    trained = _on_training(calibration, record, last_lead, future_starts)
    return calibration.model_copy(update={"errors": known.extended(*trained) if trained else known})


def with_tested_spread(calibration: Calibration, record: Record, last_lead: int) -> Calibration:
    """The calibration with its past errors as its spread, unless its model's own holds up."""
    if (trained := _on_training(calibration, record, last_lead)) is None:
        return calibration
    errors = PastErrors.best_of(*trained)
    if calibration.equations.runs:  # whose own spread knows of a run that is short or missing
        errors = PastErrors.scaled_of(*trained) or errors
    if calibration.spread == "model" and not errors.refute(*trained):
        return calibration
    return calibration.model_copy(update={"spread": "errors", "errors": errors})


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


def _on_training(
    calibration: Calibration, record: Record, last_lead: int, future_starts: bool = False
) -> _Trained | None:
    if record.series:
        return None
    training = calibration.targets_in(record).within(calibration.training(record.clock))
    seen = record if future_starts else record.within(range(record.first, training.span.stop))
    forecaster = calibration.forecaster(seen, future_starts=future_starts)
    steps = in_months(training.steps, record.clock, calibration.data.months)
    if not len(steps := steps[forecaster.can_start(steps)]):
        return None
    stride = math.ceil(len(steps) / _MOST_ERROR_STARTS)
    bare, leads = calibration.model_copy(update={"spread": "model"}), np.arange(last_lead) + 1
    chunks = hindcast(bare, forecaster, steps[::stride], leads, lookahead=False)
    parts = [(training.at(chunk.valid) - chunk.mean, chunk.covariance) for chunk in chunks]
    errors, own = map(np.concatenate, zip(*parts, strict=True))
    spacing = int(np.median(np.diff(steps))) if len(steps) > 1 else 1  # as of a guidance's runs
    return _Trained(errors, own, stride * spacing)


def _with_errors_as_spread(
    chunk: Forecasts, errors: PastErrors, members: int, seed: int
) -> Iterator[Forecasts]:
    """The same means, with the errors' covariance and members. With no errors, the means alone."""
    if not errors:
        yield replace(chunk, covariance=None)
        return
    leads, own, columns = chunk.leads, chunk.covariance, len(chunk.columns)
    if own is not None and columns > len(errors.covariance[0]):
        covariance = np.array([errors.imposed_on(joint, leads) for joint in own])
    else:
        covariance = np.broadcast_to(errors.around(own, leads), (*chunk.mean.shape, columns)).copy()
    units = np.broadcast_to(errors.units(own), chunk.mean.shape)
    size = max(_MEMBER_VALUES_AT_ONCE // (chunk.mean[0].size * max(members, 1)), 1)
    for first in range(0, len(chunk.starts), size):
        rows, paths = slice(first, first + size), None
        starts, mean = chunk.starts[rows], chunk.mean[rows]
        if members:
            drawn = errors.draw(starts, leads, members, seed)
            paths = mean[:, :, None] + units[rows, :, None] * drawn
        yield replace(chunk, starts=starts, mean=mean, covariance=covariance[rows], members=paths)


def _within_support(forecasts: Forecasts, calibration: Calibration) -> Forecasts:
    """Gaussian members, made whole where they are counts, and kept from below zero if they must."""
    if (members := forecasts.members) is None:
        return forecasts
    lowest = calibration.scaling.mean
    for k, place in enumerate(calibration.target_places):
        if (support := calibration.equations.supports[place]) != "real":
            members[..., k] = members[..., k].clip(lowest[place])
        if support == "count":
            members[..., k] = members[..., k].round()
    return forecasts
