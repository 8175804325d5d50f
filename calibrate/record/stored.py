"""All of a record but its values, as JSON holds it."""

from pathlib import Path
from typing import Any, Self

import numpy as np

from calibrate.record.clock import Clock
from calibrate.record.inputs import Ahead, Between, Input
from calibrate.schema import Schema


class StoredInput(Schema):
    name: str
    times: list[float]
    values: list[float]
    ahead: Ahead
    between: Between
    lookahead: bool
    end: float | None
    source: str | None

    @classmethod
    def of(cls, each: Input) -> Self:
        fields = {key: getattr(each, key) for key in cls.model_fields}
        fields.update(times=each.times.tolist(), values=each.values.tolist())
        return cls.model_validate(fields | {"source": each.source and Path(each.source).name})

    def restored(self) -> Input:
        arrays: dict[str, Any] = {"times": np.array(self.times), "values": np.array(self.values)}
        return Input(**dict(self) | arrays)


class Joined(Schema):
    """A column from a further file, which has it over a `span` of its own times.

    Unless they are `on_date`, its values stand in later rows: those by which they are known.
    """

    column: str
    source: str
    span: str
    on_date: bool
    lookahead: bool

    def without_folder(self) -> Self:
        return self.model_copy(update={"source": Path(self.source).name})


class StoredRecord(Schema):
    """Each of the `series` takes the next `rows` of the values."""

    columns: tuple[str, ...]
    first: int
    clock: Clock
    source: str
    synthetic: bool
    number_unit: str | None = None
    inputs: tuple[StoredInput, ...] = ()
    joined: tuple[Joined, ...] = ()
    series: dict[str, "StoredRecord"] = {}
    rows: int | None = None
