"""Reliability: how often an event happened when it was given each probability."""

import numpy as np
import pandas as pd

from calibrate.arrays import Floats
from calibrate.errors import InputError, suggestion
from calibrate.measures.pathwise import ratio
from calibrate.verification.cases import Cases
from calibrate.verification.events.probabilities import event_cases
from calibrate.verification.events.skill import bootstraps, often

_MANY = 200  # members, whose shares are as good as probabilities
_ROUNDS = 100


def reliability(
    cases: Cases, event: str, lead: int, category: str | None = None, bins: int = 10
) -> pd.DataFrame:
    """Count how often an event happened when it was given each probability.

    Parameters
    ----------
    cases : Cases
        One forecast beside what happened, such as one of `Results.cases`.
    event : str
        The name of the event.
    lead : int
        The lead at which to count.
    category : str, optional
        One category of the event, such as "upper". By default its categories are pooled.
    bins : int, optional
        Into how many equal ranges the probabilities are sorted.

    Returns
    -------
    DataFrame
        A row for each range that was ever forecast. `n` forecasts with a mean of `probability` were
        followed by the event with this `frequency`, whose 95% interval runs from `low` to `high`.
        A reliable ensemble of the same size would have had the frequency `expected`.

    Examples
    --------
    >>> list(reliability(results.cases[0], "strong", lead=10))
    ['n', 'probability', 'frequency', 'low', 'high', 'expected']
    """
    events = {each.rule.name: each for each in cases.events}
    if event not in events:
        raise InputError(f"{cases.name} has no event {event!r}. {suggestion(event, events)}")
    rule, part = events[event].rule, cases.take(lead=[cases.lead_index(lead)])
    if category not in (None, *rule.categories):
        raise InputError(
            f"{event} has no category {category!r}. {suggestion(str(category), rule.categories)}"
        )
    if not rule.applies(part.leads).all():
        own = ", ".join(map(str, cases.leads[rule.applies(cases.leads)][:3]))
        raise InputError(f"{event} is not forecast at lead {lead}. Its first leads are {own}.")
    found = event_cases(part, events[event])
    values = found.forecast.values[..., 0]
    usable = found.known[:, 0] & np.isfinite(values[0])
    chosen = np.array(list(rule.shown) if category is None else [rule.categories.index(category)])
    given, happened = np.nan_to_num(values[chosen]), found.outcomes[:, 0] == chosen[:, None]

    spread = np.sum(values * (1 - values), where=usable)
    noise = 2 * np.sum(found.forecast.brier_noise[:, 0], where=usable)
    expected = given.copy()
    if 0 < spread < _MANY * noise:  # The size of independent members that are as noisy:
        expected[:, usable] = [_if_reliable(each[usable], 1 + spread / noise) for each in given]

    which = np.minimum((given * bins + 1e-9).astype(int), bins - 1)
    inside = (which[..., None] == np.arange(bins)) & usable[:, None]
    counts, hits = inside.sum(axis=0), (inside & happened[..., None]).sum(axis=0)
    bootstrap, n = bootstraps(cases)(rule), counts.sum(axis=0)
    frequency = ratio(bootstrap.sums(hits.astype(float)), bootstrap.sums(counts.astype(float)))
    frequency[1:, ~(often(bootstrap, hits > 0) & often(bootstrap, hits < counts))] = np.nan
    columns = {"n": n, "probability": ratio((inside * given[..., None]).sum(axis=(0, 1)), n)}
    columns |= dict(zip(("frequency", "low", "high"), bootstrap.band(frequency), strict=True))
    columns["expected"] = ratio((inside * expected[..., None]).sum(axis=(0, 1)), n)
    return pd.DataFrame(columns)[n > 0].reset_index(drop=True)


def _if_reliable(shares: Floats, size: float) -> Floats:
    """The mean probability behind each share of so many members (Richardson 2001).

    By chance a few members agree more often than the distribution that they come from would. How
    often each probability was behind the shares is found by expectation maximization.
    """
    seen, places, counts = np.unique(shares.round(3), return_inverse=True, return_counts=True)
    grid = np.sin(np.linspace(0, np.pi / 2, 101)).clip(1e-6, 1 - 1e-12) ** 2
    logs = size * (np.outer(seen, np.log(grid)) + np.outer(1 - seen, np.log1p(-grid)))
    likelihood, prior = np.exp(logs - logs.max(axis=1, keepdims=True)), np.ones(len(grid))
    for _ in range(_ROUNDS):
        prior *= counts / (likelihood @ prior) @ likelihood
    return (likelihood @ (prior * grid) / (likelihood @ prior))[places]
