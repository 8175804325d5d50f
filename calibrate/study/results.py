"""Verified forecasts and the strategies behind them, as a run folder holds them."""

import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from calibrate.data import Clock, Record
from calibrate.errors import InputError, suggestion
from calibrate.files import csv_text, replacing, write_text
from calibrate.forecast import Calibration
from calibrate.inference.profiles import Profile
from calibrate.inference.search import Stage
from calibrate.schema import Schema, checked, parse_json, read_json
from calibrate.study.folder import BEST, FOLD_SKILL, FOLDS, MANIFEST, RESULTS, SKILL
from calibrate.study.folds import fold_row
from calibrate.verification import Cases, Comparison, compare_forecasts, skill_table


class Tuned(Schema):
    """One strategy's outcome, and how many starts it lost to gaps."""

    calibration: Calibration
    stages: list[Stage]
    profiles: list[Profile] = []
    training_left_out: int
    validation_left_out: int


class _Best(Schema):
    format: Literal[1, 2] = 2
    strategies: dict[str, Calibration]


class _RecordHeading(Schema):
    columns: tuple[str, ...]
    first: int
    clock: Clock
    source: str
    synthetic: bool

    @classmethod
    def of(cls, record: Record) -> Self:
        fields = {name: getattr(record, name) for name in cls.model_fields}
        return cls.model_validate(fields | {"source": Path(record.source).name})


class _Contents(Schema):
    format: Literal[1, 2] = 2
    name: str
    lead: int
    strong: float
    notes: tuple[str, ...]
    strategies: dict[str, Tuned]
    folds: tuple[dict[str, Tuned], ...]
    records: dict[str, _RecordHeading]
    cases: dict[str, int]


@dataclass(frozen=True, eq=False)
class Results:
    """`cases` are the validation forecasts of the strategies and then the baselines.

    A look-ahead strategy is among them twice, with and without look-ahead. `folds` holds the
    strategies as retuned for cross-validation, and `fold_cases` their forecasts, pooled.
    """

    name: str
    record: Record
    strategies: dict[str, Tuned]
    cases: tuple[Cases, ...]
    lead: int
    strong: float
    notes: tuple[str, ...] = ()
    outside: Record | None = None
    folds: tuple[dict[str, Tuned], ...] = ()
    fold_cases: tuple[Cases, ...] = ()
    folder: Path | None = None

    def __repr__(self) -> str:
        names = dict.fromkeys(each.name for each in self.cases)
        return f"<Results of {self.name}: {', '.join(names)}>"

    def calibration(self, strategy: str | None = None) -> Calibration:
        return _chosen(
            {name: each.calibration for name, each in self.strategies.items()}, strategy, self.name
        )

    @property
    def remarks(self) -> list[str]:
        """What a reader of the tables should also know."""
        remarks = list(self.notes)
        for name, tuned in self.strategies.items():
            if not tuned.calibration.score.converged:
                remarks.append(f"{name} has not converged: {_shortfall(tuned.calibration)}")
            for tied in dict.fromkeys(each.tied for each in tuned.profiles if each.tied):
                remarks.append(
                    f"{name} determines {' and '.join(tied)} only in combination, so their single "
                    "values mean nothing. Fix one of them in the study."
                )
            if on_bound := tuned.calibration.on_bound:
                remarks.append(f"{name} ended on a bound in {', '.join(on_bound)}.")
                remarks += _doubt_about_units(name, tuned.calibration)
            if tuned.training_left_out or tuned.validation_left_out:
                remarks.append(
                    f"{name} left out {tuned.training_left_out:,} training and "
                    f"{tuned.validation_left_out:,} validation starts for missing data."
                )
        remarks += self.comparison.remarks
        return remarks + [
            f"{each.name} diverged from {each.diverged:,} validation starts"
            f"{' with look-ahead' * each.lookahead}. Climatology is scored in their place. "
            "`calibrate check` tries the model."
            for each in self.cases
            if each.diverged
        ]

    def to_dict(self) -> dict[str, Any]:
        """The comparison and each strategy's outcome, as strict JSON content."""
        shown = {"model", "parameters", "score", "lookahead"}
        strategies = {
            name: tuned.calibration.model_dump(mode="json", include=shown)
            | {"on_bound": tuned.calibration.on_bound}
            for name, tuned in self.strategies.items()
        }
        folds = {"cross_validation": self.fold_comparison.to_dict()} if self.fold_comparison else {}
        return {
            "strategies": strategies,
            **self.comparison.to_dict(),
            "remarks": self.remarks,
            **folds,
        }

    @cached_property
    def skill(self) -> pd.DataFrame:
        """The content of skill.csv."""
        return skill_table(self.cases, strong=self.strong)

    @cached_property
    def comparison(self) -> Comparison:
        return compare_forecasts(self.cases, self.lead, unconverged=_unconverged(self.strategies))

    @cached_property
    def fold_comparison(self) -> Comparison | None:
        if not self.folds:
            return None
        return compare_forecasts(self.fold_cases, self.lead, unconverged=_unconverged(*self.folds))

    @cached_property
    def fold_table(self) -> pd.DataFrame:
        """The content of cross_validation.csv: a row for each fold and strategy."""
        return pd.DataFrame(
            fold_row(number, fold[cases.name].calibration, cases, self.lead)
            for number, fold in enumerate(self.folds, start=1)
            for cases in self.fold_cases
            if cases.name in fold
        )

    def save(self, folder: Path) -> None:
        """Each file is replaced whole. best.json goes first, as what matters most."""
        best = _Best(strategies={name: each.calibration for name, each in self.strategies.items()})
        write_text(folder / BEST, best.to_json(folder))
        write_text(folder / SKILL, csv_text(self.skill))
        if self.folds:
            write_text(folder / FOLDS, csv_text(self.fold_table))
            write_text(
                folder / FOLD_SKILL,
                csv_text(skill_table(self.fold_cases, strong=self.strong, detail=False)),
            )

        records = {"record": self.record} | ({"outside": self.outside} if self.outside else {})
        groups = {"cases": self.cases, "fold_cases": self.fold_cases}
        contents = _Contents(
            **{
                field: getattr(self, field)
                for field in ("name", "lead", "strong", "notes", "strategies", "folds")
            },
            records={key: _RecordHeading.of(record) for key, record in records.items()},
            cases={key: len(group) for key, group in groups.items()},
        )
        arrays: dict[str, Any] = {key: record.values for key, record in records.items()}
        for key, group in groups.items():
            for index, cases in enumerate(group):
                arrays |= {
                    f"{key}.{index}.{name}": values for name, values in cases.to_arrays().items()
                }
        text = contents.to_json(folder)
        with replacing(folder / RESULTS) as draft:
            np.savez(draft, contents=np.frombuffer(text.encode(), np.uint8), **arrays)

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Read a run folder. Nothing in it is executed."""
        folder = Path(folder)
        path = _finished(folder, RESULTS)
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            contents = checked(
                _Contents, parse_json(arrays["contents"].tobytes(), path), str(path), folder=folder
            )
            records = {
                key: Record(arrays[key], **dict(heading))
                for key, heading in contents.records.items()
            }
            groups = {
                key: tuple(
                    Cases.from_arrays(_under(f"{key}.{index}.", arrays)) for index in range(count)
                )
                for key, count in contents.cases.items()
            }
            return cls(
                contents.name,
                records["record"],
                contents.strategies,
                groups["cases"],
                contents.lead,
                contents.strong,
                contents.notes,
                records.get("outside"),
                contents.folds,
                groups["fold_cases"],
                folder,
            )
        except InputError:
            raise
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{path} is damaged. Run the same tune command to write it again."
            ) from None


def _unconverged(*groups: dict[str, Tuned]) -> set[str]:
    return {
        name
        for group in groups
        for name, each in group.items()
        if not each.calibration.score.converged
    }


def _doubt_about_units(name: str, calibration: Calibration) -> list[str]:
    """For a fit on a bound, the likeliest cause if its data is far from standardized."""
    centre, deviation = calibration.magnitudes.centre, calibration.magnitudes.deviation
    for column, mean, size in zip(calibration.columns, centre, deviation, strict=False):
        if abs(mean) > size or not 1 / 3 < size < 3:
            return [
                f"{name} sees {column} in the data's units, with mean {mean:.4g} and deviation "
                f"{size:.4g}. If its model is written for standardized columns, give the Model "
                "standardize=True."
            ]
    return []


def _shortfall(calibration: Calibration) -> str:
    """Why a search has not converged, and the cure."""
    score = calibration.score
    if score.ending == "trials":
        return (
            f"its score was still falling after {score.trials:,} trials. Allow more, or leave out "
            "`trials` to search until it converges."
        ).replace("falling", "falling" if score.direction == "minimize" else "rising")
    if score.ending == "divergence":
        return (
            "it was stopped by parameters whose forecasts diverge. Try the model with `calibrate "
            "check`, and guard its roots and logarithms with max(x, ...)."
        )
    confirmed = "diverges" if score.confirmed is None else f"is {score.confirmed:.4g}"
    cure = "Give [ensemble] more substeps or members."
    if calibration.ensemble.scheme == "moments":
        cure = 'If the model is nonlinear, use scheme = "heun".'
    return f"the search saw {score.search:.4g}, and the confirmed score {confirmed}. {cure}"


def best_calibration(folder: str | Path, strategy: str | None = None) -> Calibration:
    """One strategy from a run folder's best.json."""
    path = _finished(Path(folder), BEST)
    best = checked(_Best, read_json(path), str(path), folder=path.parent)
    return _chosen(best.strategies, strategy, str(folder))


def _chosen(calibrations: dict[str, Calibration], strategy: str | None, folder: str) -> Calibration:
    if strategy is None and len(calibrations) == 1:
        (strategy,) = calibrations
    if strategy is None:
        raise InputError(
            f"Name one of the strategies in {folder} with --strategy: {', '.join(calibrations)}."
        )
    if strategy not in calibrations:
        raise InputError(
            f"{folder} has no strategy {strategy!r}. {suggestion(strategy, calibrations)}"
        )
    return calibrations[strategy]


def _finished(folder: Path, name: str) -> Path:
    if (folder / name).is_file():
        return folder / name
    if (folder / MANIFEST).is_file():
        raise InputError(
            f"The run in {folder} is not finished. Run the same tune command to resume it."
        )
    raise InputError(
        f"{folder} is not a run folder. `calibrate tune` makes one, by default in runs/."
    )


def _under(prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    return {
        key.removeprefix(prefix): values for key, values in arrays.items() if key.startswith(prefix)
    }
