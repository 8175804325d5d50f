"""What a calibration says of how well its parameters are known."""

import math
from typing import NamedTuple, Self

from calibrate.model import Range
from calibrate.schema import Schema

# In standard errors. A 95% limit should lie about 2 from the estimate.
_NEAREST_LIMIT, _FURTHEST_LIMIT, _FURTHEST_OPEN_END = 1, 4, 3


class Interval(Schema):
    """A parameter's standard error and 95% interval. A limit is null where the data sets none.

    The standard error is null for a parameter that is on a bound or is barely determined.
    """

    standard_error: float | None
    low: float | None
    high: float | None

    def checked(self, estimate: float, bounds: Range | None) -> Self:
        """The interval without its standard error, if its ends are far from where that puts them.

        A standard error tells of the curvature at the estimate alone, and the profile of the whole
        way out. A side without a limit reaches at least to the end of the range.
        """
        if not (error := self.standard_error):
            return self
        low, high = (bounds.low, bounds.high) if bounds else (-math.inf, math.inf)

        def agrees(limit: float | None, bound: float) -> bool:
            if limit is None:
                return abs(bound - estimate) <= _FURTHEST_OPEN_END * error
            return _NEAREST_LIMIT * error <= abs(limit - estimate) <= _FURTHEST_LIMIT * error

        if agrees(self.low, low) and agrees(self.high, high):
            return self
        return self.model_copy(update={"standard_error": None})


class Uncertainty(NamedTuple):
    """The fields of a calibration that tell of it.

    `correlation` covers the parameters that have a standard error. Each entry of `unidentified` is
    one parameter that the data does not limit, or several of which it fixes only a combination.
    """

    uncertainty: dict[str, Interval]
    uncertainty_method: str
    correlation: dict[str, dict[str, float]]
    unidentified: list[list[str]]
