"""What a user can say about a data file."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from calibrate import limits
from calibrate.data.calendars import Moment
from calibrate.errors import InputError
from calibrate.schema import checked

Ahead: TypeAlias = Literal["held", "known"]
Between: TypeAlias = Literal["held", "linear"]
# The command line gives numbers as text.
_NumberOrWord: TypeAlias = Annotated[float | str, Field(union_mode="left_to_right")]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class InputOptions(_Options):
    """What an input is where the data gives no value for it."""

    ahead: Ahead = "held"
    """Beyond a forecast's start: its last known value, or the data's, as for a planned dose."""
    between: Between = "held"
    """Between two rows: the earlier value, or a line to the later one."""

    @model_validator(mode="after")
    def _uses_no_future(self) -> Self:
        if self.between == "linear" and self.ahead != "known":
            raise ValueError(
                'between = "linear" uses the next value before its time. '
                'Add ahead = "known" if that is known in advance'
            )
        return self


class TableOptions(_Options):
    """How any one file is read."""

    columns: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The columns to use, in the order of the model's observed variables."""
    names: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The name of every column of a file that has no header."""
    header: int | None = Field(default=None, ge=1)
    """The number of the line that names the columns. The table below it is read."""
    sheet: str | None = None
    """The sheet of a workbook."""
    select: dict[str, float | str] = {}
    """One label of each further dimension in NetCDF: {level = 30}."""
    rename: dict[str, str] = {}
    """New name to the file's name; a leading minus negates: {RMM1 = "PC2", RMM2 = "-PC1"}."""
    time: str | None = None
    """The column or dimension that holds the dates or numbered times."""
    date_format: str | None = None
    """How dates are written, in strptime's codes: "%d/%m/%Y"."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file whose numbers all look like 1,234."""
    missing: tuple[_NumberOrWord, ...] | None = None
    """Words for missing values, and codes in place of those found in the data. [] means none."""
    real: tuple[float, ...] = ()
    """Values that look wild or like a code, but are real."""
    steps: Literal["rows", "uneven"] | None = None
    """Make each row a step: all of one length, or each as long as its times say."""
    series: str | None = None
    """The column that tells independent replicates apart."""

    @property
    def missing_words(self) -> tuple[str, ...]:
        return tuple(each for each in self.missing or () if isinstance(each, str))

    @property
    def missing_codes(self) -> tuple[float, ...] | None:
        """The numbers in `missing`. Words alone leave the codes to be found in the data."""
        codes = tuple(each for each in self.missing or () if not isinstance(each, str))
        return codes if codes or self.missing == () else None


class Source(TableOptions):
    """A further file, which supplies columns, inputs or both."""

    path: str
    columns: tuple[str, ...] = Field(min_length=1)
    delay: int | None = Field(default=None, ge=0, le=limits.LEAD)
    """How many of the file's own steps after its date a value becomes known."""
    lookahead: bool | None = None
    """Whether its values hold later ones."""
    less_trailing_mean: int | None = Field(default=None, ge=2, le=limits.RECORD_STEPS)
    """Take from each value the mean of this many of the file's steps, up to its own."""

    @field_validator("path", mode="before")
    @classmethod
    def _as_text(cls, path: Any) -> Any:
        return fspath(path) if isinstance(path, PathLike) else path


class ReadOptions(TableOptions):
    """The keys of a study's [data] table that decide how the record is read."""

    origin: Moment | None = None
    """When the model's initial state holds. Readers leave it to `Record.from_origin`."""
    inputs: dict[str, InputOptions] = {}
    """The columns for the model's inputs, in order. A list gives each the default options."""
    sources: tuple[Source, ...] = ()
    """Further files."""

    @field_validator("inputs", mode="before")
    @classmethod
    def _as_table(cls, inputs: Any) -> Any:
        if isinstance(inputs, Mapping):
            return inputs
        if not isinstance(inputs, list | tuple) or not all(isinstance(n, str) for n in inputs):
            raise ValueError('give a list of columns, or a table like { x = { ahead = "known" } }')
        if len(set(inputs)) < len(inputs):
            raise ValueError("list each column once")
        return {name: {} for name in inputs}

    @model_validator(mode="after")
    def _sources_are_distinct(self) -> Self:
        for column in self._supplied:
            if self._supplied.count(column) > 1:
                raise ValueError(
                    f"sources list {column!r} twice. Take it from one file, or give one of the "
                    "two another name with rename"
                )
        if self.columns and not self.own_columns:
            raise ValueError(
                f"sources supply all of the columns, {', '.join(self.columns)}, and the main file "
                "none. Give a source's columns names of their own with rename"
            )
        return self

    @property
    def _supplied(self) -> list[str]:
        return [column.casefold() for source in self.sources for column in source.columns]

    @property
    def own_inputs(self) -> list[str]:
        """The inputs that no source supplies, and so the main table must."""
        return [name for name in self.inputs if name.casefold() not in self._supplied]

    @property
    def own_columns(self) -> tuple[str, ...] | None:
        """The same for the columns."""
        return self.columns and tuple(n for n in self.columns if n.casefold() not in self._supplied)

    def taken_from(self, source: Source) -> tuple[list[str], list[str]]:
        """The columns and the inputs that a source supplies, spelled as these options list them.

        What is listed as neither is a column.
        """
        columns, inputs = ({n.casefold(): n for n in e} for e in (self.columns or (), self.inputs))
        keys = {name.casefold(): name for name in source.columns}
        return (
            [
                columns.get(key, name)
                for key, name in keys.items()
                if key in columns or key not in inputs
            ],
            [inputs[key] for key in keys if key in inputs],
        )

    def updated(self, **changes: Any) -> "ReadOptions":
        """These options with a user's changes, checked.

        Paths in `sources` are new places for the present sources, in order. A list of as many
        `inputs` as there are now names new columns for them, and keeps how each is treated.
        So does a list of the main file's `columns`, around which those of the sources stay.
        """
        content = self.model_dump(include=set(ReadOptions.model_fields))
        sources, inputs = changes.get("sources"), changes.get("inputs")
        paths = [sources] if isinstance(sources, str | PathLike) else sources
        if isinstance(paths, list | tuple) and any(isinstance(p, str | PathLike) for p in paths):
            if len(paths) != len(self.sources):
                stored = ", ".join(source.path for source in self.sources) or "there are none"
                raise InputError(
                    f"Give one path in sources for each of the study's [[data.sources]] ({stored})."
                )
            moved = zip(content["sources"], paths, strict=True)
            changes["sources"] = [source | {"path": path} for source, path in moved]
        listed = isinstance(inputs, list | tuple) and all(isinstance(n, str) for n in inputs)
        if listed and inputs and len(set(inputs)) == len(inputs) == len(self.inputs):
            pairs = zip(inputs, self.inputs.values(), strict=True)
            changes["inputs"] = {name: self.inputs.get(name, old) for name, old in pairs}
        columns, own = changes.get("columns"), self.own_columns or ()
        if self.columns and isinstance(columns, list | tuple) and len(columns) == len(own):
            renamed = dict(zip(own, columns, strict=True))
            changes["columns"] = [renamed.get(name, name) for name in self.columns]
        return checked(ReadOptions, content | changes, "The data options")
