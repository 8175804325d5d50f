"""What a user can say about a data file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ReadOptions(BaseModel):
    """The keys of a study's [data] table that decide how the file is read."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    columns: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The columns to use, in the order of the model's observed variables."""
    names: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The name of every column of a file that has no header."""
    rename: dict[str, str] = {}
    """New name to the file's name; a leading minus negates: {RMM1 = "PC2", RMM2 = "-PC1"}."""
    time: str | None = None
    """The column or dimension that holds the dates or step numbers."""
    date_format: str | None = None
    """How dates are written, in strptime's codes: "%d/%m/%Y"."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file whose numbers all look like 1,234."""
    missing: tuple[float, ...] | None = None
    """The codes of missing values, in place of those found in the data. [] means none."""
    real: tuple[float, ...] = ()
    """Values that look wild or like a code, but are real."""
