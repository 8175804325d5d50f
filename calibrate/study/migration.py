"""What earlier releases stored in a run folder, in today's format.

Each file is upgraded as it is opened, so that nothing else need know of an old format.
"""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrate.errors import InputError
from calibrate.forecast.migration import without_scheme
from calibrate.record import Clock
from calibrate.study.hashing import storage_key

_BATCH, _SETTLED = 12, 0.003  # of format 1's searches


def earlier_step(unit: str | None, clock: Clock) -> float | None:
    """The length of a step in a model's stated unit as formats 1 and 2 had it, unless as today.

    Their months had 30 days, and their numbered times were never converted.
    """
    if not clock.dated:
        length = 1 if clock.equal_rows else clock.length
        return None if clock.length_in(unit) in (None, length) else float(length)
    days, unit = clock.length * 30 if clock.unit == "month" else clock.days, unit or "month"
    lengths = {"hour": days * 24, "day": days, "month": days / 30}
    return lengths.get(unit) if (clock.unit == "month") != (unit == "month") else None


def upgraded_manifest(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if content["format"] == 3:
        return content
    with _or_damaged(path):
        fingerprints = dict(content["fingerprints"])
        keys = {label: storage_key(label, each) for label, each in fingerprints.items()}
        for label, before in fingerprints.items():
            if content["format"] == 1:  # which lacked some keys, and scored in the model's units
                units = {"units of the score": before.get("standardization")}
                before = {"delay": 0, "inputs": [], "filter": None} | units | before
            fingerprints[label] = before | {"descents": None}
        keys |= content.get("keys", {})
    return {"format": 3, "inherited": True, "fingerprints": fingerprints, "keys": keys}


def upgraded_checkpoint(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if content["format"] == 3:
        return content
    with _or_damaged(path):
        return {"format": 3, "inherited": True, "stages": _stages(content["stages"])}


def upgraded_results(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """A calibration in them upgrades itself."""

    def strategies(tuned: dict[str, Any]) -> dict[str, Any]:
        return {name: _tuned(each) for name, each in tuned.items()}

    if content["format"] == 3:
        return content
    with _or_damaged(path):
        folds = list(map(strategies, content["folds"]))
        return content | {
            "format": 3,
            "strategies": strategies(content["strategies"]),
            "folds": folds,
        }


def _tuned(tuned: dict[str, Any]) -> dict[str, Any]:
    profiles = [_without(each, "tied") for each in tuned.get("profiles", [])]
    return _without(tuned, "opening") | {"stages": _stages(tuned["stages"]), "profiles": profiles}


def _stages(stages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        stage
        | {key: without_scheme(stage[key]) for key in ("resolution", "confirmed_with")}
        | {"ending": stage.get("ending") or _ending(stages[0])}
        for stage in stages
    ]


def _ending(first: dict[str, Any]) -> str:
    """Format 1 spent all its trials, and had converged if most late ones were near the best."""
    late = [each for each in first["scores"][-_BATCH:] if each is not None]
    if not first["scores"]:
        return "converged"
    close = late and abs(statistics.median(late) - first["search"]) <= _SETTLED * abs(
        first["search"]
    )
    return "converged" if close and len(first["scores"]) > 4 * _BATCH else "trials"


def _without(table: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name != key}


@contextmanager
def _or_damaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged. Name a new folder with --out.") from None
