import io
import threading

import pytest

from calibrate import cli
from calibrate.cli import progress
from calibrate.waiting import shown_by, waiting


class Stream(io.StringIO):
    """Stands in for stderr, and tells when a word has been written."""

    def __init__(self, word, terminal):
        super().__init__()
        self.word, self.seen, self.isatty = word, threading.Event(), lambda: terminal

    def write(self, text):
        if self.word in text:
            self.seen.set()
        return super().write(text)


@pytest.mark.parametrize("terminal", [False, True], ids=["log", "terminal"])
def test_a_long_wait_is_shown_and_a_short_one_is_not(monkeypatch, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", stream := Stream("outer", terminal))
    with shown_by(progress.Display().activity):
        for seconds, name in (1000, "short"), (0.01, "outer"):
            monkeypatch.setattr(progress, "_FIRST_SECONDS", seconds)
            monkeypatch.setattr(progress, "_NOTICEABLE_SECONDS", seconds)
            with waiting(name), waiting("inner"):
                assert name == "short" or stream.seen.wait(30)
    assert "short" not in stream.getvalue() and "inner" not in stream.getvalue()
    assert stream.getvalue().count("\x1b[?25l") == stream.getvalue().count("\x1b[?25h")  # cursor


def test_each_stage_of_tuning_and_of_resuming_is_named(command, monkeypatch):
    named, usual = [], cli._activity
    monkeypatch.setattr(cli, "_activity", lambda text: (named.append(text), usual(text))[1])
    for _ in range(2):
        named.clear()
        code, _, errors = command("tune", "nile")
        assert code == 0 and "level: 0 trials, starting" in errors and "finding intervals" in errors
        assert named == [
            "reading the data and preparing the models",
            "scoring and saving",
            "writing the report",
        ]
