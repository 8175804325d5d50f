"""Where finished trials are kept: an Optuna journal in the run folder, or any Optuna URL.

Only finished trials are written, so a kill leaves none running. Only numbers are read back.
"""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from optuna.exceptions import DuplicatedStudyError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from pydantic import SecretStr

from calibrate.errors import InputError
from calibrate.schema import FORMAT
from calibrate.study.journal import Journal

_FORMAT, _COMPLETE = "format", (TrialState.COMPLETE,)
_RETRIES = 8
_SQLITE_WAIT_SECONDS = 60
# What databases say when another run is making the same tables.
_COLLISIONS = ("already exists", "unique constraint", "duplicate", "deadlock", "locked")


class TrialStore:
    """Optuna studies by name, shared by the threads of one run.

    Other runs and the dashboard may write to the same storage at any time.
    """

    def __init__(self, journal: Path, url: SecretStr | None) -> None:
        self._lock = threading.Lock()
        self._journal = None if url else Journal(journal)
        self._storage: BaseStorage
        with self._guarded():
            if self._journal:
                self._storage = JournalStorage(self._journal)
            elif url:
                self._storage = _database(url.get_secret_value())

    def finished(self, name: str) -> list[FrozenTrial]:
        """The trials that this release has put in a study, without anyone else's."""
        with self._guarded():
            stored = self._storage.get_all_trials(self._study_id(name), False, _COMPLETE)
        return [e for e in stored if e.user_attrs.get(_FORMAT) == FORMAT and e.value is not None]

    def best_of_earlier_release(self, key: str) -> dict[str, float] | None:
        """The parameters of the best trial in the last such study whose name holds this key."""
        with self._guarded():
            studies = [each for each in self._storage.get_all_studies() if key in each.study_name]
            for study in sorted(studies, key=lambda each: -each._study_id):
                stored = self._storage.get_all_trials(study._study_id, False, _COMPLETE)
                if old := [each for each in stored if each.user_attrs.get(_FORMAT) != FORMAT]:
                    return min(old, key=lambda each: each.values).params
        return None

    def add(self, name: str, trials: Sequence[FrozenTrial]) -> None:
        with self._guarded():
            study_id = self._study_id(name)
            for trial in trials:
                trial.user_attrs[_FORMAT] = FORMAT
                self._storage.create_new_trial(study_id, trial)

    def _study_id(self, name: str) -> int:
        """Looked up each time, because the dashboard can rename or delete a study."""
        with suppress(KeyError):
            return self._storage.get_study_id_from_name(name)
        with suppress(DuplicatedStudyError):
            self._storage.create_new_study([StudyDirection.MINIMIZE], name)
        return self._storage.get_study_id_from_name(name)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock, self._journal.batch() if self._journal else _explained():
            yield


def _database(url: str) -> RDBStorage:
    """Optuna makes a new database's tables without a lock, so the loser of a race tries again."""
    options: dict[str, object] = {"pool_pre_ping": True}
    if url.startswith("sqlite"):
        options["connect_args"] = {"timeout": _SQLITE_WAIT_SECONDS}
    for attempt in range(1, _RETRIES + 1):
        try:
            return RDBStorage(url, engine_kwargs=options)
        except Exception as error:
            if not any(clue in str(_root(error)).lower() for clue in _COLLISIONS):
                raise
        time.sleep(random.SystemRandom().uniform(0, 0.2 * attempt))
    return RDBStorage(url, engine_kwargs=options)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Not chained: a driver's own message may quote the URL.
        raise InputError(_without_secrets(_root(error))) from None


def _root(error: BaseException) -> BaseException:
    return _root(error.__cause__) if error.__cause__ else error


def _without_secrets(error: BaseException) -> str:
    """Why a database failed, told without a word of its URL or of the driver's message."""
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
