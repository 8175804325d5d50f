"""What a user can say about a data file."""

from pydantic import BaseModel, ConfigDict


class ReadOptions(BaseModel):
    """The keys of a study's [data] table that decide how the file is read."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    columns: tuple[str, ...] | None = None
    """The columns to use, in the order of the model's observed variables."""
    names: tuple[str, ...] | None = None
    """The name of every column of a file that has no header."""
    rename: dict[str, str] = {}
    """New name to the file's name; a leading minus negates: {RMM1 = "PC2", RMM2 = "-PC1"}."""
