"""Where finished trials are kept: an Optuna journal in the run folder, or any Optuna URL.

Only finished trials are written, so a kill leaves none running. Only numbers are read back.
"""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import BaseJournalBackend
from optuna.trial import FrozenTrial
from pydantic import SecretStr

from calibrate.errors import InputError

_PLACE = "place"


class _Journal(BaseJournalBackend):
    """Optuna's journal format, written a batch at a time by the one holder of the run's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch()
        self._entries: list[dict[str, Any]] = []
        self._size = 0
        *lines, _torn = path.read_bytes().split(b"\n")
        for number, line in enumerate(lines, start=1):
            try:
                self._entries.append(json.loads(line))
            except ValueError:
                if number < len(lines):
                    raise InputError(
                        f"{path}, line {number}, is damaged. Delete from that line on, and resume."
                    ) from None
            else:
                self._size += len(line) + 1
        self._saved = len(self._entries)

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self._entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._entries += logs

    def save(self) -> None:
        text = "".join(json.dumps(entry) + "\n" for entry in self._entries[self._saved :]).encode()
        with self._path.open("rb+") as file:
            file.seek(self._size)  # over whatever a kill or a full disk left torn
            file.write(text)
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
        self._saved, self._size = len(self._entries), self._size + len(text)


class TrialStore:
    """Optuna studies by name, shared by the threads of one run."""

    def __init__(self, journal: Path, url: SecretStr | None) -> None:
        self._url, self._lock = url, threading.Lock()
        self._journal = None if url else _Journal(journal)
        self._studies: dict[str, optuna.Study] = {}
        with self._guarded():
            self._storage: BaseStorage = (
                JournalStorage(self._journal)
                if self._journal
                else RDBStorage(
                    url.get_secret_value() if url else "", engine_kwargs={"pool_pre_ping": True}
                )
            )

    def finished(self, name: str) -> list[FrozenTrial]:
        """A study's trials in the order in which they were asked. Two runs may share a database."""
        with self._guarded():
            study = optuna.create_study(storage=self._storage, study_name=name, load_if_exists=True)
            self._studies[name] = study
            trials = {
                trial.user_attrs.get(_PLACE): trial for trial in study.get_trials(deepcopy=False)
            }
        return [trials[place] for place in takewhile(trials.__contains__, count())]

    def add(self, name: str, trials: Sequence[FrozenTrial]) -> None:
        with self._guarded():
            for trial in trials:
                trial.user_attrs = {_PLACE: trial.number}
                self._studies[name].add_trial(trial)
            if self._journal:
                self._journal.save()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Exception as error:
                if not self._url:
                    raise
                # Not chained: a driver's own message may quote the URL.
                raise InputError(_without_secrets(error)) from None


def _without_secrets(error: BaseException) -> str:
    """Why a database failed, told without a word of its URL or of the driver's message."""
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, ImportError):
        return f"search.storage needs the database driver {error.name}. Install it with pip."
    known = {
        "authentication": "refused the user or password",
        "refused": "refused the connection",
        "does not exist": "has no such database or user",
        "timeout": "did not answer",
        "unable to open": "cannot be opened",
    }
    cause = next(
        (say for clue, say in known.items() if clue in str(error).lower()), "cannot be used"
    )
    return (
        f"The database in search.storage {cause} ({type(error).__name__}). Check that it is "
        "running, and that the URL reads like postgresql+psycopg://user:password@host/name."
    )
