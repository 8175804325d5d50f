"""A calibration's errors over its training period, and whether its model's spread fits them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats
from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import in_months
from calibrate.forecast.hindcast import hindcast
from calibrate.forecast.spread import PastErrors
from calibrate.process import derived_seed
from calibrate.record import Record
from calibrate.record.series import named_parts, shares_clock

_MOST_STARTS, _MOST_SERIES = 4_000, 50
_MOST_NUMBERS, _STARTS_PER_COLUMN = 4_000_000, 30  # in the covariances, unless starts get so few
# Synthetic records: at most so many, and as many as take about a second.
_MOST_TWINS, _MEMBER_STEPS_FOR_TWINS = 99, 1e9
_SCORING = 1_500  # member-steps, which take as long as scoring one case
_SETTING_UP = 3e6  # the same for setting a further series up
_FAR_BEYOND, _FEWEST_TWINS = 5, 6


class _Trained(NamedTuple):
    """The errors of forecasts from starts `stride` apart, and the model's covariances for them."""

    errors: Floats
    own: Floats
    stride: int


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
    trained = _on_training(calibration, _fewer(record), last_lead, future_starts)
    errors = known.extended(*trained) if trained else known
    errors = _with_ageing(errors, calibration, record, future_starts)
    return calibration.model_copy(update={"errors": errors})


def with_tested_spread(calibration: Calibration, record: Record, last_lead: int) -> Calibration:
    """The calibration with its past errors as its spread, unless its model's own holds up."""
    if (trained := _on_training(calibration, record := _fewer(record), last_lead)) is None:
        return calibration
    errors, tuned = PastErrors.best_of(*trained), calibration.spread == "model"
    if calibration.equations.runs:  # whose own spread knows of a run that is short or missing
        errors = PastErrors.scaled_of(*trained) or errors
    if tuned and not (
        _is_refuted(calibration, record, trained, errors.misfit(*trained))
        or _is_refuted_between_runs(calibration, record, last_lead)
    ):
        return calibration
    errors = _with_ageing(errors, calibration, record)
    bounded = any(floor is not None for floor in calibration.floors)
    shaped = not calibration.process.exact and (tuned or bounded)
    return calibration.model_copy(update={"spread": "errors", "errors": errors, "shaped": shaped})


def _fewer(record: Record) -> Record:
    """Of very many series, enough from across them."""
    if len(record.series) <= _MOST_SERIES:
        return record
    every = math.ceil(len(record.series) / _MOST_SERIES)
    return Record.of_series(dict(list(record.series.items())[::every]))


def _with_ageing(
    errors: PastErrors, calibration: Calibration, record: Record, future_starts: bool = False
) -> PastErrors:
    """With how the errors of a guided model grow as its newest run gets older."""
    if not (errors and (used := calibration.data.guidance)):
        return errors
    for age in range(len(errors.ageing) + 1, used.longest_wait):
        trained = _on_training(calibration, record, len(errors), future_starts, age)
        if trained is None or (older := errors.with_older(*trained)) is errors:
            break
        errors = older
    return errors


def _is_refuted_between_runs(calibration: Calibration, record: Record, last_lead: int) -> bool:
    """Whether a guided model's spread fails on the last step before the next run is due."""
    if not (used := calibration.data.guidance) or (age := used.usual_wait - 1) < 1:
        return False
    trained = _on_training(calibration, record, last_lead, age=age)
    return trained is not None and PastErrors.scaled_of(*trained).misfit(*trained) > 1


def _is_refuted(calibration: Calibration, record: Record, trained: _Trained, misfit: float) -> bool:
    """Whether the misfit is beyond chance for Gaussian errors, and on all the model's own records.

    The second matters where errors are skewed or have heavy tails.
    """
    if misfit <= 1:
        return False
    process, (starts, leads, _) = calibration.process, trained.errors.shape
    work = process.sample_size(calibration.ensemble.members) * process.substeps + _SCORING
    count = int(
        _MEMBER_STEPS_FOR_TWINS / (starts * leads * work + _SETTING_UP * len(record.series))
    )
    if count < _FEWEST_TWINS or calibration.equations.runs:  # A twin would not follow the runs.
        count = 0
    largest = 1.0
    for number, twin in enumerate(_twins(calibration, record, min(count, _MOST_TWINS)), start=1):
        if found := _on_training(calibration, twin, leads):
            largest = max(largest, PastErrors.best_of(*found).misfit(*found))
        if largest >= misfit or (number >= _FEWEST_TWINS and misfit > _FAR_BEYOND * largest):
            break
    return misfit > largest


def _twins(calibration: Calibration, record: Record, count: int) -> Iterator[Record]:
    """Synthetic records that branch off at the first start of training, with the same gaps."""
    if not record.series:
        return _twins_of_series(calibration, record, count)
    twins = {
        name: found
        for name, part in record.series.items()
        if np.isfinite(part.values).any()
        if (found := list(_twins_of_series(calibration.for_series(name), part, count, name)))
    }
    together = zip(*twins.values(), strict=False)  # Some series may have lost paths.
    return (Record.of_series(dict(zip(twins, each, strict=True))) for each in together)


def _twins_of_series(
    calibration: Calibration, record: Record, count: int, name: str = ""
) -> Iterator[Record]:
    training = calibration.training(record.clock)
    record = record.within(range(record.first, training.stop))
    forecaster = replace(calibration.forecaster(record), delay=0, targets=None)
    steps = record.within(training).steps
    first = steps[forecaster.can_start(steps)][:1]
    if not (count and len(first) and first[0] < record.span[-1]):
        return
    forecaster = replace(forecaster, timeline=forecaster.timeline.with_hindsight())
    (found,) = forecaster.run(
        calibration.vector,
        first,
        np.arange(1, record.span.stop - first[0]),
        resolution=replace(calibration.ensemble, members=2 * count),
        seed=derived_seed(calibration.seed, "twins" + name),
        needs="members",
    )
    assert found.members is not None
    for path in found.members[0, :, :count].swapaxes(0, 1):  # The others are their mirror images.
        if np.isfinite(path).all():
            values = np.vstack([record.values[: -len(path)], path])
            yield record.with_values(np.where(np.isnan(record.values), np.nan, values))


def _on_training(
    calibration: Calibration,
    record: Record,
    last_lead: int,
    future_starts: bool = False,
    age: int = 0,
) -> _Trained | None:
    """The errors of all series together, if a lead means the same in each.

    With guidance, the starts are those at which the newest run has this `age`.
    """
    if not shares_clock(record):
        return None
    clock, series = record.parts[0].clock, []
    for name, part in named_parts(record).items():
        training = calibration.targets_in(part).within(calibration.training(clock))
        seen = part if future_starts else part.within(range(part.first, training.span.stop))
        forecaster = calibration.forecaster(seen, future_starts=future_starts)
        steps = in_months(training.steps, clock, calibration.data.months)
        steps = steps[forecaster.can_start(steps)]
        if guidance := forecaster.timeline.guidance:
            steps = steps[guidance.ages(steps) == age]
        if len(steps):
            series.append((name, training, forecaster, steps))
    if not series:
        return None
    columns = len(calibration.targets)
    affordable = max(_MOST_NUMBERS // (last_lead * columns**2), _STARTS_PER_COLUMN * columns)
    stride = math.ceil(sum(len(steps) for *_, steps in series) / min(affordable, _MOST_STARTS))
    bare, leads = calibration.model_copy(update={"spread": "model"}), np.arange(last_lead) + 1
    parts = [
        (training.at(chunk.valid) - chunk.mean, chunk.covariance)
        for name, training, forecaster, steps in series
        for chunk in hindcast(
            bare.for_series(name) if name else bare,
            forecaster,
            steps[::stride],
            leads,
            lookahead=False,
        )
    ]
    errors, own = map(np.concatenate, zip(*parts, strict=True))
    *_, steps = series[0]
    spacing = int(np.median(np.diff(steps))) if len(steps) > 1 else 1  # as of a guidance's runs
    return _Trained(errors, own, stride * spacing)
