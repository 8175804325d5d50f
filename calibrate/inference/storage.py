"""Where finished trials are kept: an Optuna journal in the run folder, or any Optuna URL.

Only finished trials are written, so a kill leaves none running. Only numbers are read back.
"""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from optuna.exceptions import DuplicatedStudyError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from pydantic import SecretStr

from calibrate.errors import InputError
from calibrate.inference.journal import Journal
from calibrate.schema import FORMAT

_PLACE, _FORMAT = "place", "format"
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

    def finished(self, name: str, phase: str = _PLACE) -> list[FrozenTrial]:
        """A study's trials in the order in which they were asked, without anyone else's.

        Each `phase` of a search counts its own trials.
        """
        with self._guarded():
            stored = self._storage.get_all_trials(
                self._study_id(name), deepcopy=False, states=(TrialState.COMPLETE,)
            )
        trials: dict[int, FrozenTrial] = {}
        for trial in stored:
            match trial.user_attrs.get(phase), trial.values:
                case int(place), [float()]:
                    trials.setdefault(place, trial)  # a later one is a copy, perhaps edited
        return [trials[place] for place in takewhile(trials.__contains__, count())]

    def inherited(self, name: str) -> int:
        """How many of a study's trials are from format 1, whose searches had one phase."""
        return sum(_FORMAT not in trial.user_attrs for trial in self.finished(name))

    def add(self, name: str, trials: Sequence[FrozenTrial], phase: str = _PLACE) -> None:
        with self._guarded():
            study_id = self._study_id(name)
            for trial in trials:
                trial.user_attrs |= {phase: trial.number, _FORMAT: FORMAT}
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
