"""Forecasts and a record give cases. Members are summarized a few starts at a time and let go."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from calibrate.arrays import Floats, Integers, complete
from calibrate.data import Record, Scaling
from calibrate.errors import InputError, suggestion
from calibrate.forecast import Forecasts
from calibrate.measures import Sampling, ensemble_crps, gaussian_crps
from calibrate.verification.cases import NO_RANK, Cases, Centre, scaling_of

_MEMBER_VALUES_AT_ONCE = 250_000


def match(
    forecasts: Iterable[Forecasts],
    record: Record,
    scaling: Scaling | None = None,
    *,
    delay: int = 0,
) -> Cases:
    """Pair one forecast, given in chunks of starts, with what happened.

    `scaling` is that of the record's columns. By default scores are in the data's own units.
    A value of the record becomes known `delay` steps after its date.
    """
    scaling = scaling or Scaling.identity(len(record.columns))
    # Unlike a loop variable, `map` does not hold one chunk while the next is made.
    parts = list(map(lambda chunk: _match_chunk(chunk, record, scaling), forecasts))  # noqa: C417
    return join([replace(part, delay=delay) for part in parts])


def join(parts: Sequence[Cases]) -> Cases:
    """One forecast's cases from separate starts, as one."""
    if not sum(part.starts.size * part.leads.size for part in parts):
        raise InputError("There is no forecast to verify. Give at least one start and one lead.")
    first = parts[0]
    if any(p.columns != first.columns or not np.array_equal(p.leads, first.leads) for p in parts):
        raise InputError(f"{first.name}: give every start the same leads and columns.")
    starts, order, counts = np.unique(
        np.concatenate([part.starts for part in parts]), return_index=True, return_counts=True
    )
    if counts.max() > 1:
        repeated = first.clock.label(starts[counts.argmax()])
        raise InputError(f"{first.name} starts more than once on {repeated}. Keep one of them.")

    def joined(field: str) -> Any:
        pieces = [getattr(part, field) for part in parts]
        if any(piece is None for piece in pieces):
            return None
        whole = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return whole if (np.diff(order) > 0).all() else whole[order]

    span = range(
        int(starts[0] + min(first.leads[0], -first.delay)), int(starts[-1] + first.leads[-1]) + 1
    )
    outcomes = reduce(np.fmax, (record.at(span) for record in {part.record for part in parts}))
    same_size = all(part.members == first.members for part in parts)
    return replace(
        first,
        record=replace(first.record, values=outcomes, first=span.start),
        starts=starts,
        mean=joined("mean"),
        covariance=joined("covariance"),
        crps=joined("crps"),
        ranks=joined("ranks") if same_size else None,
        ensemble_sizes=joined("ensemble_sizes"),
        centre=_joined_centre([part.centre for part in parts], span),
        members=first.members if same_size else 0,
        diverged=sum(part.diverged for part in parts),
        lookahead=any(part.lookahead for part in parts),
    )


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


def _match_chunk(chunk: Forecasts, record: Record, scaling: Scaling) -> Cases:
    if chunk.clock != record.clock:
        raise InputError(
            f"{chunk.name} and {record.source} have different time steps or calendars. "
            "Verify against the record that was forecast."
        )
    places = _places(chunk, record)
    observed = record.at(chunk.valid)[..., places]
    covariance, crps, ranks, size = chunk.covariance, None, None, 0
    sizes = np.full(observed.shape[:2], chunk.ensemble_size, np.int32)
    with np.errstate(invalid="ignore", over="ignore"):
        if chunk.members is not None and chunk.members.shape[2] > 1:
            size = chunk.members.shape[2]
            covariance, crps, ranks = _summarize(chunk, chunk.members, observed)
            if chunk.covariance is None:
                sizes[:] = complete(chunk.members).sum(axis=-1)
        elif covariance is not None:
            deviation = np.sqrt(covariance.diagonal(0, -2, -1))
            excess = Sampling(chunk.ensemble_size, chunk.antithetic).crps_excess(deviation)
            crps = gaussian_crps(chunk.mean, deviation, observed) - excess

    leads, columns = _ascending(chunk.leads), _ascending(np.array(places))

    def ordered(values: Any) -> Any:
        return None if values is None else values[:, leads][:, :, columns]

    return Cases(
        name=chunk.name,
        columns=tuple(record.columns[place] for place in sorted(places)),
        scaling=scaling_of(scaling, sorted(places)),
        record=record,
        starts=np.asarray(chunk.starts, dtype=int),
        leads=np.asarray(chunk.leads, dtype=int)[leads],
        # A copy, since a mean may be a view that keeps the members alive.
        mean=ordered(chunk.mean).copy(),
        covariance=None if covariance is None else ordered(covariance)[..., columns],
        crps=None if crps is None else ordered(crps).astype(np.float32),
        ranks=ordered(ranks),
        members=size,
        ensemble_sizes=sizes[:, leads],
        antithetic=bool(chunk.antithetic),
        lookahead=bool(chunk.lookahead),
        synthetic=bool(chunk.synthetic or record.synthetic),
    )


def _places(chunk: Forecasts, record: Record) -> list[int]:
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


def _ascending(values: Integers) -> slice | Integers:
    return slice(None) if (np.diff(values) > 0).all() else np.argsort(values)


def _summarize(
    chunk: Forecasts, members: Floats, observed: Floats
) -> tuple[Floats, Floats, Integers]:
    """The covariance, CRPS and ranks of an ensemble."""
    estimate = chunk.covariance is None
    covariance = np.empty((*observed.shape, observed.shape[-1]))
    crps, ranks = np.empty(observed.shape), np.empty(observed.shape, np.int16)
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
        ranks[rows][sizes < some.shape[2]] = NO_RANK
        for size in np.unique(sizes[(sizes > 1) & (sizes < some.shape[2])]):
            these = sizes == size
            smaller = some[these][present[these]].reshape(-1, size, some.shape[-1])
            crps[rows][these] = ensemble_crps(smaller, outcome[these], antithetic=False)
            covariance[rows][these] = _covariance(smaller, chunk.antithetic)
    ranks[np.isnan(observed)] = NO_RANK
    return covariance if chunk.covariance is None else chunk.covariance, crps, ranks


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
