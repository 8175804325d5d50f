"""The run folder while it is being filled: one writer, and never a mix of two studies."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from calibrate.errors import InputError
from calibrate.files import write_text
from calibrate.schema import Schema, checked, read_json
from calibrate.search.tuning import Stage

MANIFEST, JOURNAL, RESULTS = "run.json", "trials.journal", "results.npz"
BEST, SKILL, REPORT = "best.json", "skill.csv", "report.html"
FOLDS, FOLD_SKILL = "cross_validation.csv", "cross_validation_skill.csv"
OUTPUTS = (MANIFEST, JOURNAL, RESULTS, BEST, SKILL, REPORT, FOLDS, FOLD_SKILL)


class _Manifest(Schema):
    format: Literal[1] = 1
    fingerprints: dict[str, dict[str, Any]] = {}


class _Checkpoint(Schema):
    format: Literal[1] = 1
    stages: list[Stage]


def key_of(label: str, fingerprint: Mapping[str, Any]) -> str:
    """A name for files and storage, so that a user's own name never becomes a path."""
    return hashlib.sha256(json.dumps([label, fingerprint]).encode()).hexdigest()[:16]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder. The operating system lets go of the lock if the process is killed."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder with --out.")
        strangers = [name for name in OUTPUTS if (self.path / name).exists()]
        if strangers and not (self.path / MANIFEST).exists():
            raise InputError(
                f"{self.path} is not a run folder, and its {strangers[0]} would be overwritten. "
                "Name another folder with --out."
            )
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another tune is using {self.path}. Wait for it, or name a new folder with --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def admit(self, fingerprints: Mapping[str, dict[str, Any]], trials: int) -> int:
        """Take in strategies that agree with those here. Returns the longest budget in sight."""
        stored, wanted = self._manifest(), json.loads(json.dumps(fingerprints))
        for label, before in stored.fingerprints.items():
            if label not in wanted:
                change = "is no longer in the study"
            elif parts := [part for part in before if before[part] != wanted[label].get(part)]:
                change = f"was tuned with different {' and '.join(parts)}"
            else:
                continue
            raise InputError(
                f"In {self.path}, strategy {label} {change}. Nothing was changed. Name a new "
                "folder with --out, or delete this one to start afresh."
            )
        write_text(self.path / MANIFEST, _Manifest(fingerprints=wanted).to_json())
        finished = [budget for label in wanted for budget in self._budgets(label, wanted[label])]
        return max([trials, *finished])

    def withdraw_unfinished(self) -> None:
        """After a mistake, forget strategies with no finished search, so that it can be mended.

        Their trials stay in storage under their old keys, to be found again or never.
        """
        kept = {
            label: each
            for label, each in self._manifest().fingerprints.items()
            if self._budgets(label, each)
        }
        write_text(self.path / MANIFEST, _Manifest(fingerprints=kept).to_json())

    def stages(self, key: str, budget: int) -> list[Stage] | None:
        if not (path := self._checkpoint(key, budget)).exists():
            return None
        return checked(_Checkpoint, read_json(path), str(path)).stages

    def save_stages(self, key: str, budget: int, stages: list[Stage]) -> None:
        write_text(self._checkpoint(key, budget), _Checkpoint(stages=stages).to_json())

    def _checkpoint(self, key: str, budget: int) -> Path:
        return self.path / "stages" / f"{key}-{budget}.json"

    def _budgets(self, label: str, fingerprint: Mapping[str, Any]) -> list[int]:
        paths = self.path.glob(f"stages/{key_of(label, fingerprint)}-*.json")
        return [
            int(budget) for path in paths if (budget := path.stem.partition("-")[2]).isdecimal()
        ]

    def _manifest(self) -> _Manifest:
        path = self.path / MANIFEST
        return checked(_Manifest, read_json(path), str(path)) if path.exists() else _Manifest()
