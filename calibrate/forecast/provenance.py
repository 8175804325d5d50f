"""Where a calibration comes from: its model's file, its search and its data."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, SerializationInfo, ValidationInfo, field_serializer, field_validator

from calibrate import limits
from calibrate.filters import FilterSettings
from calibrate.forecast.guidance_used import GuidanceUsed
from calibrate.forecast.migration import before_upgrade
from calibrate.process import Resolution
from calibrate.record import Clock, ReadOptions
from calibrate.schema import Schema
from calibrate.score import Direction

# How a search ended: well; with its trials spent; against parameters whose forecasts diverge; where
# the dynamics have no effect; or with a score that the confirmation did not bear out.
Ending: TypeAlias = Literal["converged", "trials", "divergence", "plateau", "confirmation"]


def _digest(text: bytes) -> str:
    return hashlib.sha256(text.replace(b"\r\n", b"\n")).hexdigest()


class ModelFile(Schema):
    """A user's model file. In JSON the path is relative to the JSON's folder."""

    path: str
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(path=str(path.resolve()), sha256=_digest(path.read_bytes()))

    def is_still(self, path: Path) -> bool:
        """Whether a file is this one, but for the one keyword that upgrading a model adds."""
        return self.sha256 in map(_digest, before_upgrade(path.read_bytes()))

    @field_validator("path")
    @classmethod
    def _from_folder(cls, path: str, info: ValidationInfo) -> str:
        return str((info.context / path).resolve()) if info.context else path

    @field_serializer("path")
    def _to_folder(self, path: str, info: SerializationInfo) -> str:
        folder = (info.context or Path()).resolve()
        if Path(path).drive != folder.drive:  # Windows has no relative path between drives
            return Path(path).name
        return Path(os.path.relpath(path, folder)).as_posix()


class ScoreResult(Schema):
    """`search` is what the search saw. `confirmed` is the number to quote, null if it diverged.

    `error` is its Monte Carlo error, for a likelihood that particles confirmed. A likelihood has
    no `leads`, and its `starts` are the values that it scores. Of so many `descents`, those that
    ended at the best score are `descents_at_best`.
    """

    name: str
    leads: tuple[int, ...]
    search: float
    confirmed: float | None
    converged: bool
    ending: Ending
    direction: Direction
    tolerance: float
    confirmed_with: Resolution | FilterSettings
    error: float | None = None
    trials: int
    starts: int
    descents: int = 0
    descents_at_best: int = 0


class Provenance(Schema):
    """The data that the parameters were tuned on, and how to read it.

    `smoothed` names the columns that look smoothed and that the study accounted for. It is null
    in a calibration from before that was asked. Null `targets` are all of the columns.
    """

    name: str
    options: ReadOptions
    clock: Clock
    record: tuple[str, str]
    training: tuple[str, str]
    validation: tuple[str, str] | None
    sha256: str
    training_sha256: str
    lookahead: bool
    synthetic: bool
    months: tuple[Annotated[int, Field(ge=1, le=12)], ...] | None = None
    delay: Annotated[int, Field(ge=0, le=limits.LEAD)] = 0
    smoothed: tuple[str, ...] | None = None
    guidance: GuidanceUsed | None = None
    targets: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
