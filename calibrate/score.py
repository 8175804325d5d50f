"""What a score plug-in declares, and what it is shown."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

from calibrate.arrays import Floats
from calibrate.errors import InputError, suggestion

Needs = Literal["mean", "covariance", "members"]
Direction = Literal["minimize", "maximize"]


class Prediction:
    """The forecasts for one lead from many starts, as the function of a `Score` receives them.

    You need to make one yourself only to test a score. Reading `covariance` or `members` raises
    `InputError` unless the score `needs` them.

    Parameters
    ----------
    mean : ndarray
        The forecast means, of shape (starts, columns).
    covariance : ndarray, optional
        Their covariances, of shape (starts, columns, columns).
    members : ndarray, optional
        The ensembles, of shape (starts, members, columns).
    antithetic : bool, optional
        Whether the second half of the members was driven by the opposite of the first half's noise.
        The members within either half are independent.
    ensemble_size : int, optional
        The number of members from which the mean and the covariance were estimated. It is 0 if
        they are exact.

    Examples
    --------
    Each parameter is also an attribute.

    >>> forecast = Prediction(np.zeros((100, 2)), np.tile(np.eye(2), (100, 1, 1)))
    >>> forecast.covariance.shape
    (100, 2, 2)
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
    """A measure of how good forecasts are, by which a strategy is tuned.

    A strategy's score is the mean of this one over its leads. A score file sets `score =
    Score(...)`.

    Parameters
    ----------
    function : callable
        A function of `(forecast, observed)` that returns one number for one lead. It is given a
        `Prediction`, and what happened as an array of shape (starts, columns).
    needs : {"mean", "covariance", "members"}, optional
        The most that the function reads from the forecast. By default that is only the mean.
    direction : {"minimize", "maximize"}, optional
        Whether lower or higher values are better. By default lower ones are.
    log : bool, optional
        Whether the search works on the logarithm of the score, which must then be positive.
    tolerance : float, optional
        The winner's score is confirmed with a finer step and fresh noise. The two values must agree
        to within this share, which is 3% by default.
    absolute_tolerance : float, optional
        A difference to allow instead, for a score that can cross zero.

    Examples
    --------
    >>> score = Score(lambda forecast, observed: np.abs(forecast.mean - observed).mean())
    >>> score(Prediction(np.array([[1.0], [2.0]])), np.array([[2.0], [4.0]]))
    1.5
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
