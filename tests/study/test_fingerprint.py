import subprocess
import sys

import pytest

from calibrate import InputError
from calibrate.study import load_model, load_score
from calibrate.study.fingerprint import model_digest
from calibrate.study.hashing import inputs_digest


def test_a_models_digest_is_the_one_that_the_first_release_stored():
    assert model_digest(load_model("nonlinear4d").equations) == (
        "535b4b750c7bce5991c419e8a5516778acca2fe1adbd499c93287aacb64b6fcb"
    )


# In each, the score reads VALUE only where no ordinary forecast would take it.
NOTEBOOKS = {
    "constant": "LIMIT = VALUE\ndef score(f): return f > LIMIT",
    "array": "import numpy as np\nW = np.full(5000, 1.0)\nW[2500] = VALUE\nscore = lambda f: W @ f",
    "frame": "import pandas as pd\nT = pd.DataFrame({'w': [1, VALUE]})\nscore = lambda f: T.w",
    "set": "S = {'a', 'b', 'VALUE'}\nscore = lambda f: [x for x in f if x in S]",
    "helper": "def inner(f): return f * VALUE or score(f)\ndef score(f): return inner(f)",
    "default": "def score(f, limit=VALUE): return f > limit",
    "closure": "score = (lambda limit: lambda f: f > limit)(VALUE)",
    "partial": "import functools\nscore = functools.partial(lambda a, f: a * f, VALUE)",
    "cached": "import functools\nw = functools.cache(lambda: VALUE)\nscore = lambda f: w() * f",
    "object": (
        "import threading\n"
        "class S:\n"
        "    def __init__(self): self.limit, self.lock, self.me = VALUE, threading.Lock(), self\n"
        "    def __call__(self, f): return f > self.limit\n"
        "score = S()"
    ),
    "method": (
        "class S:\n"
        "    @staticmethod\n"
        "    def limit(): return VALUE\n"
        "    def of(self, f): return f > self.limit()\n"
        "score = S().of"
    ),
}


@pytest.mark.parametrize("kind", NOTEBOOKS)
def test_whatever_a_score_can_read_is_part_of_it(kind):
    def digest(value):
        namespace = {"__name__": "__main__", "unused": object()}
        exec(NOTEBOOKS[kind].replace("VALUE", value), namespace)
        return inputs_digest(namespace["score"])

    assert digest("70") == digest("70") != digest("70.001")


SCORE = """
from pathlib import Path
import numpy as np
from calibrate import Score

KINDS = {{"rare", "wild", "odd"}}
{at_import}

def score_of(forecast, observed):
    {when_called}
    error = abs(forecast.mean - observed)
    return np.mean(error + len(KINDS) * (error > limit))

score = Score(score_of)
"""
READING = "limit = np.loadtxt(Path(__file__).with_name('limit.txt'))"
SPELLED = "limit = np.loadtxt(Path(__file__).with_stem('limit').with_suffix('.txt'))"


@pytest.mark.parametrize("where", [(READING, "pass"), ("", READING), ("", SPELLED)])
def test_a_side_file_that_changed_is_refused(tune, small_study, tmp_path, where):
    (tmp_path / "mine.py").write_text(SCORE.format(at_import=where[0], when_called=where[1]))
    (tmp_path / "limit.txt").write_text("50")
    study = small_study({"score": tmp_path / "mine.py"})
    folder = tune(study).folder
    assert tune(study, out=folder, trials=36).calibration().score.trials == 36
    (tmp_path / "limit.txt").write_text("60")
    with pytest.raises(InputError, match="different score inputs"):
        tune(study, out=folder)


def test_the_digest_survives_another_process_and_another_folder(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "limit.txt").write_text("50")
        (tmp_path / name / "mine.py").write_text(SCORE.format(at_import="", when_called=READING))
    program = "from calibrate.study import load_score; print(load_score('mine.py').inputs_sha256)"
    elsewhere = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path / "b")
    assert elsewhere.decode().strip() == load_score("mine.py", tmp_path / "a").inputs_sha256
