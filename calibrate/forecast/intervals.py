"""What a calibration says of how well its parameters are known."""

from typing import NamedTuple

from calibrate.schema import Schema


class Interval(Schema):
    """A parameter's standard error and 95% interval. A limit is null where the data sets none.

    The standard error is null for a parameter that is on a bound or is barely determined.
    """

    standard_error: float | None
    low: float | None
    high: float | None


class Uncertainty(NamedTuple):
    """The fields of a calibration that tell of it.

    `correlation` covers the parameters that have a standard error. Each entry of `unidentified` is
    one parameter that the data does not limit, or several of which it fixes only a combination.
    """

    uncertainty: dict[str, Interval]
    uncertainty_method: str
    correlation: dict[str, dict[str, float]]
    unidentified: list[list[str]]
