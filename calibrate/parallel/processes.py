"""Workers whose threads hand their tasks to other processes on this machine.

A short task is mostly Python, which the threads of one process can only run in turn. A task that
finds no idle process, or fails in one, runs on its thread. So nothing waits for a process to start,
and an error is raised as it would be without one.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

import cloudpickle

from calibrate.parallel.workers import Result, Workers, lean

_MOST_PROCESSES = 8  # since each has its own copy of the libraries
_MOST_SUBJECTS = 64
# Linux's C library would give each task's arrays back to the system, and then fetch them again.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}

_subjects: dict[int, Any] = {}  # in a process that serves


class Processes(Workers):
    """A process is first idle once it has imported the `module` that most tasks come from."""

    def __init__(self, jobs: int | None, module: str) -> None:
        super().__init__(jobs)
        count = min(self.size, _MOST_PROCESSES) if self.size > 1 else 0
        self._processes = [_Process(module) for _ in range(count)]
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        for each in self._processes:
            Thread(target=self._offer, args=[each]).start()

    def close(self) -> None:
        super().close()
        for each in self._processes:
            each.end()

    def _offer(self, process: "_Process") -> None:
        with suppress(_Failed):
            process.ask(os.getpid)
            self._idle.put(process)

    def _run(self, function: Callable[..., Result], subject: Any, call: tuple[Any, ...]) -> Result:
        with suppress(Empty, _Failed):
            process = self._idle.get_nowait()
            try:
                return process.run(function, subject, call)
            finally:
                if not process.ended:
                    self._idle.put(process)
        return super()._run(function, subject, call)


class _Failed(Exception):
    """A task raised an error in a process, or the process has ended."""


class _Process:
    """It ends with its input, and so does not outlive a run that is killed."""

    def __init__(self, module: str) -> None:
        self._child: Any = subprocess.Popen(
            [sys.executable, "-Pc", f"import {module}, {__name__} as here; here.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_KEEP_MEMORY | os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self._sent: dict[int, Any] = {}  # kept, so that no other subject can get the same id
        self.ended = False

    def run(self, function: Callable[..., Result], subject: Any, call: tuple[Any, ...]) -> Result:
        if (key := id(subject)) not in self._sent:
            if len(self._sent) == _MOST_SUBJECTS:
                self._sent.clear()
            self.ask(_keep, key, subject, set(self._sent))
            self._sent[key] = subject
        return self.ask(_apply, function, key, call)

    def ask(self, *request: Any) -> Any:
        """What a function, followed by its arguments, returns in the process."""
        try:
            pickle.dump(cloudpickle.dumps(request), self._child.stdin)
            self._child.stdin.flush()
            answers = pickle.load(self._child.stdout)
        except Exception as error:
            self.end()  # since a later answer could be taken for that of another request
            raise _Failed from error
        if not answers:
            raise _Failed
        return answers[0]

    def end(self) -> None:
        self.ended = True
        with suppress(OSError), self._child:
            self._child.kill()


@lean()
def serve() -> None:
    """Answer each request with a list of its one result, or with an empty one after an error."""
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing is printed among the answers
    while request := pickle.load(sys.stdin.buffer):
        answers = []
        with suppress(Exception):
            function, *arguments = pickle.loads(request)
            answers.append(function(*arguments))
        pickle.dump(answers, output, pickle.HIGHEST_PROTOCOL)
        output.flush()


def _keep(key: int, subject: Any, others: set[int]) -> None:
    for stale in _subjects.keys() - others:
        del _subjects[stale]
    _subjects[key] = subject


def _apply(function: Callable[..., Result], key: int, call: tuple[Any, ...]) -> Result:
    return function(_subjects[key], *call)
