"""What a study file may say."""

import datetime
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import tomli_w
from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    model_validator,
)

from calibrate import limits
from calibrate.errors import InputError
from calibrate.fitting.settings import (
    EnsembleSettings,
    FitSettings,
    Lead,
    Numbers,
    SearchSettings,
    Whole,
)
from calibrate.model import Model
from calibrate.record import Moment, ReadOptions
from calibrate.schema import Schema, checked
from calibrate.score import Score
from calibrate.study.catalogue import LIKELIHOOD, bundled, locate
from calibrate.verification import BASELINES, Centring

_LONGEST_NAME = 60


def _period(ends: Any) -> tuple[Moment, Moment]:
    if not (
        isinstance(ends, list | tuple)
        and len(ends) == 2
        and all(isinstance(end, datetime.date | str | int | float) for end in ends)
    ):
        raise ValueError("give a first and a last date, such as [2002-01-01, 2004-12-31]")
    return ends[0], ends[1]


def _name_or(kind: type) -> PlainValidator:
    def check(value: Any) -> Any:
        if isinstance(value, kind):
            return value
        if isinstance(value, str | Path) and str(value).isprintable():
            return str(value)
        raise ValueError("give a bundled name or the path of a .py file, in quotes")

    return PlainValidator(check)


def _forecast_names(forecasts: dict[str, Any]) -> dict[str, Any]:
    for name in forecasts:
        if name.lower() in BASELINES:
            raise ValueError(f"{name!r} is the name of a baseline. Choose another")
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise ValueError(f"a name is one line of 1 to {_LONGEST_NAME} characters")
    return forecasts


def _whole(low: int, high: int, **more: Any) -> Any:
    return Field(ge=low, le=high, **more)


_AS_NAME = PlainSerializer(lambda given: given if isinstance(given, str) else "(a Python object)")
Period: TypeAlias = Annotated[tuple[Moment, Moment], PlainValidator(_period), PlainSerializer(list)]
Seed: TypeAlias = Annotated[Whole, _whole(0, 2**63 - 1)]
ModelName: TypeAlias = Annotated[str | Model, _name_or(Model), _AS_NAME]


class SyntheticSettings(Schema):
    """A record drawn from a model at run time, over the `record` period."""

    model: ModelName
    parameters: dict[str, Numbers]
    step: Literal["day", "pentad", "month", "number"] = "day"
    seed: Seed = 0


class FileSettings(ReadOptions):
    path: str | None = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))

    def options_from(self, folder: Path) -> ReadOptions:
        """With the paths of the sources starting from a folder, where they are found there."""
        paths = [folder / each.path for each in self.sources]
        found = [
            str(p if p.exists() else each.path) for p, each in zip(paths, self.sources, strict=True)
        ]
        return self.options.updated(sources=found)


class GuidanceSettings(Schema):
    """Another model's forecasts. They may take several files, such as one for each column."""

    path: str | Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    obtain: str = ""


class RivalSettings(Schema):
    """Someone else's forecasts, in a file or a folder. An `optional` one may be absent."""

    path: str
    obtain: str = ""
    optional: bool = False


class DataSettings(FileSettings):
    guidance: GuidanceSettings | None = None
    synthetic: SyntheticSettings | None = None
    obtain: str = ""
    targets: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    standardize: bool | None = None
    record: Period | None = None
    training: Period | None = None
    validation: Period | None = None
    months: Annotated[tuple[Annotated[Whole, _whole(1, 12)], ...], Field(min_length=1)] | None = (
        None
    )
    lookahead: bool | None = None
    delay: Annotated[Whole, _whole(0, limits.LEAD)] | None = None
    dt: Annotated[float, Field(ge=1e-9, le=1e9)] | None = None


class StudySearchSettings(SearchSettings):
    storage: SecretStr | None = None


class VerificationSettings(Schema):
    leads: Lead | None = None
    lead: Lead | None = None
    strong: Annotated[float, Field(ge=0)] = 1.0
    centring: Centring | None = None
    starts: Literal["runs", "all"] = "runs"
    events: dict[str, str] = {}


class CrossValidationSettings(Schema):
    folds: Annotated[Whole, _whole(1, limits.FOLDS)] = 4
    window: Annotated[Whole, _whole(1, limits.RECORD_STEPS)] | None = None
    expanding: bool = True


class ReportSettings(Schema):
    outside: FileSettings | None = None


class StrategySettings(FitSettings):
    model: ModelName
    score: Annotated[str | Score, _name_or(Score), _AS_NAME]

    @model_validator(mode="after")
    def _fits_the_score(self) -> Self:
        if self.score != LIKELIHOOD and not self.leads:
            raise ValueError(
                "the key 'leads' is missing or empty. Give the leads to score, as [1, 5]"
            )
        if self.score == LIKELIHOOD and (self.leads or self.start.method != "raw"):
            raise ValueError("the likelihood takes no leads and no start. Leave them out")
        return self


class Settings(Schema):
    seed: Seed = 0
    data: DataSettings = DataSettings()
    ensemble: EnsembleSettings = EnsembleSettings()
    search: StudySearchSettings = StudySearchSettings()
    verification: VerificationSettings = VerificationSettings()
    cross_validation: CrossValidationSettings | None = None
    report: ReportSettings = ReportSettings()
    strategies: Annotated[
        dict[str, StrategySettings], Field(min_length=1), AfterValidator(_forecast_names)
    ]
    rivals: Annotated[dict[str, RivalSettings], AfterValidator(_forecast_names)] = {}

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if both := sorted(self.rivals.keys() & self.strategies.keys()):
            raise ValueError(f"{both[0]!r} names a strategy and a rival. Give one another name")
        return self


@dataclass(frozen=True)
class Study:
    """Settings, with the folder that their paths start from and the `source` that messages name."""

    name: str
    source: str
    folder: Path
    settings: Settings

    @property
    def bundled(self) -> bool:
        return self.source in bundled("studies")

    def as_toml(self) -> str:
        """What was set, with the options of the command. The storage URL may hold a password."""
        content = self.settings.model_dump(exclude_unset=True, exclude_none=True)
        content.get("search", {}).pop("storage", None)
        return (
            f"# The study {self.name!r} as it was run, without any storage URL.\n"
            "# Its paths start from the folder of the original.\n\n" + tomli_w.dumps(content)
        )


def load_study(
    study: str | Path | Mapping[str, Any], *, trials: int | None = None, seed: int | None = None
) -> Study:
    """A study file, a bundled study's name, or the same tables as a mapping."""
    if isinstance(study, Mapping):
        name, source, folder, content = "study", "The study", Path(), dict(study)
    else:
        path = locate("studies", str(study), Path())
        name, source, folder, content = path.stem, str(study), path.parent, _read_toml(path)
        if str(study) in bundled("studies"):
            folder = Path()  # where its user keeps the data
    if seed is not None:
        content["seed"] = seed
    if trials is not None and isinstance(search := content.get("search", {}), Mapping):
        content["search"] = {**search, "trials": trials}
    return Study(name, source, folder, checked(Settings, content, source))


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > limits.STUDY_BYTES:
        raise InputError(
            f"{path} is over {limits.STUDY_BYTES:,} bytes, too large for a study file."
        )
    try:
        return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1 if number else -1]
        cure = f" Correct the line {line[:80]!r}." if line.strip() else ""
        if "\\" in line:
            cure += " Write paths with / in place of \\."
        if not line.isascii():
            cure += " Type quotes and spaces afresh if they were pasted."
        raise InputError(f"{path} is not valid TOML: {error}.{cure}") from None
