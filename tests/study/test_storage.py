"""Stored trials, while other programs write to the same journal or database."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import create_trial
from pydantic import SecretStr

from calibrate import InputError
from calibrate.study.storage import TrialStore

SPACE = {"x": FloatDistribution(0, 1000)}


def trials(first, stop):
    """Trial n has x = n and the loss n + 0.5."""
    numbers = range(first, stop)
    return [create_trial(params={"x": n}, distributions=SPACE, value=n + 0.5) for n in numbers]


def losses(store, name="search"):
    return [trial.value - 0.5 for trial in store.finished(name)]


def as_the_dashboard(journal):
    return JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal))))


@pytest.fixture
def journal(tmp_path):
    """Three lines: a study and its first two trials."""
    store = TrialStore(path := tmp_path / "trials.journal", None)
    store.finished("search")
    store.add("search", trials(0, 2))
    return path


@pytest.fixture(params=["journal", "sqlite"])
def shared(request, tmp_path):
    """A function that opens a store, and Optuna's own view of the same storage."""
    path = tmp_path / "trials"
    if request.param == "journal":
        return lambda: TrialStore(path, None), as_the_dashboard(path)
    url = f"sqlite:///{path}"
    return lambda: TrialStore(path, SecretStr(url)), RDBStorage(url)


def test_other_peoples_trials_and_studies_are_kept_and_not_used(shared):
    opened, other = shared
    (store := opened()).finished("search")
    store.add("search", trials(0, 2))

    optuna.create_study(storage=other, study_name="theirs")
    study = optuna.load_study(storage=other, study_name="search")
    study.enqueue_trial({"x": 77})
    study.tell(study.ask(SPACE), -100)
    study.ask(SPACE).set_user_attr("format", 3)
    study.enqueue_trial({"x": 78}, user_attrs=study.trials[0].user_attrs)
    study.add_trial(create_trial(value=-100))

    assert losses(store) == [0, 1]
    assert losses(store, "refinement") == []
    store.add("search", trials(2, 4))
    store.add("refinement", trials(0, 1))
    assert (losses(opened()), losses(opened(), "refinement")) == ([0, 1, 2, 3], [0])
    counts = {each.study_name: each.n_trials for each in optuna.get_all_study_summaries(other)}
    assert counts == {"search": 8, "theirs": 0, "refinement": 1}


def test_a_study_that_is_deleted_during_a_run_is_begun_again_and_spoils_no_other(shared):
    opened, other = shared
    (store := opened()).finished("search")
    store.add("search", trials(0, 2))
    optuna.delete_study(storage=other, study_name="search")
    store.finished("next")  # SQLite gives it the number of the deleted one
    store.add("next", trials(0, 2))
    store.add("search", trials(2, 4))
    assert (losses(opened()), losses(opened(), "next")) == ([2, 3], [0, 1])


def test_notes_written_all_through_a_search_lose_nothing(journal):
    store, other, begun = TrialStore(journal, None), as_the_dashboard(journal), threading.Barrier(2)
    store.finished("search")

    def write_notes():
        for number in range(60):
            begun.wait(60)
            other.set_study_system_attr(0, f"note {number}", "text")

    with ThreadPoolExecutor() as threads:
        notes = threads.submit(write_notes)
        for first in range(2, 182, 3):
            begun.wait(60)
            store.add("search", trials(first, first + 3))
        notes.result()
    assert losses(TrialStore(journal, None)) == list(range(182))
    assert len(as_the_dashboard(journal).get_study_system_attrs(0)) == 60


@pytest.mark.parametrize("later", [0, 1])
@pytest.mark.parametrize(
    "line", ["{}", "[]", "7", "null", '"text"', '{"op_code": 99}', '{"op_code": 4, "study_id": 0}']
)
def test_json_that_is_no_entry_is_named_by_its_line(journal, line, later):
    lines = journal.read_text().splitlines()
    lines.insert(3 - later, line)
    journal.write_text(text := "\n".join(lines) + "\n")
    with pytest.raises(InputError, match=rf"trials\.journal, line {4 - later}, is damaged"):
        TrialStore(journal, None)
    assert journal.read_text() == text
    journal.write_text("\n".join(lines[: 3 - later]) + "\n")  # as the message advises
    assert losses(TrialStore(journal, None)) == [0, 1][: 2 - later]


@pytest.mark.parametrize("lines", [b"{}\n", b"\xff{\n{}\n"])
def test_damage_during_a_run_is_named_by_its_line(journal, lines):
    (store := TrialStore(journal, None)).finished("search")
    store.add("search", trials(2, 4))
    journal.write_bytes(journal.read_bytes() + lines)
    with pytest.raises(InputError, match="line 6, is damaged"):
        store.add("search", trials(4, 6))


def test_a_trial_without_a_loss_is_tried_again(journal):
    journal.write_text(journal.read_text().replace('"value": 1.5', '"value": null'))
    assert losses(TrialStore(journal, None)) == [0]


@pytest.mark.parametrize("kind", ["file", "broken link"])
def test_a_lock_and_a_torn_line_left_by_a_kill_are_cleared(journal, kind):
    lock = journal.with_name("trials.journal.lock")
    if kind == "file":
        lock.touch()
    elif os.name == "posix":
        lock.symlink_to("runs/demo/trials.journal")  # as the dashboard makes it
    journal.write_bytes(journal.read_bytes()[:-9])
    store = TrialStore(journal, None)
    assert losses(store) == [0]
    store.add("search", trials(1, 3))
    assert [each.value for each in as_the_dashboard(journal).get_all_trials(0)] == [0.5, 1.5, 2.5]
    assert list(journal.parent.iterdir()) == [journal]


def test_after_a_full_disk_no_other_stream_writes_past_the_tear(journal, monkeypatch):
    def fsync(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - 30)
        raise OSError(errno.ENOSPC, "No space left on device")

    (store := TrialStore(journal, None)).finished("search")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        store.add("search", trials(2, 4))
    with pytest.raises(OSError, match="No space"):
        store.add("other", trials(0, 2))
    assert losses(TrialStore(journal, None)) == [0, 1, 2]


@pytest.mark.parametrize("jobs", [0, -2, 10**6, 1.5, "2"])
def test_wrong_jobs_are_refused_before_a_folder_is_made(tune, small_study, tmp_path, jobs):
    with pytest.raises(InputError, match="jobs must be"):
        tune(small_study(), jobs=jobs)
    assert not list(tmp_path.iterdir())
