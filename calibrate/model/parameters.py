"""Parameters, the range of each, and the names of their entries."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from calibrate import limits
from calibrate.errors import InputError, suggestion
from calibrate.model.distributions import Distribution, LogNormal, Normal, StudentT

SPREAD = "_sd"  # after the name of a random effect


@dataclass(frozen=True)
class Range:
    """Where one number is sought, on a linear or a logarithmic scale."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        vars(self).update(low=float(self.low), high=float(self.high))
        if not (self.low < self.high and math.isfinite(self.high - self.low)):
            raise InputError(
                f"The range {self.low} to {self.high} is empty or endless: give low < high."
            )
        if self.log and self.low <= 0:
            raise InputError(f"A log range must be positive, and this one begins at {self.low}.")

    def value(self, position: float) -> float:
        """The value at a position from 0 to 1 along the range."""
        if self.log:
            value = self.low * (self.high / self.low) ** position
        else:
            value = self.low + (self.high - self.low) * position
        return float(min(max(value, self.low), self.high))

    def position(self, value: float) -> float:
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def stretch(self, value: float) -> float:
        """How fast the value grows with the position."""
        return value * math.log(self.high / self.low) if self.log else self.high - self.low


@dataclass(frozen=True, kw_only=True)
class Parameter(Range):
    """A parameter of a model, with the range in which it is sought.

    A study can fix its value or give it another range.

    Parameters
    ----------
    low, high : float
        The ends of the range.
    log : bool, optional
        Whether to search on a logarithmic scale, which suits a rate or the size of a noise. `low`
        must then be positive.
    shape : int or sequence of int, optional
        The shape of a vector or a matrix, each entry of which has this range.
    guess : array_like or callable, optional
        A value from which the search also starts. It may be a function `guess(values, dt)`, which
        is given the training rows in the model's units, with NaN for what is missing, and the
        length of a step. If it takes a third argument, that is a `Now` with an array over those
        rows for each attribute.
    prior : Normal, LogNormal or StudentT, optional
        What is known of each entry apart from the data. The estimate is then the posterior's mode.
    shrink : str or array_like, optional
        The name of a group of parameters that share a Gaussian prior about zero. Its width is
        chosen from the training data. An array gives each entry a group, or None.
    per_series : {"free", "random"}, optional
        Whether each series has a value of its own, named `NAME[SERIES]`. Random values are Gaussian
        on the scale of the search, and are integrated out. `NAME` is then their centre, and
        `NAME_sd` their deviation.

    Examples
    --------
    A rate, and a matrix that a drift could use as `p.A @ x`:

    >>> parameters = {
    ...     "rate": Parameter(0.01, 10, log=True),
    ...     "A": Parameter(-2, 2, shape=(3, 3), guess=-np.eye(3)),
    ... }
    """

    shape: int | Sequence[int] = ()
    guess: ArrayLike | Callable[..., ArrayLike] | None = None
    prior: Distribution | None = None
    shrink: Any = None
    per_series: Literal["free", "random"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = np.ravel(self.shape).tolist()
        if not all(type(size) is int and size > 0 for size in shape):
            raise InputError(f"A shape is a size from 1 up, or a tuple of them, not {self.shape}.")
        if math.prod(shape) > limits.PARAMETERS:
            raise InputError(f"A model has at most {limits.PARAMETERS:,} parameters in all.")
        vars(self).update(shape=tuple(shape))
        if self.prior is not None:
            self._check_prior()
        if self.shrink is not None:
            self._check_shrinkage()
        if self.per_series not in (None, *(kinds := ("free", "random"))):
            hint = suggestion(str(self.per_series), kinds)
            raise InputError(f"Unknown per_series {self.per_series!r}. {hint}")
        if self.per_series and self.shape:
            raise InputError("per_series is for single numbers. Give each a Parameter of its own.")

    def _check_prior(self) -> None:
        if not isinstance(self.prior, Normal | LogNormal | StudentT):
            raise InputError("Give prior as a Normal, a LogNormal or a StudentT, from calibrate.")
        _, *sizes = numbers = list(vars(self.prior).values())
        if not all(isinstance(e, Real) and math.isfinite(e) for e in numbers) or min(sizes) <= 0:
            raise InputError("A prior takes single numbers, and its width must be above zero.")
        if isinstance(self.prior, LogNormal) and self.low <= 0:
            raise InputError("A LogNormal prior is for positive values. Begin the range above 0.")

    def _check_shrinkage(self) -> None:
        groups = np.array(self.shrink, object)
        named = all(each is None or (isinstance(each, str) and each) for each in groups.flat)
        if not named or groups.shape not in ((), self.shape):
            raise InputError(
                'Give shrink the name of a group, as in shrink="couplings", or an array with a '
                "name or None for each entry."
            )
        if self.prior is not None:
            raise InputError("shrink is a prior of its own. Give either prior or shrink.")
        if not self.low <= 0 <= self.high:
            raise InputError("shrink pulls towards zero, so the range must reach zero.")

    def entries(self, name: str) -> list[str]:
        """The names of its numbers, such as A[0,1]."""
        return list(flattened({name: np.zeros(self.shape)})) if self.shape else [name]

    def groups(self, name: str) -> dict[str, str]:
        """The group of each of its entries that is shrunk."""
        groups = np.broadcast_to(np.array(self.shrink, object), self.shape).flat
        return {key: group for key, group in zip(self.entries(name), groups, strict=True) if group}

    def spread(self, name: str, value: ArrayLike) -> dict[str, float]:
        """A value for each of its entries, from one number or from an array of its shape."""
        try:
            values = np.broadcast_to(np.array(value, dtype=float), self.shape)
        except (TypeError, ValueError):
            wanted = f"a number or an array of shape {self.shape}" if self.shape else "a number"
            raise InputError(f"{name} takes {wanted}.") from None
        return flattened({name: values})


def flattened(parameters: Mapping[str, ArrayLike]) -> dict[str, float]:
    """Each number of some parameters under its own name, such as A[0,1]."""
    entries = {}
    for name, values in parameters.items():
        if type(values) is float:  # as most are, and NumPy is slow to say so
            entries[name] = values
            continue
        for index, value in np.ndenumerate(values):
            entries[f"{name}[{','.join(map(str, index))}]" if index else name] = float(value)
    return entries


def grouped(names: Sequence[str], values: Iterable[Any], kind: type = float) -> dict[str, Any]:
    """The reverse of `flattened`, with arrays of this kind."""
    groups: dict[str, dict[str, Any]] = {}
    for name, value in zip(names, values, strict=True):
        whole, _, index = name.removesuffix("]").partition("[")
        groups.setdefault(whole, {})[index] = value

    def array(entries: dict[str, Any]) -> Any:
        shape = [int(last) + 1 for last in next(reversed(entries)).split(",")]
        return np.fromiter(entries.values(), kind).reshape(shape)

    return {name: each[""] if "" in each else array(each) for name, each in groups.items()}
