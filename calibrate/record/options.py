"""What a user can say about a data file."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from calibrate import limits
from calibrate.errors import InputError
from calibrate.record.calendars import Moment
from calibrate.record.inputs import Ahead, Between
from calibrate.record.names import clean_name
from calibrate.schema import checked

_Name: TypeAlias = Annotated[str, AfterValidator(clean_name)]
# The command line gives numbers as text.
_Codes: TypeAlias = tuple[Annotated[float | str, Field(union_mode="left_to_right")], ...]
_Missing: TypeAlias = Annotated[
    Annotated[_Codes, Tag("list")] | Annotated[dict[_Name, _Codes], Tag("table")],
    Discriminator(lambda given: "table" if isinstance(given, Mapping) else "list"),
]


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

    columns: tuple[_Name, ...] | None = Field(default=None, min_length=1)
    """The columns to use, in the order of the model's observed variables."""
    names: tuple[_Name, ...] | None = Field(default=None, min_length=1)
    """The name of every column of a file that has no header."""
    header: int | None = Field(default=None, ge=1)
    """The number of the line that names the columns. The table below it is read."""
    sheet: str | None = None
    """The sheet of a workbook."""
    select: dict[str, float | str] = {}
    """The label of the rows to read, or of a further dimension in NetCDF: {level = 30}."""
    rename: dict[_Name, str] = {}
    """New name to the file's name; a leading minus negates: {depth = "-height"}."""
    time: str | None = None
    """The column or dimension that holds the dates or numbered times; "-age" counts backwards."""
    date_format: str | None = None
    """How dates are written, in strptime's codes: "%d/%m/%Y"."""
    weeks: Literal["iso", "mmwr"] | None = None
    """How weeks are numbered, where the file does not show it."""
    timezone: str | None = None
    """The zone of local times: "Europe/Madrid"."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file whose numbers all look like 1,234."""
    missing: _Missing | None = None
    """Words and codes for missing values, in all columns or by column. [] means none."""
    valid_range: bool | None = None
    """Whether values outside a NetCDF variable's valid range are missing."""
    real: tuple[float, ...] = ()
    """Values that look wild or like a code, but are real."""
    steps: Literal["rows", "uneven"] | None = None
    """Make each row a step: all of one length, or each as long as its times say."""
    series: str | None = None
    """The column that tells independent replicates apart."""

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r} is no known zone. Give one like "Europe/Madrid"') from None

    @property
    def time_name(self) -> str:
        """The name in `time`, without the sign that says which way it counts."""
        return (self.time or "").removeprefix("-").removeprefix("+")

    @property
    def used_names(self) -> list[str]:
        """The columns that are asked for by name, and so are not the time."""
        return [*(self.columns or ()), *(old.removeprefix("-") for old in self.rename.values())]

    def missing_key(self, column: str) -> str:
        """The key under which a study lists a column's codes."""
        return f"missing.{column}" if isinstance(self.missing, dict) else "missing"

    def missing_words(self, column: str) -> tuple[str, ...]:
        return tuple(each for each in self._missing_in(column) or () if isinstance(each, str))

    def missing_codes(self, column: str) -> tuple[float, ...] | None:
        """The numbers in `missing`. Words alone leave the codes to be found in the data."""
        listed = self._missing_in(column)
        codes = tuple(each for each in listed or () if not isinstance(each, str))
        return codes if codes or listed == () else None

    def _missing_in(self, column: str) -> _Codes | None:
        return self.missing.get(column) if isinstance(self.missing, dict) else self.missing


class Source(TableOptions):
    """A further file, which supplies columns, inputs or both."""

    path: str
    columns: tuple[_Name, ...] = Field(min_length=1)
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
    inputs: dict[_Name, InputOptions] = {}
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
    def used_names(self) -> list[str]:
        return [*super().used_names, *self.inputs]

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
