"""A run's calibrations in best.json, which opens without the rest of the run."""

from pathlib import Path
from typing import Literal

from calibrate.errors import InputError, suggestion
from calibrate.forecast.calibration import Calibration
from calibrate.schema import Schema, checked, read_json

BEST = "best.json"


class Best(Schema):
    format: Literal[1, 2, 3] = 3
    strategies: dict[str, Calibration]

    @classmethod
    def read(cls, path: Path) -> "Best":
        return checked(cls, read_json(path), str(path), folder=path.parent)


def chosen(calibrations: dict[str, Calibration], strategy: str | None, folder: str) -> Calibration:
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
