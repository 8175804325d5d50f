"""Optuna's journal file, shared safely with optuna-dashboard and written a batch at a time.

Optuna's own JournalFileBackend locks, reopens and syncs the file for each trial, which slows a
quick search by a quarter even on a fast disk. It also appends to a line that a kill left torn.
Its lock is used here, since that is the one that the dashboard takes.
"""

import json
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from optuna.storages.journal import BaseJournalBackend, JournalFileOpenLock

from calibrate.errors import InputError, naming

# How long the lock may stay taken before it counts as left by a killed program. That is likely
# when a run opens the journal, and rare later.
_FIRST_PATIENCE, _LATER_PATIENCE = 1, 20  # seconds


class Journal(BaseJournalBackend):
    """Optuna may use it only inside `batch`, and from one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path, self._patience = path, _FIRST_PATIENCE
        self._size = 0  # in bytes, of the whole lines read or written so far
        self._applied = 0  # the number of entries that Optuna has accepted
        self._unread: deque[dict[str, Any]] = deque()
        self._unsaved: list[dict[str, Any]] = []
        self._applying = False
        self._failure: Exception | None = None

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Take in what others have written, and afterwards append what Optuna has added."""
        if self._failure:  # the file and Optuna's memory may differ, so nothing more is written
            raise self._failure
        try:
            with naming(self._path), self._locked(), self._path.open("ab+") as file:
                self._catch_up(file)
                yield
                self._save(file)
        except Exception as error:
            self._failure = self._damaged(self._applied + 1) if self._applying else error
            raise self._failure from None

    def read_logs(self, log_number_from: int) -> Iterator[dict[str, Any]]:
        """Optuna applies each entry before it asks for the next, which shows the one at fault."""
        while self._unread:
            self._applying = True
            yield self._unread[0]
            self._unread.popleft()
            self._applying = False
            self._applied += 1

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._unread += logs
        self._unsaved += logs

    def _catch_up(self, file: BinaryIO) -> None:
        file.seek(self._size)
        *lines, _torn = file.read().split(b"\n")
        for number, line in enumerate(lines, start=1):
            try:
                self._unread.append(json.loads(line))
            except ValueError:
                if number < len(lines):
                    raise self._damaged(self._applied + number) from None
            else:
                self._size += len(line) + 1
        if file.tell() > self._size:
            file.truncate(self._size)  # a kill or a full disk tore the last line

    def _save(self, file: BinaryIO) -> None:
        if self._unsaved:
            text = "".join(json.dumps(entry) + "\n" for entry in self._unsaved).encode()
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
            self._unsaved, self._size = [], self._size + len(text)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # Optuna's own wait for an abandoned lock is 30 seconds, or endless if it is a broken link.
        taken, deadline = Path(f"{self._path}.lock"), time.monotonic() + self._patience
        while os.path.lexists(taken):
            if time.monotonic() > deadline:
                taken.unlink(missing_ok=True)
            time.sleep(0.005)
        self._patience = _LATER_PATIENCE
        lock = JournalFileOpenLock(str(self._path))
        lock.acquire()
        try:
            yield
        finally:
            with suppress(RuntimeError):  # the dashboard took it while this run was suspended
                lock.release()

    def _damaged(self, line: int) -> InputError:
        return InputError(
            f"{self._path}, line {line}, is damaged. Delete from that line on, and resume."
        )
