"""What can be said of one fit, be it in a study or in a call."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from calibrate import limits
from calibrate.model import Range
from calibrate.schema import Schema

Sampler: TypeAlias = Literal["cma-es", "tpe", "random"]


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a whole number")
    return int(value) if isinstance(value, Integral) else value


def _numbers(given: Any) -> Any:
    with suppress(TypeError, ValueError):
        if np.asarray(given).dtype.kind in "iuf" and np.isfinite(given).all():
            return np.asarray(given, dtype=float).tolist()
    raise ValueError("give a finite number, or a list of them")


def _as_table(given: Any) -> Any:
    if isinstance(given, Range):
        return {"low": given.low, "high": given.high, "log": given.log}
    return given if isinstance(given, Mapping) else {"fixed": given}


Whole: TypeAlias = Annotated[int, BeforeValidator(_not_a_flag)]
Lead: TypeAlias = Annotated[Whole, Field(ge=1, le=limits.LEAD)]
Numbers: TypeAlias = Annotated[Any, PlainValidator(_numbers)]


class EnsembleSettings(Schema):
    """What is given here is pinned: it is never refined."""

    scheme: Literal["heun", "euler", "moments"] | None = None
    members: Annotated[Whole, Field(ge=2, le=limits.MEMBERS, multiple_of=2)] | None = None
    substeps: Annotated[Whole, Field(ge=1, le=limits.SUBSTEPS)] | None = None

    @property
    def discrete(self) -> bool:
        """Pinned Euler steps are how a model in discrete time is stated."""
        return self.scheme == "euler" and self.substeps is not None


class SearchSettings(Schema):
    sampler: Sampler = "cma-es"
    trials: Annotated[Whole, Field(ge=1, le=limits.TRIALS)] | None = None
    descents: Annotated[Whole, Field(ge=1, le=limits.DESCENTS)] | None = None


class StartSettings(Schema):
    method: Literal["raw", "ssa"] = "raw"
    window: Annotated[Whole, Field(ge=2, le=limits.SSA_WINDOW)] = 50
    modes: Annotated[Whole, Field(ge=1, le=limits.SSA_WINDOW)] = 2
    lookahead: bool = False

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.method == "raw" and (self.lookahead or self.model_fields_set & {"window", "modes"}):
            raise ValueError('window, modes and lookahead belong to method = "ssa"')
        if self.modes > self.window:
            raise ValueError("give no more modes than the window is long")
        return self


class ParameterSettings(Schema):
    """A plain number stands for {fixed = number}. What a range leaves out stays the model's."""

    fixed: Numbers | None = None
    guess: Numbers | None = None
    low: float | None = None
    high: float | None = None
    log: bool | None = None

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.fixed is not None and len(self.model_fields_set) > 1:
            raise ValueError("give either a fixed value or a range")
        return self


class FitSettings(Schema):
    """All that a strategy says besides its model and its score."""

    leads: Annotated[tuple[Lead, ...], AfterValidator(lambda e: tuple(sorted(set(e))))] = ()
    filter: Literal["kalman", "conditional_gaussian", "ode", "cubature", "particle"] | None = None
    start: StartSettings = StartSettings()
    ensemble: EnsembleSettings | None = None
    parameters: dict[str, Annotated[ParameterSettings, BeforeValidator(_as_table)]] = {}
