"""What a comparison of forecasts found: their scores, their differences, and which to use."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from calibrate.arrays import Integers
from calibrate.verification import summary
from calibrate.verification.assessment import Assessment
from calibrate.verification.bootstrap import Interval
from calibrate.verification.centring import Centring
from calibrate.verification.contrasts import Contrast
from calibrate.verification.events.skill import EventDifference, EventStanding
from calibrate.verification.faults import Fault
from calibrate.verification.recommendation import Choice


@dataclass(frozen=True)
class Standing:
    """A forecast's horizon, infinite if beyond the last lead, and its scores at the common lead."""

    name: str
    lookahead: bool
    diverged: int
    horizon: Interval
    correlation: float
    rmse: float
    amplitude_ratio: float
    relative_entropy: float
    spread: float
    log_score: float
    crps: float


@dataclass(frozen=True)
class Difference:
    """`name` against another forecast. A horizon beyond the last lead counts as that lead."""

    name: str
    against: str
    lookahead: bool
    horizon: Contrast
    rmse: Contrast
    log_score: Contrast
    crps: Contrast


class EnsembleSizes(NamedTuple):
    """The range of sizes among a forecast's cases."""

    name: str
    smallest: int
    largest: int
    antithetic: bool


@dataclass(frozen=True)
class Comparison:
    """Forecasts set against each other on their common starts, as `Results.comparison` gives them.

    Leads and horizons are counted in steps of the record. A horizon is the lead at which the
    correlation falls below 0.5. An estimate with an interval has a `value`, a `low` and a `high`.

    Attributes
    ----------
    recommended : str or None
        The best real-time forecast that nothing speaks against, baselines aside.
    leader : str or None
        The forecast that comes first, whether or not it can be recommended.
    choice : object or None
        How the recommended forecast won: `among` which others, by which `score` over which `leads`,
        and its `margin` from the `runner_up`.
    basis : {"horizon", "proper score"}
        What the forecasts are ranked by.
    passed_over : dict
        The reason in words for each forecast that cannot be recommended.
    forecasts : tuple
        For each forecast, its `name`, its `lookahead`, its `horizon` with an interval, and scores
        at `lead` such as `correlation`, `rmse`, `log_score` and `crps`.
    differences : tuple
        For each pair, `name` less `against` in `horizon`, `rmse`, `log_score` and `crps`. Each has
        an interval, and the `verdict` "better", "worse" or "no clear difference".
    lookahead_differences : tuple
        The same for pairs with look-ahead, where they stand beside real-time forecasts.
    assessments : tuple
        Each forecast over the `leads` within its horizon: its `difference` in a proper `score` and
        its `rmse` less those of a `baseline`, any `spread_fault`, and the lead `skilful_to` up to
        which it beats climatology.
    events, event_differences : tuple
        Each forecast's score and `skill` for each event, and the `difference` within each pair.
    remarks : tuple of str
        What a reader should also know, such as that a forecast does not match the record.
    columns : tuple of str
        The columns that are scored.
    starts : int
        The number of common starts.
    first_start, last_start : str
        The dates of the first and the last of them.
    step : str
        The name of a step, such as "day".
    lead, last_lead : int
        The lead at which scores are shown, and the last that all forecasts have.
    block : int
        The length of the shortest blocks of time that were resampled for the intervals.
    centring, centre : str
        Whether the climate was subtracted, and words for what anomalies are measured from.
    synthetic : bool
        Whether the data was generated.
    tuned : tuple of str
        The names of the strategies. Any other forecast but a baseline was taken as given.

    Examples
    --------
    >>> for pair in results.comparison.differences:
    ...     if pair.name == "real-time":
    ...         print(pair.against, pair.rmse.value, pair.rmse.verdict)
    """

    columns: tuple[str, ...]
    starts: int
    first_start: str
    last_start: str
    step: str
    lead: int
    last_lead: int
    block: int
    synthetic: bool
    forecasts: tuple[Standing, ...]
    differences: tuple[Difference, ...]
    lookahead_differences: tuple[Difference, ...]
    recommended: str | None
    leader: str | None
    choice: Choice | None
    objections: dict[str, list[str]]
    basis: Literal["horizon", "proper score"]
    assessments: tuple[Assessment, ...]
    centring: Centring
    centre: str
    mismatches: tuple[Fault, ...]
    ensembles: tuple[EnsembleSizes, ...]
    events: tuple[EventStanding, ...] = ()
    event_differences: tuple[EventDifference, ...] = ()
    tuned: tuple[str, ...] = ()

    def summary(self) -> list[str]:
        r"""The comparison in words.

        Returns
        -------
        list of str
            A few plain sentences: what to use, how far ahead, and whether it beats the baselines.

        Examples
        --------
        >>> print(*results.comparison.summary(), sep="\n")
        """
        return summary.summary(self)

    def describe_horizon(self, horizon: Interval) -> str:
        """Put a horizon and its interval into words.

        Parameters
        ----------
        horizon : object
            The `horizon` of one of the `forecasts`.

        Returns
        -------
        str
            Words such as "12.1 days (95% interval 11.2 to 13.0)".

        Examples
        --------
        >>> comparison = results.comparison
        >>> comparison.describe_horizon(comparison.forecasts[0].horizon)
        '... days (95% interval ... to ...)'
        """
        return summary.describe_horizon(self, horizon)

    @property
    def passed_over(self) -> dict[str, str]:
        """The reason for each forecast that cannot be recommended."""
        return summary.passed_over(self)

    @property
    def faults(self) -> tuple[str, ...]:
        """A sentence for each column of a forecast that does not match the record."""
        return tuple(map(summary.describe_fault, self.mismatches))

    @property
    def remarks(self) -> tuple[str, ...]:
        """The `faults`, and what else a reader should know."""
        return (*self.faults, *summary.on_ensemble_sizes(self))

    def to_dict(self) -> dict[str, Any]:
        """The comparison, as values that strict JSON can hold.

        Returns
        -------
        dict
            What is unknown is None, and a horizon beyond the last lead is "Infinity".

        Examples
        --------
        >>> results.comparison.to_dict()["step"]
        'day'
        """
        worded = ("objections", "mismatches", "ensembles", "tuned")
        content = {key: value for key, value in asdict(self).items() if key not in worded}
        content |= {key: getattr(self, key) for key in ("passed_over", "faults", "remarks")}
        return _strict(content) | {"summary": self.summary()}


def default_lead(leads: Integers) -> int:
    return int(leads[np.argmin(np.where(leads > 0, np.abs(leads - leads[-1] / 4), np.inf))])


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "Infinity" if value > 0 else None
    return value
