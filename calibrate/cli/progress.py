"""Progress on stderr: a live row for each piece of work in a terminal, and a few lines in a log."""

import math
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

if TYPE_CHECKING:
    from calibrate.fitting.posterior import SamplingProgress
    from calibrate.fitting.stages import Progress

# A log gets a line after so much, and again each time that it doubles.
_FIRST_TRIALS, _FIRST_STEPS, _FIRST_SECONDS = 100, 50, 3
_NOTICEABLE_SECONDS = 0.5


class Display:
    """Its rows stay until it is closed."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._bars = progress.Progress(
            progress.BarColumn(12),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._rows: dict[Hashable, progress.TaskID] = {}
        self._logged: dict[Hashable, Hashable] = {}

    def strategy(self, state: "Progress") -> None:
        label, activity, done, total, best = state
        if activity == "waiting":
            if self._console.is_terminal:
                self._show(label, f"{label}: waiting", None)
            return
        count = f"{done}/{total}" if total > done else f"{done} trials"
        text = f"{label}: {count}, {activity}" + ("" if math.isnan(best) else f", best {best:.4g}")
        milestone = activity, (done // _FIRST_TRIALS).bit_length()
        if activity == "done":
            done = total = 1
        self._show(label, text, milestone, done, total)

    def sampling(self, state: "SamplingProgress") -> None:
        text = f"sampling: step {state.done:,}"
        if not math.isnan(state.ess):
            text += f" of about {state.total:,}, R-hat {state.r_hat:.3f}, ESS {state.ess:,.0f}"
        milestone = (state.done // _FIRST_STEPS).bit_length()
        self._show("sampling", text, milestone or None, state.done, state.total)

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        """A row for as long as the work lasts, unless that is too short to notice."""
        key, ended = object(), threading.Event()

        def remind() -> None:
            if not self._console.is_terminal:
                seconds, pause = 0, _FIRST_SECONDS
                while not ended.wait(pause):
                    seconds = pause = seconds + pause
                    self._show(key, f"{text}: {seconds} s so far", seconds)
            elif not ended.wait(_NOTICEABLE_SECONDS):
                self._show(key, text, None)

        (reminder := threading.Thread(target=remind, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            reminder.join()
            if key in self._rows:
                self._bars.remove_task(self._rows.pop(key))
                if not self._rows:
                    self.close()

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()
        while self._rows:
            self._bars.remove_task(self._rows.popitem()[1])
        self._logged.clear()

    def _show(
        self, key: Hashable, text: str, milestone: Hashable, done: int = 0, total: int = 0
    ) -> None:
        if self._console.is_terminal:
            if key not in self._rows:
                self._rows[key] = self._bars.add_task(text, total=None)
                self._bars.start()
            self._bars.update(
                self._rows[key], description=text, completed=done, total=total or None
            )
        elif self._logged.get(key) != milestone:
            self._logged[key] = milestone
            self._console.print(text, soft_wrap=True)


@cache
def display() -> Display:
    """The one that all share, since a terminal has room for one."""
    return Display()
