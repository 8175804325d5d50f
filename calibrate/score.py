"""What a score plug-in declares, and what it is shown."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

from calibrate.arrays import Floats
from calibrate.errors import InputError, suggestion

Needs = Literal["mean", "covariance", "members"]
Direction = Literal["minimize", "maximize"]


class Prediction:
    """The forecasts for one lead, from many starts.

    `mean` is (starts, columns), `covariance` (starts, columns, columns) and `members`
    (starts, members, columns). If `antithetic`, members i and i + members / 2 were driven by
    opposite noise, so they are not independent; the members within either half are.
    `ensemble_size` is the number of members from which the mean and covariance were estimated,
    and 0 if they are exact.
    """

    def __init__(
        self,
        mean: Floats,
        covariance: Floats | None = None,
        members: Floats | None = None,
        *,
        antithetic: bool = False,
        ensemble_size: int = 0,
    ) -> None:
        self.mean = mean
        self.antithetic = antithetic
        self.ensemble_size = ensemble_size
        self._covariance = covariance
        self._members = members

    @property
    def covariance(self) -> Floats:
        return _declared(self._covariance, "covariance")

    @property
    def members(self) -> Floats:
        return _declared(self._members, "members")


def _declared(values: Floats | None, need: Needs) -> Floats:
    if values is None:
        raise InputError(f'The score reads forecast.{need}: declare it with needs="{need}".')
    return values


@dataclass(frozen=True)
class Score:
    """A function of (forecast, observed) for one lead. A strategy's score is its mean over leads.

    With `log`, the search works on the logarithm of a score that is always positive. The search's
    value must come within `tolerance` (relative) of the confirmed one; a score that can cross
    zero states an `absolute_tolerance` instead.
    """

    function: Callable[[Prediction, Floats], Any]
    _: KW_ONLY
    needs: Needs = "mean"
    direction: Direction = "minimize"
    log: bool = False
    tolerance: float = 0.03
    absolute_tolerance: float | None = None

    def __post_init__(self) -> None:
        for key, choices in ("needs", get_args(Needs)), ("direction", get_args(Direction)):
            if (choice := getattr(self, key)) not in choices:
                raise InputError(f"Unknown {key} {choice!r}. {suggestion(str(choice), choices)}")
        if not self.allowance(1.0) > 0:
            raise InputError("A score's tolerance must be positive.")

    def __call__(self, forecast: Prediction, observed: Floats) -> float:
        return float(self.function(forecast, observed))

    def allowance(self, value: float) -> float:
        """How far from `value` another estimate of the score may lie."""
        if self.absolute_tolerance is not None:
            return self.absolute_tolerance
        return self.tolerance * abs(value)
