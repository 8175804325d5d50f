"""Forecasts in memory, whoever made them."""

from dataclasses import dataclass

from calibrate.arrays import Floats, Integers
from calibrate.data import Clock


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Forecasts in the data's own units. Lead L from step s verifies at step s + L.

    `mean` is (starts, leads, columns), `covariance` (starts, leads, columns, columns) and
    `members` (starts, leads, members, columns), paired as in `Prediction` if `antithetic`.
    `ensemble_size` is the number of members from which the mean and covariance were estimated,
    whether or not they are kept, and 0 if those are exact.
    A long hindcast with members travels as an iterable of these, each holding some starts.
    """

    name: str
    columns: tuple[str, ...]
    clock: Clock
    starts: Integers
    leads: Integers
    mean: Floats
    covariance: Floats | None = None
    members: Floats | None = None
    antithetic: bool = False
    ensemble_size: int = 0
    lookahead: bool = False
    tuned_with_lookahead: bool = False
    synthetic: bool = False

    @property
    def valid(self) -> Integers:
        """The step at which each forecast verifies, (starts, leads)."""
        return self.starts[:, None] + self.leads
