"""The run folder while it is being filled: one writer, and never a mix of two studies."""

import errno
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout
from pydantic import Field

from calibrate.errors import InputError
from calibrate.files import CHECKPOINTS, MANIFEST, RUN_FILES, remove_drafts, write_text
from calibrate.fitting.stages import Stage
from calibrate.schema import Schema, checked, read_json
from calibrate.study.fingerprint import changed_parts
from calibrate.study.hashing import storage_key
from calibrate.study.migration import upgraded_checkpoint, upgraded_manifest

JOURNAL, RESULTS = "trials.journal", "results.nc"
SKILL, REPORT = "skill.csv", "report.html"
EVENTS = "events.csv"
STUDY = "study-as-run.toml"  # not study.toml, which may be the user's own
FOLDS, FOLD_SKILL = "cross_validation.csv", "cross_validation_skill.csv"
OUTPUTS = (*RUN_FILES, REPORT)


class _Manifest(Schema):
    """For each strategy, what its trials depend on, and the key under which they are stored.

    A folder that is `inherited` from an earlier release keeps the length of its steps.
    """

    format: Literal[3] = 3
    inherited: bool = False
    fingerprints: dict[str, dict[str, Any]] = {}
    keys: dict[str, Annotated[str, Field(pattern="^[0-9a-f]{16}$")]] = {}


class _Checkpoint(Schema):
    format: Literal[3] = 3
    inherited: bool = False
    stages: list[Stage]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder. The operating system lets go of the lock if the process is killed."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder with --out.")
        existing = [name for name in OUTPUTS if (self.path / name).exists()]
        if existing and not (self.path / MANIFEST).exists():
            raise InputError(
                f"{self.path} is not a run folder, and its {existing[0]} would be overwritten. "
                "Name another folder with --out."
            )
        self.path.mkdir(parents=True, exist_ok=True)
        lock = self._acquired(FileLock(self.path / ".lock", blocking=False, fallback_to_soft=False))
        try:
            for folder in self.path, self.path / CHECKPOINTS:
                remove_drafts(folder, older_than=0)  # left by a kill, since we hold the lock
            yield
        finally:
            lock.release()

    def _acquired(self, lock: BaseFileLock) -> BaseFileLock:
        soft = isinstance(lock, SoftFileLock)
        try:
            lock.acquire()
        except Timeout:
            cure = "Wait for it, or name a new folder with --out."
            if soft:
                cure += f" If none is running, delete {lock.lock_file}."
            raise InputError(f"Another tune is using {self.path}. {cure}") from None
        except OSError as error:
            if soft or error.errno not in (errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS):
                raise
            # Some network disks have no locks. There, a file's existence is the lock.
            return self._acquired(SoftFileLock(self.path / ".soft-lock", blocking=False))
        return lock

    def admit(self, fingerprints: Mapping[str, dict[str, Any]]) -> dict[str, str]:
        """Take in strategies that agree with those already here, and return the key of each."""
        stored = self._manifest()
        wanted = stored.model_copy(update={"fingerprints": json.loads(json.dumps(fingerprints))})
        for label, before in stored.fingerprints.items():
            cure = "Name"
            if (now := wanted.fingerprints.get(label)) is None:
                change = "is no longer in the study"
            elif parts := changed_parts(before, now):
                change = f"was tuned with different {' and '.join(parts)}"
                if parts == ["standardization"] and before["standardization"]:
                    cure = "To resume it, set standardize = true in [data]. Or name"
                elif parts == ["delay"]:
                    cure = f"To resume it, set delay = {before['delay']} in [data]. Or name"
            else:
                continue
            raise InputError(
                f"In {self.path}, strategy {label} {change}. Nothing was changed. {cure} a new "
                "folder with --out, or delete this one to start afresh."
            )
        keys = {
            label: stored.keys.get(label) or storage_key(label, each)
            for label, each in wanted.fingerprints.items()
        }
        write_text(self.path / MANIFEST, wanted.model_copy(update={"keys": keys}).to_json())
        return keys

    def withdraw_unfinished(self) -> None:
        """After a mistake, forget strategies with no finished search, so that it can be mended.

        Their trials stay in storage under their old keys, to be found again or never.
        """
        stored = self._manifest()
        keys = {label: key for label, key in stored.keys.items() if self.largest_budget(key)}
        fingerprints = {label: stored.fingerprints[label] for label in keys}
        kept = stored.model_copy(update={"fingerprints": fingerprints, "keys": keys})
        write_text(self.path / MANIFEST, kept.to_json())

    def keep_study(self, text: str) -> None:
        write_text(self.path / STUDY, text)

    def largest_budget(self, key: str) -> int:
        """The most trials that a finished search of this strategy was allowed, or 0."""
        budgets = (
            path.stem.partition("-")[2] for path in self.path.glob(f"{CHECKPOINTS}/{key}-*.json")
        )
        return max(map(int, filter(str.isdecimal, budgets)), default=0)

    @property
    def inherited(self) -> bool:
        """Whether an earlier release began it."""
        return self._manifest().inherited

    def stages(self, key: str, budget: int, *, inherited: bool = True) -> list[Stage] | None:
        """Those of a finished search, and unless `inherited` only if this release made them."""
        if not (path := self._checkpoint(key, budget)).exists():
            return None
        stored = checked(_Checkpoint, upgraded_checkpoint(read_json(path), path), str(path))
        return stored.stages if inherited or not stored.inherited else None

    def save_stages(self, key: str, budget: int, stages: list[Stage]) -> None:
        write_text(self._checkpoint(key, budget), _Checkpoint(stages=stages).to_json())

    def _checkpoint(self, key: str, budget: int) -> Path:
        return self.path / CHECKPOINTS / f"{key}-{budget}.json"

    def _manifest(self) -> _Manifest:
        path = self.path / MANIFEST
        if not path.exists():
            return _Manifest()
        return checked(_Manifest, upgraded_manifest(read_json(path), path), str(path))
