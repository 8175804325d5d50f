"""Forecasts and a record give cases. Members are summarized a few starts at a time and let go."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from calibrate.arrays import Floats, Integers, complete
from calibrate.errors import InputError, suggestion
from calibrate.measures import ensemble_crps
from calibrate.record import Record, Scaling
from calibrate.record.forecasts import Forecasts, ascending
from calibrate.verification.cases import NO_RANK, Cases, Centre, events_of, scaling_of
from calibrate.verification.events.climatology import FittedEvent
from calibrate.verification.events.counting import tallies

_MEMBER_VALUES_AT_ONCE = 250_000
_GOLDEN = (5**0.5 - 1) / 2  # whose multiples cover the fractions evenly


def match(
    forecasts: Iterable[Forecasts],
    record: Record,
    scaling: Scaling | None = None,
    *,
    delay: int = 0,
    events: Sequence[FittedEvent] = (),
    gaussian: bool = False,
) -> Cases:
    """Pair one forecast with what happened.

    Parameters
    ----------
    forecasts : iterable of Forecasts
        The forecast, in pieces that each hold some of its starts. A list of one will do.
    record : Record
        The data.
    scaling : Scaling, optional
        The units of the scores. By default they are the data's own.
    delay : int, optional
        How many steps after its date a value becomes known.
    events : sequence, optional
        The events for which members are counted, such as the `events` of other `Cases`.
    gaussian : bool, optional
        Whether the forecast is Gaussian at each lead. Members are then counted only for events
        that span several leads.

    Returns
    -------
    Cases
        The forecast beside the record. Its members are scored and then let go, to save memory.

    Examples
    --------
    >>> match([forecasts[0]], record).observed.shape
    (980, 20, 1)
    """
    scaling = scaling or Scaling.identity(len(record.columns))
    matched = partial(_matched, record, scaling, delay, events, gaussian)
    # Unlike a loop variable, `map` does not hold one chunk while the next is made.
    return join(list(map(matched, forecasts)))


def join(parts: Sequence[Cases]) -> Cases:
    """One forecast's cases from separate starts, as one."""
    if not sum(part.starts.size * part.leads.size for part in parts):
        raise InputError("There is no forecast to verify. Give at least one start and one lead.")
    whole = parts[0].joined(*parts[1:])
    if len({part.ranked_among for part in parts}) > 1:
        whole = replace(whole, ranks=None, ranked_among=0)
    span = steps_spanned([whole])
    outcomes = reduce(np.fmax, (record.at(span) for record in {part.record for part in parts}))
    return replace(
        whole,
        record=replace(whole.record, values=outcomes, first=span.start),
        centre=_joined_centre([part.centre for part in parts], span),
        diverged=sum(part.diverged for part in parts),
    )


def steps_spanned(cases: Sequence[Cases]) -> range:
    """From the last value that the first start knew, to the last outcome."""
    first = min(each.starts[0] + min(each.leads[0], -each.delay) for each in cases)
    return range(int(first), int(max(each.starts[-1] + each.leads[-1] for each in cases)) + 1)


def _joined_centre(centres: Sequence[Centre | None], span: range) -> Centre | None:
    """Where periods overlap, the centre of the later one holds."""
    given = sorted(filter(None, centres), key=lambda each: each.first)
    if len(given) < len(centres):
        return None
    if len(set(given)) == 1:
        return given[0]
    columns, steps = given[0].columns, np.array(span)
    curves = np.full((2, len(span), len(columns)), np.nan)
    for each in given:
        part = np.stack([each.at(steps, columns, hindsight=later) for later in (False, True)])
        curves = np.where(np.isnan(part), curves, part)
    return Centre("the climatology of each period that is pooled", columns, span.start, curves)


def _matched(
    record: Record,
    scaling: Scaling,
    delay: int,
    events: Sequence[FittedEvent],
    gaussian: bool,
    chunk: Forecasts,
) -> Cases:
    if chunk.clock != record.clock:
        raise InputError(
            f"{chunk.name} and {record.source} have different time steps or calendars. "
            "Verify against the record that was forecast."
        )
    places, synthetic = column_places(chunk, record), bool(chunk.synthetic or record.synthetic)
    # The mean is copied, since a view would keep the members alive.
    chunk = replace(chunk, mean=chunk.mean.copy(), synthetic=synthetic)
    cases = Cases(
        **vars(replace(chunk, columns=tuple(record.columns[place] for place in places))),
        record=record,
        scaling=scaling_of(scaling, places),
        ensemble_sizes=np.full(chunk.mean.shape[:2], chunk.ensemble_size, np.int32),
        delay=delay,
    )
    events, counts = events_of(events, cases.columns), {}
    if chunk.members is not None and chunk.members.shape[2] > 1:
        counted = [each for each in events if each.rule.span > 1 or not gaussian]
        counts = tallies(
            replace(chunk, columns=cases.columns).take(lead=ascending(chunk.leads)), counted
        )
        if not gaussian:
            cases = _summarized(cases, chunk.members, record.at(chunk.valid)[..., places])
    cases = replace(cases, members=None).take(lead=ascending(chunk.leads), column=ascending(places))
    return replace(cases, events=events, tallies=counts)


def column_places(chunk: Forecasts, record: Record) -> list[int]:
    """Where each of the forecast's columns is in the record, in any letter case."""
    places = {name.lower(): place for place, name in enumerate(record.columns)}
    places |= {name: place for place, name in enumerate(record.columns)}
    for name in chunk.columns:
        if name not in places and name.lower() not in places:
            raise InputError(
                f"{chunk.name} forecasts {name!r}, which is no column of {record.source}. "
                + suggestion(name, record.columns)
            )
    return [places[name if name in places else name.lower()] for name in chunk.columns]


@np.errstate(invalid="ignore", over="ignore")
def _summarized(chunk: Cases, members: Floats, observed: Floats) -> Cases:
    """With the CRPS and ranks of the members, and their covariance unless one was given."""
    estimate = chunk.covariance is None
    covariance = np.empty((*observed.shape, observed.shape[-1]))
    crps, ranks = np.empty(observed.shape, np.float32), np.empty(observed.shape, np.int16)
    batch = max(_MEMBER_VALUES_AT_ONCE // max(members[:1].size, 1), 1)
    for begin in range(0, len(members), batch):
        rows = slice(begin, begin + batch)
        some, outcome = members[rows], observed[rows]
        crps[rows] = ensemble_crps(some, outcome, antithetic=chunk.antithetic)
        ranks[rows] = _ranks(some, outcome, chunk.starts[rows])
        if estimate:
            covariance[rows] = _covariance(some, chunk.antithetic)
        if np.isfinite(some).all():
            continue
        # Hindcasts pad an ensemble that changes in size with NaN.
        present = complete(some)
        sizes = present.sum(axis=-1)
        starts = np.broadcast_to(chunk.starts[rows, None], sizes.shape)
        ranks[rows][sizes == 0] = NO_RANK
        for size in np.unique(sizes[(sizes > 0) & (sizes < some.shape[2])]):
            these = sizes == size
            smaller = some[these][present[these]].reshape(-1, size, some.shape[-1])
            own = _ranks(smaller[:, None], outcome[these][:, None], starts[these])[:, 0]
            # A rank among fewer members stands for a range of ranks among all. It takes one.
            luck = (starts[these][:, None] * _GOLDEN) % 1
            ranks[rows][these] = (own + luck) / (size + 1) * (some.shape[2] + 1)
            if size == 1:  # which has no spread to be fair to
                crps[rows][these] = np.abs(smaller[:, 0] - outcome[these])
                continue
            crps[rows][these] = ensemble_crps(smaller, outcome[these], antithetic=False)
            covariance[rows][these] = _covariance(smaller, chunk.antithetic)
    ranks[np.isnan(observed)] = NO_RANK
    if estimate:
        chunk = replace(chunk, covariance=covariance, ensemble_sizes=complete(members).sum(axis=-1))
    return replace(chunk, crps=crps, ranks=ranks, ranked_among=members.shape[2])


def _covariance(members: Floats, antithetic: bool) -> Floats:
    # Measured from the first member, identical members have a variance of exactly zero.
    anomalies = np.subtract(members.mT, members.mT[..., :1], dtype=float)
    anomalies -= anomalies.mean(axis=-1, keepdims=True)
    products = np.vecdot(anomalies[..., :, None, :], anomalies[..., None, :, :])
    return products / (members.shape[-2] - (not antithetic))


def _ranks(members: Floats, observed: Floats, starts: Integers) -> Integers:
    outcome = observed[..., None].astype(members.dtype)
    below = (members.mT < outcome).sum(axis=-1, dtype=np.int16)
    ties = (members.mT == outcome).sum(axis=-1, dtype=np.int16)
    # A hash of the start shares ties evenly, and alike however the starts were chunked.
    return below + (starts[:, None, None] * 2654435761 >> 16) % (ties + 1)
