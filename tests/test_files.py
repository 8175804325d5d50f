import csv
import errno
import io
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrate
from calibrate import InputError
from calibrate.files import check_output, csv_text, replacing, write_text
from calibrate.io.records.write import write_record
from calibrate.record import Clock, Record
from calibrate.study.folder import OUTPUTS, REPORT

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links or signals")


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    with replacing(path := tmp_path / "out.csv") as slow:
        slow.write_text("slow, ")
        write_text(path, "quick")
        assert path.read_text() == "quick"
        with slow.open("a") as file:
            file.write("and whole")
    assert path.read_text() == "slow, and whole"
    assert list(tmp_path.iterdir()) == [path]


@posix
@pytest.mark.parametrize(("mask", "mode"), [(0o002, 0o664), (0o077, 0o600)])
def test_permissions_follow_the_umask(tmp_path, mask, mode):
    before = os.umask(mask)
    try:
        write_text(tmp_path / "out.csv", "text")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "out.csv").stat().st_mode) == mode


@posix
def test_the_longest_name_can_be_written(tmp_path):
    write_text(path := tmp_path / ("n" * 251 + ".csv"), "text")
    assert path.read_text() == "text"


def test_a_draft_goes_only_when_old_and_a_users_file_never(tmp_path):
    with replacing(tmp_path / "out.csv") as draft:
        draft.touch()
    names = [draft.name, draft.name.replace("out", "other"), ".my.draft-2.csv"]
    old, recent, own = paths = [tmp_path / name for name in names]
    for path in paths:
        path.touch()
    for path in old, own:
        os.utime(path, (1e9, 1e9))
    write_text(tmp_path / "out.csv", "text")
    assert set(tmp_path.iterdir()) == {recent, own, tmp_path / "out.csv"}


def test_a_file_that_windows_holds_open_is_waited_for_and_then_named(tmp_path, monkeypatch):
    refusals, replace = [1, 2], Path.replace

    def held(draft, path):
        if refusals and refusals.pop():
            raise PermissionError(errno.EACCES, "Access is denied", str(draft))
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("time.sleep", lambda _: None)
    write_text(path := tmp_path / "out.csv", "first")
    refusals += [1] * 99
    with pytest.raises(PermissionError) as refusal:
        write_text(path, "second")
    assert refusal.value.filename == str(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize(
    "error",
    [OSError(errno.ENOSPC, "No space"), OSError("No space"), RuntimeError("NetCDF: No space")],
)
def test_a_failure_to_write_names_the_file(tmp_path, error):
    with pytest.raises(OSError, match="No space") as failure, replacing(path := tmp_path / "out"):
        raise error
    assert failure.value.filename == str(path)


def test_a_failure_of_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), replacing(tmp_path / "out"):
        (tmp_path / "absent").read_text()


def command(*words, **options):
    arguments = [sys.executable, "-m", "calibrate", *map(str, words)]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    run = subprocess.run(arguments, stderr=subprocess.PIPE, text=True, env=buffered, **options)
    return run.returncode, run.stderr


@posix
@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
@pytest.mark.parametrize("room", [0, 3000])
def test_a_file_that_runs_out_of_room_is_named(tmp_path, name, room):
    import resource

    record = Record(np.linspace(0, 1, 2000)[:, None], ("a",), 0, Clock())
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(OSError, match=r"too large|may be full") as failure:
            write_record(record, tmp_path / name, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert failure.value.filename == str(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
@pytest.mark.parametrize("word", ["--version", "--help"])
def test_printing_to_a_full_disk_gets_one_message(word):
    with Path("/dev/full").open("w") as full:
        assert command(word, stdout=full) == (
            2,
            "Error: The command's output: No space left on device. Free some space and run the "
            "command again.\n",
        )


@given(st.floats(allow_nan=False), st.floats(allow_nan=False, width=32))
def test_numbers_read_back_exactly(double, single):
    table = pd.DataFrame({"double": [double], "single": np.float32([single])})
    first, second = csv_text(table, header=False).split(",")
    assert (float(first), np.float32(second)) == (double, np.float32(single))


@given(st.lists(st.text(st.sampled_from('a ,"\n\r.0')), min_size=1, max_size=4), st.booleans())
def test_text_reads_back_beside_any_other_kind_of_column(texts, alone):
    others = {"n": 3, "mark": True, "day": pd.Timestamp(2001, 2, 3), "far": -np.inf, "gap": None}
    table = pd.DataFrame({'a "b", c': texts} | ({} if alone else others))
    header, *rows = csv.reader(io.StringIO(csv_text(table), newline=""))
    rest = [] if alone else ["3", "true", "2001-02-03", "-inf", ""]
    assert header == list(table)
    assert rows == [[f"'{e}" if e.startswith("\r") else e, *rest] for e in texts]


def test_numbers_have_no_more_digits_than_they_need():
    table = pd.DataFrame({"level": [1e9 + 0.01, -2], "member": np.float32([0.1, np.nan])})
    assert csv_text(table) == "level,member\n1000000000.01,0.1\n-2,\n"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).parent / "formats" / "1" / "run", tmp_path / "run")


def test_no_file_of_a_run_can_be_an_output(run, monkeypatch):
    monkeypatch.chdir(run / "stages")
    paths = [path for path in run.rglob("*") if path.is_file()]
    paths += [run / name for name in OUTPUTS if name != REPORT]
    paths += [Path("new.json"), Path("../SKILL.CSV"), run / "absent" / ".." / "best.json"]
    for path in paths:
        with pytest.raises(InputError, match="belongs to the run in"):
            check_output(path, [], [path.suffix.lower()])


def test_export_spares_the_checkpoints_of_its_run_and_the_files_of_another(run, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    for path in next(run.glob("stages/*")), other / "best.json":
        before = path.read_bytes()
        with pytest.raises(InputError, match="belongs to the run in"):
            calibrate.export(run, None, path)
        assert path.read_bytes() == before


def test_other_names_in_a_run_and_the_same_names_elsewhere_are_free(run, tmp_path):
    check_output(run / REPORT, [], [".html"])
    for path in run / "mine.json", *(tmp_path / name for name in ["run.json", "best.json"] * 2):
        assert calibrate.export(run, None, path).strategy in path.read_text()


def test_an_existing_file_with_the_name_of_an_exports_record_is_refused(tmp_path):
    check_output(path := tmp_path / "index.csv", [], [".csv"], record="index.csv")
    path.touch()
    check_output(path, [], [".csv"], record="other.csv")
    with pytest.raises(InputError, match="record that this export was tuned on"):
        check_output(path, [], [".csv"], record="Index.csv")
