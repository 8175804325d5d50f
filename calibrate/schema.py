"""Checking studies and stored JSON against pydantic schemas, with messages that name the cure."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from calibrate import limits
from calibrate.errors import InputError, suggestion

Checked = TypeVar("Checked", bound=BaseModel)

FORMAT = 3


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    def to_json(self, folder: Path = Path()) -> str:
        """Strict JSON for a file in `folder`, to which the paths in it are relative."""
        return self.model_dump_json(indent=2, context=folder) + "\n"


def checked(
    schema: type[Checked], content: Any, source: str, folder: Path | None = None
) -> Checked:
    try:
        return schema.model_validate(content, context=folder)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and is the better clue.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(f"{source}: {_describe(schema, problem)}") from None


def read_json(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check its path.")
    if path.stat().st_size > limits.FILE_BYTES:
        raise InputError(f"{path} is too large to be JSON from calibrate.")
    return parse_json(path.read_bytes(), path)


def parse_json(text: bytes, path: Path) -> dict[str, Any]:
    """What this program wrote, in a format that this release knows."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON from calibrate: {error}.") from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise InputError(f"{path} was not written by calibrate: it has no format number.")
    if content["format"] > FORMAT:
        raise InputError(f"{path} has format {content['format']}. Upgrade calibrate to open it.")
    return content


def _describe(schema: type[BaseModel], problem: Mapping[str, Any]) -> str:
    path = [str(part) for part in problem["loc"]]
    *table, key = path or [""]
    within = f" in [{'.'.join(table)}]" if table else ""
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key {key!r}{within}. {suggestion(key, _keys(schema, table))}"
        case "missing" if not key.isdigit():
            return f"the key {key!r} is missing{within}. Add it."
        case "literal_error":
            choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            given = problem["input"]
            return f"unknown {key} {given!r}{within}. {suggestion(str(given), choices)}"
    message = problem["msg"].removeprefix("Value error, ").replace("Tuple", "The list")
    message = message.replace("tuple", "list").replace("dictionary", "table").rstrip(".")
    return f"{'.'.join(path)}: {message}." if path else f"{message}."


def _keys(schema: type[BaseModel], path: list[str]) -> list[str]:
    for part in path:
        if field := schema.model_fields.get(part):
            schema = next(_schemas(field.annotation), schema)
    return list(schema.model_fields)


def _schemas(annotation: Any) -> Iterator[type[BaseModel]]:
    for inner in get_args(annotation):
        yield from _schemas(inner)
    if (
        not get_args(annotation)
        and isinstance(annotation, type)
        and issubclass(annotation, BaseModel)
    ):
        yield annotation
