"""The wrapper that records every evaluation of a search, and so lets that search be resumed.

A search is a function of its seed and of the losses that it meets. To resume, it is run again from
the beginning, and whatever it asks for that has been recorded costs nothing.
"""

import threading
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, create_trial

from calibrate.arrays import Floats
from calibrate.fitting.cube import Cube
from calibrate.fitting.exploration import distributions
from calibrate.model import ParameterSpace
from calibrate.study.storage import TrialStore

_GRADIENT, _NOISE = "gradient", "noise"
_SECONDS_UNSAVED = 0.25


class Recorder:
    """One strategy's trials, in an Optuna study for each stage. `key` names them in the store."""

    def __init__(self, store: TrialStore, label: str, key: str, space: ParameterSpace) -> None:
        self._store, self._space = store, space
        self._label, self._key = label, key
        self._distributions = distributions(space)
        self._known: dict[str, dict[Any, FrozenTrial]] = {}
        self._unsaved: dict[str, list[FrozenTrial]] = {}
        self._lock, self._saved_at = threading.RLock(), time.monotonic()

    def wrap(self, stage: str, cube: Cube) -> Cube:
        name = f"{self._label}: {stage} ({self._key})"
        if name not in self._known:
            stored = self._store.finished(name)[::-1]  # A later one is a copy, perhaps edited.
            self._known[name] = {self._identity(e.params, e.user_attrs): e for e in stored}
        return _Recorded(cube.objective, cube.workers, self, name)

    def trials(
        self, name: str, cube: Cube, positions: Floats, gradients: bool
    ) -> list[FrozenTrial]:
        """The trial at each position, of which only the new ones are evaluated."""
        marks: dict[str, Any] = {_NOISE: cube.objective.purpose}
        points, known = list(map(self._space.at, positions)), self._known[name]
        keys = [self._identity(each, marks | {_GRADIENT: gradients}) for each in points]
        if new := list({key: k for k, key in enumerate(keys) if key not in known}.values()):
            plain = Cube(cube.objective, cube.workers)
            if gradients:
                losses, found = plain.gradients(positions[new])
                notes = [marks | {_GRADIENT: each} for each in found[:, 0].tolist()]
            else:
                losses, notes = plain.losses(positions[new]), [dict(marks) for _ in new]
            with self._lock:
                for row, k in enumerate(new):
                    known[keys[k]] = trial = create_trial(
                        params=points[k],
                        distributions=self._distributions,
                        value=float(losses[row, 0]),
                        user_attrs=notes[row],
                    )
                    self._unsaved.setdefault(name, []).append(trial)
                if time.monotonic() - self._saved_at > _SECONDS_UNSAVED:
                    self.close()
        return [known[key] for key in keys]

    def close(self) -> None:
        """Save what is not yet saved."""
        with self._lock:
            while self._unsaved:
                self._store.add(*self._unsaved.popitem())
            self._saved_at = time.monotonic()

    def _identity(self, point: dict[str, Any], marks: dict[str, Any]) -> Any:
        values = tuple(map(point.get, self._space.ranges))
        return values, str(marks.get(_NOISE)), bool(marks.get(_GRADIENT))


@dataclass(frozen=True)
class _Recorded(Cube):
    recorder: Recorder
    name: str

    def losses(self, positions: Floats, blocks: int = 0) -> Floats:
        return np.array([e.values for e in self.recorder.trials(self.name, self, positions, False)])

    def gradients(self, positions: Floats, blocks: int = 0) -> tuple[Floats, Floats]:
        trials = self.recorder.trials(self.name, self, positions, True)
        gradients = np.array([[each.user_attrs[_GRADIENT]] for each in trials], float)
        return np.array([each.values for each in trials]), gradients
