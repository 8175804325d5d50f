import errno
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import InputError, Results, Score
from calibrate.fitting.forecast_score import ForecastScore
from calibrate.study.folder import RunFolder
from calibrate.study.results_file import save_results


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch of trials that is evaluated."""
    sizes, losses = [], ForecastScore.losses

    def counted(self, points, *more):
        if len(points) > 1:  # which is no confirmation
            sizes.append(len(points))
        return losses(self, points, *more)

    monkeypatch.setattr(ForecastScore, "losses", counted)
    return sizes


def contents(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"strategy": {"model": "linear4d"}}, "model"),
        ({"strategy": {"score": "crps"}}, "score"),
        ({"strategy": {"leads": [2]}}, "leads"),
        ({"strategy": {"parameters": {"a": {"high": 7}}}}, "parameter ranges"),
        ({"strategy": {"start": {"method": "ssa"}}}, "start"),
        ({"data": {"months": [1]}}, "training period"),
        ({"data": {"rename": {"RMM1": "-RMM1"}}}, "data"),
        ({"seed": 5}, "seed"),
        (
            {"strategies": {"two": {"model": "linear2d", "score": "rmse", "leads": [1]}}},
            "no longer",
        ),
    ],
)
def test_another_study_is_refused_and_nothing_changes(tune, small_study, change, part):
    folder = tune(small_study()).folder
    before = contents(folder)
    with pytest.raises(InputError, match=f"strategy one .*{part}"):
        tune(small_study(**change), out=folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"data": {"training": ["2001-06-01", "2003-12-31"]}}, "training period"),
        ({"data": {"training": ["2001-01-01", "2004-06-30"]}}, "training period"),
        ({"data": {"delay": 2}}, "delay"),
        ({"data": {"targets": ["RMM1"]}}, "targets"),
        ({"strategy": {"leads": [2, 3, 9]}}, "leads"),
        ({"strategy": {"score": "crps", "leads": [2]}}, "score and leads"),
    ],
)
def test_a_refusal_names_only_what_changed(tune, small_study, change, part):
    def study(strategy=(), data=()):  # whose guesses follow the data
        return small_study({"model": "lim"} | dict(strategy), data)

    folder = tune(study()).folder
    with pytest.raises(InputError, match=rf"was tuned with different {part}\. Nothing"):
        tune(study(**change), out=folder)


def test_a_notebook_score_that_changed_through_a_global_is_refused(tune, small_study):
    power = [2]
    study = small_study({"score": Score(lambda f, x: np.mean(abs(f.mean - x) ** power[0]))})
    folder = tune(study).folder
    power[0] = 1
    with pytest.raises(InputError, match="different score"):
        tune(study, out=folder)


def test_new_days_and_a_new_strategy_keep_the_finished_trials(tune, small_study, frame, batches):
    first = tune(small_study(), frame.loc[:"2006"])
    study = small_study(data={"validation": ["2005-01-01", "2007-12-31"]})
    study["strategies"]["two"] = study["strategies"]["one"] | {"leads": [3]}
    batches.clear()
    second = tune(study, out=first.folder)
    assert sum(batches) == 24
    assert second.calibration("one").parameters == first.calibration().parameters
    assert second.comparison.last_start == "2007-12-30"


@pytest.mark.parametrize("tail", [b"", b"\0\0\0\n"])
def test_a_torn_journal_loses_only_the_torn_trial(tune, small_study, batches, tail):
    whole = tune(small_study(), trials=48)
    folder = tune(small_study()).folder
    journal = folder / "trials.journal"
    journal.write_bytes(journal.read_bytes()[:-40] + tail)
    batches.clear()
    assert tune(small_study(), out=folder, trials=48).strategies == whole.strategies
    assert batches == [13]  # the torn trial, and the rest of the 36 that are spread
    assert sum("params" in json.loads(line) for line in journal.read_text().splitlines()) == 48


@pytest.mark.slow
@pytest.mark.parametrize("writes", range(7))
def test_a_full_disk_loses_nothing_finished(tune, small_study, monkeypatch, writes):
    whole, folder = tune(small_study(), trials=48), tune(small_study()).folder
    allowed = iter(range(writes))

    def fsync(descriptor):
        if next(allowed, None) is None:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 30)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        tune(small_study(), out=folder, trials=48)
    assert calibrate.export(folder) == Results.open(folder).calibration()
    assert tune(small_study(), out=folder, trials=48).strategies == whole.strategies


def test_the_files_agree_at_every_moment_of_saving(tune, small_study, tmp_path, monkeypatch):
    old, new = tune(small_study()), tune(small_study(), seed=5)
    assert old.calibration().parameters != new.calibration().parameters
    (old.folder / "report.html").write_text("of the old results")
    states = []

    def after_a_snapshot(change):
        def changed(*arguments, **options):
            states.append(shutil.copytree(old.folder, tmp_path / f"killed-{len(states)}"))
            return change(*arguments, **options)

        return changed

    tables = {
        each.calibration().seed: (each.folder / "skill.csv").read_bytes() for each in (old, new)
    }
    with monkeypatch.context() as patch:
        for name in "replace", "unlink":
            patch.setattr(Path, name, after_a_snapshot(getattr(Path, name)))
        save_results(new, old.folder)
    seeds = set()
    for folder in states:
        compared = Results.open(folder).calibration()
        assert calibrate.export(folder) == compared
        if (folder / "skill.csv").exists():
            assert (folder / "skill.csv").read_bytes() == tables[compared.seed]
        if (folder / "report.html").exists():
            assert compared == old.calibration()
        seeds.add(compared.seed)
    assert len(seeds) == 2


def test_a_folder_in_use_is_refused(tune, small_study, tmp_path):
    with RunFolder(tmp_path / "busy").claimed(), pytest.raises(InputError, match="Another tune"):
        tune(small_study(), out=tmp_path / "busy")


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS])
def test_a_disk_without_locks_still_admits_one_tune(tune, small_study, tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    with RunFolder(tmp_path).claimed(), pytest.raises(InputError, match=r"Another tune.*delete"):
        tune(small_study(), out=tmp_path)
    assert tune(small_study(), out=tmp_path).strategies


def test_a_strangers_files_are_not_overwritten(tune, small_study, tmp_path):
    (tmp_path / "skill.csv").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        tune(small_study(), out=tmp_path)
    assert (tmp_path / "skill.csv").read_text() == "mine"


def test_names_are_neither_paths_nor_formulas(tune, small_study, tmp_path):
    study = small_study()
    study["strategies"] = dict.fromkeys(["../../out", "=1+1"], study["strategies"]["one"])
    folder = tune(study, out=tmp_path / "a" / "b" / "run").folder
    assert all(folder in path.parents for path in contents(tmp_path))
    assert set(pd.read_csv(folder / "skill.csv")["forecast"]) >= {"../../out", "'=1+1"}


def test_opening_a_run_executes_nothing(tune, small_study, tmp_path, monkeypatch):
    calibrate.init(tmp_path)
    results = tune(small_study({"model": tmp_path / "model.py"}))
    (tmp_path / "model.py").write_text("raise SystemExit('it ran')")
    monkeypatch.setattr(pickle, "loads", None)
    monkeypatch.setattr(pickle, "load", None)
    opened = calibrate.compare(results.folder)
    assert opened.to_dict() == results.to_dict()
    assert calibrate.export(results.folder) == results.calibration()
    pd.testing.assert_frame_equal(opened.skill, results.skill)


def test_damage_and_later_formats_get_a_message(tune, small_study):
    folder = tune(small_study()).folder
    (folder / "results.nc").write_bytes((folder / "results.nc").read_bytes()[:999])
    with pytest.raises(InputError, match="damaged"):
        calibrate.compare(folder)
    (folder / "best.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        calibrate.export(folder)


def test_an_abandoned_budget_does_not_bind_the_folder(tune, small_study, tmp_path):
    def interrupt(progress):
        if progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(small_study(), out=tmp_path / "run", trials=9000, on_progress=interrupt)
    assert tune(small_study(), out=tmp_path / "run").calibration().score.trials == 24


def test_a_score_that_failed_can_be_mended_in_place(tune, small_study, tmp_path):
    def gain(forecast, observed):
        return -np.mean(forecast.mean * observed)

    with pytest.raises(InputError, match="needs a positive one"):
        tune(small_study({"score": Score(gain, log=True)}), out=tmp_path / "run")
    assert (
        tune(small_study({"score": Score(gain)}), out=tmp_path / "run").calibration().score.search
        < 0
    )


def test_a_scores_threshold_in_the_datas_own_units_is_part_of_it(tune, small_study, frame):
    limit = [10]
    score = Score(lambda f, x: np.mean((f.mean - x) ** 2 * (x > limit[0])))
    study = small_study({"score": score}, {"standardize": False})
    folder = tune(study, frame + 11).folder
    limit[0] = 12.5
    with pytest.raises(InputError, match="different score"):
        tune(study, frame + 11, out=folder)


def test_the_study_is_kept_without_its_password_and_runs_again(tune, small_study, tmp_path):
    study = small_study({"parameters": {"a": 4}}, {"months": [1, 2]})
    study["search"]["storage"] = f"sqlite:///{tmp_path}/secret.sqlite"
    first = tune(study, seed=3)
    kept = first.folder / "study-as-run.toml"
    assert "secret" not in kept.read_text()
    assert tune(kept).strategies == first.strategies
