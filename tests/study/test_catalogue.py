import os
import py_compile
import sys

import numpy as np
import pytest

import calibrate
from calibrate import InputError
from calibrate.study import load_model, load_score

MODEL = """
from calibrate import Model
import physics

model = Model(
    observed=("x",),
    parameters={},
    drift=lambda x, p, season: physics.damping(x),
    diffusion=lambda x, p, season: 0,
)
"""


def rate_of(folder):
    return load_model("mine.py", folder).declared.step([[1.0]], {}, 1, [[0.0]]).item() - 1


def test_an_edited_helper_is_never_stale(tmp_path):
    (tmp_path / "mine.py").write_text(MODEL)
    helper = tmp_path / "physics.py"
    helper.write_text("def damping(x): return -2 * x")
    py_compile.compile(helper)
    assert rate_of(tmp_path) == -2
    stamp = helper.stat()
    helper.write_text("def damping(x): return -3 * x")  # the same size, and then the same time
    os.utime(helper, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert rate_of(tmp_path) == -3
    assert "physics" not in sys.modules


def test_a_notebooks_edited_global_is_seen():
    namespace = {"rate": 2}
    drift = eval("lambda x, p, season: -rate * x", namespace)
    model = calibrate.Model(observed=("x",), parameters={}, drift=drift, diffusion=lambda *_: 1)
    model.step([[1.0]], {}, 1, [[0.0]])
    namespace["rate"] = 3
    assert load_model(model).equations.drift(np.ones(1), [], [0, 0]) == -3
    assert model.step([[1.0]], {}, 1, [[0.0]]) == -2


def test_check_takes_a_notebooks_study(small_study, frame):
    assert {each.outcome for each in calibrate.check(small_study(), frame)} == {"ok"}


def test_a_scores_fingerprint_follows_code_and_helpers_but_not_comments(tmp_path):
    def fingerprint(comment, weight):
        (tmp_path / "weights.py").write_text(f"WEIGHT = {weight}")
        text = f"import weights, calibrate\nscore = calibrate.Score(lambda f, x: 1)  # {comment}"
        (tmp_path / "mine.py").write_text(text)
        return load_score("mine.py", tmp_path).source_sha256

    assert fingerprint("a", 1) == fingerprint("b", 1) != fingerprint("a", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = (", r"mine.py, line 1"),
        ("\nimport absent_module", r"mine.py, line 2: ModuleNotFoundError"),
        ("x = 1", r"must set model = Model"),
        ("from calibrate import *\n\nParameter(3, 1)", r"mine.py, line 3: The range"),
    ],
)
def test_a_broken_file_gets_its_line(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=message):
        load_model("mine.py", tmp_path)


@pytest.mark.parametrize(
    ("drift", "test", "outcome"),
    [
        (lambda x, p, season: -p.rate * np.sqrt(x), "finite values", "failed"),
        (lambda x, p, season: p.rate * x**3 + 100 * x, "stability", "failed"),
        (lambda x, p, season: -p.rate * x * (1 + 70 * (x > 1.1)), "step size", "warning"),
        (lambda x, p, season: -x, "shapes", "warning"),
    ],
)
def test_the_conformance_kit_finds_faults(drift, test, outcome):
    parameters = {"rate": calibrate.Parameter(0.5, 1)}
    model = calibrate.Model(
        observed=("x",), parameters=parameters, drift=drift, diffusion=lambda *_: 1
    )
    assert {each.test: each.outcome for each in calibrate.check(model, strict=False)}[
        test
    ] == outcome
    if outcome == "failed":
        with pytest.raises(InputError, match=test):
            calibrate.check(model)
