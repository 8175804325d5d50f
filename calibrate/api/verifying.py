"""Verifying anyone's forecasts with the code that verifies our own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np

from calibrate import limits
from calibrate.api.reading import record_from
from calibrate.api.results import Results
from calibrate.errors import InputError
from calibrate.forecast import Forecasts
from calibrate.io.forecasts import forecast_sources
from calibrate.io.forecasts.archive import Archive
from calibrate.io.records import holds_future
from calibrate.mjo import CONVENTIONS, components
from calibrate.parallel import lean
from calibrate.record import Moment, Record
from calibrate.record.targets import choose_targets, note_on_targets
from calibrate.study.data import period
from calibrate.study.rivals import note_on_delay
from calibrate.verification import BASELINES, Centring, baselines, centred, match
from calibrate.verification.attributes import known_by
from calibrate.verification.cases import Overlap
from calibrate.verification.comparison import default_lead
from calibrate.verification.events.choice import (
    chosen_events,
    require_leads,
    verifiable_events,
    without_tied_terciles,
)
from calibrate.verification.events.climatology import FittedEvent
from calibrate.verification.events.wording import Wanted, named
from calibrate.verification.matching import column_places
from calibrate.waiting import waiting
from calibrate.words import counted

_LEAST_TRAINING = 100  # steps beyond the last lead


@waiting("verifying")
@lean()
def verify(
    forecasts: Any,
    data: Any,
    *,
    training: tuple[Moment, Moment] | None = None,
    lead: int | None = None,
    strong: float = 1.0,
    lookahead: bool | None = None,
    delay: int | None = None,
    targets: Sequence[str] | None = None,
    centring: Centring | None = None,
    events: Wanted = None,
    **options: Any,
) -> Results:
    r"""Score anyone's forecasts against a record, beside simple baselines such as persistence.

    Several forecasts are scored on the starts and the leads that they have in common.

    Parameters
    ----------
    forecasts : path, list of paths, DataFrame, Dataset or dict
        The forecasts. A dict gives each of them a name. A folder is one forecaster's archive, and
        so is a list of its files, which are joined along their starts.
    data : path, DataFrame or Dataset
        The record of what happened.
    training : pair of str, optional
        The first and the last date on which the baselines are fitted. By default they are fitted
        on all of the record before the first start.
    lead : int, optional
        The lead at which scores are compared. By default it is a quarter of the last lead.
    strong : float, optional
        The amplitude above which a start counts as strong.
    lookahead : bool, optional
        Whether the record's values were made with later data, as a centred running mean is. It must
        be given if the record looks smoothed in that way, unless a `delay` accounts for it.
    delay : int, optional
        How many steps after its date a value of the record becomes known. By default it is the
        least that the forecasts record, or else 0.
    targets : sequence of str, optional
        The only columns to score. The baselines then use all the others as predictors.
    centring : {"climatology", "none"}, optional
        "climatology" scores anomalies from the climate, and "none" says that the values are
        anomalies already. By default it is chosen from the record.
    events : dict, optional
        Further events to verify, as in `{"warm": "Nino34 > 0.5"}`.
    **options
        How to read the data, such as `columns` or `missing`.

    Returns
    -------
    Results
        Its `skill`, `events` and `comparison` hold the scores.

    Examples
    --------
    >>> hindcast = calibrate.predict("fit.json", "data.csv", first="2007-01-01", last="2007-12-31")
    >>> verified = calibrate.verify({"mine": hindcast}, "data.csv", lead=10)
    >>> verified.comparison.starts
    365
    >>> print(*verified.summary(), sep="\n")
    """
    if not 0 <= strong < np.inf:
        raise InputError(f"The threshold for a strong start must be zero or more, not {strong}.")
    if not isinstance(lag := delay or 0, Integral) or not 0 <= lag <= limits.LEAD:
        raise InputError(f"Give the delay as a whole number from 0 to {limits.LEAD}, not {delay}.")
    whole = record_from(data, options, lag)
    if whole.series:
        raise InputError(
            f"{whole.source} is read as {len(whole.series)} series, but forecasts are verified "
            "against one. Give the rows of one series, and leave out series."
        )
    archives, own = forecast_sources(forecasts, whole), named(events)
    if delay is None and (lag := min(_delays(archives), default=0)):
        delay = lag
        if options.get("sources"):  # whose values the delay moves to other rows
            whole = record_from(data, options, lag)
    with_predictors = None if targets is None else whole  # for the baselines to use
    whole, scored = replace(whole, inputs=()), choose_targets(whole, targets)
    sources: Sequence[Iterable[Forecasts]] = [
        _only(scored, chunks, whole, bool(with_predictors)) for chunks in archives
    ]
    given = period(whole, "training", training) if training else None
    fitted_events, on_events, sources = _events(sources, whole, given, lag, own, strong)
    matched = partial(match, delay=lag, events=fitted_events)
    cases = [matched(chunks, whole) for chunks in sources]
    _, columns, starts, leads, _ = Overlap.of(cases)
    require_leads([each.rule for each in fitted_events], own, int(leads[-1]))
    record, notes = _verified_part(whole, columns)
    if with_predictors:
        record, notes = whole.only(scored), (*whole.notes, *note_on_targets(whole, scored))
    notes += tuple(note for each in archives for note in each.notes)
    notes += _on_delay(archives, lag, whole.clock.noun) + on_events
    lookahead = holds_future(with_predictors or record, lookahead, delay)
    cases = [
        replace(
            each.select(columns=columns),
            name=f"{each.name} (given)" if each.name in BASELINES else each.name,
            record=replace(record, values=record.at(each.record.span), first=each.record.first),
            lookahead=each.lookahead or lookahead,
        )
        for each in cases
    ]
    names = ", ".join(each.name for each in cases)

    window = given or range(record.first, starts[0])
    if training and ((starts + leads[-1] >= window.start) & (starts < window.stop)).any():
        raise InputError(
            "The training period overlaps the forecasts. Give one that lies apart from them."
        )
    if len(window := known_by(window, starts[0], lag)) >= _LEAST_TRAINING + leads[-1] + lag:
        later = bool(window.stop > starts[0])
        fitted = baselines(
            with_predictors or record,
            window,
            starts,
            leads,
            targets=record.columns,
            lookahead=lookahead or later,
            delay=lag,
        )
        cases += [matched([each], record) for each in fitted]
        del fitted  # whose means have been copied, and are large
        notes += (f"The baselines are fitted on {record.clock.describe(window)}.",)
    else:
        window = record.span
        notes += ("There are no baselines: too little of the record precedes the forecasts.",)

    several, overlap = len(columns) > 1, Overlap.of(cases)
    for place in range(len(cases)):  # one at a time, since cutting may copy a forecast
        cases[place] = overlap.cut(cases[place])
    cases = centred(cases, record, window, centring, conventions=CONVENTIONS, standardize=several)
    if several and cases[0].centre:
        notes += (f"Scores are in standard deviations of {record.clock.describe(window)}.",)
    lead = default_lead(cases[0].leads) if lead is None else lead
    return Results(names, record, {}, tuple(cases), lead, strong, notes)


def _delays(archives: Sequence[Archive]) -> list[int]:
    return [each.delay for each in archives if each.delay is not None]


def _on_delay(archives: Sequence[Archive], delay: int, noun: str) -> tuple[str, ...]:
    """Whose delay the baselines have, and who had another."""
    alike = [each.name for each in archives if each.delay == delay]
    notes = [note for each in archives for note in note_on_delay(each, delay, noun)]
    if delay and alike:
        notes.insert(0, f"The baselines have a delay of {counted(delay, noun)}, as {alike[0]} had.")
    return tuple(notes)


def _events(
    sources: Sequence[Iterable[Forecasts]],
    record: Record,
    training: range | None,
    delay: int,
    own: dict[str, str],
    strong: float,
) -> tuple[tuple[FittedEvent, ...], tuple[str, ...], list[Iterable[Forecasts]]]:
    """The events of the columns that all forecast, notes on them, and the sources, still unread.

    Members are counted as they are read, so events are settled from each source's first chunk.
    """
    streams = list(map(iter, sources))
    heads = [list(islice(stream, 1)) for stream in streams]
    sources = [chain(head, stream) for head, stream in zip(heads, streams, strict=True)]
    if not (chunks := [chunk for head in heads for chunk in head]):
        return (), (), list(sources)
    places = set.intersection(*(set(column_places(each, record)) for each in chunks))
    columns = [record.columns[place] for place in sorted(places)]
    first = max(int(each.starts[0]) for each in chunks)
    past = record.within(known_by(training or range(record.first, first), first, delay))
    events = chosen_events(record, columns, own, CONVENTIONS, strong) if columns else []
    events, notes = without_tied_terciles(events, own, past)
    span = range(first, record.span.stop)
    return verifiable_events(events, own if columns else {}, past, span), notes, list(sources)


def _only(
    targets: Sequence[str], chunks: Iterable[Forecasts], record: Record, named: bool
) -> Iterator[Forecasts]:
    """A forecast of the targets alone. If the user `named` them, it must have them all."""
    for chunk in chunks:
        names = [record.columns[place] for place in column_places(chunk, record)]
        lacking = [each for each in targets if each not in names]
        if lacking and (named or len(lacking) == len(targets)):
            raise InputError(
                f"{chunk.name} has no forecast of {', '.join(lacking)}. Give as targets only "
                f"columns that it has: {', '.join(names)}."
            )
        yield chunk if set(names) <= set(targets) else chunk.take(column=np.isin(names, targets))


def _verified_part(record: Record, columns: Sequence[str]) -> tuple[Record, tuple[str, ...]]:
    """The columns that the baselines may use, and notes that name the others.

    Another column could hold later data or have gaps of its own, so it is left out. Only the two
    components of an MJO index always go together.
    """
    index = [record.columns[place] for place in sorted(components(record.columns) or ())]
    kept, notes = tuple(index if set(columns) <= set(index) else columns), record.notes
    if others := [each for each in record.columns if each not in columns]:
        partner = [each for each in others if each in kept]
        use = f"also use {partner[0]}" if partner else "use only the verified columns"
        notes += (
            f"Not verified, for lack of a forecast: {', '.join(others)}. The baselines {use}.",
        )
    return record.only(kept), notes
