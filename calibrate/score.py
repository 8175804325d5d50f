"""What a score plug-in declares, what it is shown, and whether its gradient can be trusted."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler.tape import pullback
from calibrate.errors import InputError, suggestion

Needs = Literal["mean", "covariance", "members"]
Direction = Literal["minimize", "maximize"]

_RELATIVE_STEP = 1e-6  # of a finite difference
_VALUE_TOLERANCE = 1e-7
_GRADIENT_TOLERANCE = 1e-3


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

    def _arrays(self) -> dict[str, Floats]:
        arrays = {"mean": self.mean, "covariance": self._covariance, "members": self._members}
        return {name: values for name, values in arrays.items() if values is not None}

    def _with_arrays(self, arrays: dict[str, Floats]) -> "Prediction":
        return Prediction(**arrays, antithetic=self.antithetic, ensemble_size=self.ensemble_size)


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
        # The function gets copies, since it may work in place.
        copies = {name: copy(values) for name, values in forecast._arrays().items()}
        return float(self.function(forecast._with_arrays(copies), copy(observed)))

    def allowance(self, value: float) -> float:
        """How far from `value` another estimate of the score may lie."""
        if self.absolute_tolerance is not None:
            return self.absolute_tolerance
        return self.tolerance * abs(value)


@np.errstate(all="ignore")
def has_exact_gradient(score: Score, forecast: Prediction, observed: Floats) -> bool:
    """Whether the tape gives this score's plain value, and a gradient that differences bear out.

    The arguments are a plain sample of what the score will be shown, and should have a finite
    score. The check costs one gradient, one value, and two more values for each array.
    """
    arrays = {name: values.astype(float) for name, values in forecast._arrays().items()}

    def taped(*values: Floats) -> list[Any]:
        shown = forecast._with_arrays(dict(zip(arrays, values, strict=True)))
        return [score.function(shown, observed.copy())]

    def value_at(**changed: Floats) -> float:
        return score(forecast._with_arrays(arrays | changed), observed)

    random = np.random.default_rng(0)
    try:
        (taped_value,), pull = pullback(taped, *arrays.values())
        value = value_at()
        if not math.isclose(taped_value, value, rel_tol=_VALUE_TOLERANCE, abs_tol=1e-12):
            return False
        for (name, values), gradient in zip(arrays.items(), pull(1.0), strict=True):
            step = _RELATIVE_STEP * random.uniform(-1, 1, values.shape)
            if name == "covariance":
                step = (step + step.mT) * values
            else:  # Small beside the outcomes' spread too, for data that lies far from zero.
                step *= np.minimum(abs(values), observed.std(axis=0))
            terms = gradient * step
            forward = value_at(**{name: values + step}) - value
            backward = value - value_at(**{name: values - step})
            # At a kink or a sharp bend the two differences part, and the gradient lies between.
            allowed = abs(forward - backward) / 2 + _GRADIENT_TOLERANCE * np.linalg.norm(terms)
            allowed += 1e-13 * max(abs(value), 1)  # rounding
            if (
                not np.isfinite(terms).all()
                or abs(terms.sum() - (forward + backward) / 2) > allowed
            ):
                return False
    except Exception:  # A user's code may do anything, and can be searched without a gradient.
        return False
    return True
