"""A page's fenced examples run in order. One with a title is saved under that name instead.

A `text` block straight after a command shows some of the lines that it prints. Each picture on a
page is a file that its examples draw. With CALIBRATE_REDRAW=1, those replace the ones in the docs.
"""

import os
import re
import shlex
import shutil
import sys
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
PICTURE = re.compile(r"\]\(images/([^)]+)\)")
NUMBER = re.compile(r"(?<!\S)[-+]?\d[\d,]*(?:\.\d+)?(?=%?(?!\S))")
BY_THE_BENCHMARKS = {"error-against-time.png"}


def run_page(name, command):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert FENCE.search(page)
    namespace, printed, command_ends = {}, "", None
    for block in FENCE.finditer(page):
        language, title, text = block.groups()
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, namespace)
        elif language == "sh":
            printed, command_ends = "", block.end()
            for line in text.splitlines():
                program, *words = shlex.split(line, comments=True)
                if Path(program).name != "calibrate":  # CI runs the lines that install
                    continue
                code, output, errors = command(*words)
                assert code == 0, f"{line}\n{errors}"
                printed += output
        elif language == "text" and command_ends == block.start() - len("\n\n"):
            for line in filter(None, text.splitlines()):
                assert any(alike(line, each) for each in printed.splitlines()), f"{line}\n{printed}"
    for picture in set(PICTURE.findall(page)) - BY_THE_BENCHMARKS:
        with Image.open(picture) as image:
            if os.environ.get("CALIBRATE_REDRAW"):
                image.quantize(128).save(ROOT / "docs" / "images" / picture, optimize=True)


def alike(shown, printed):
    """The same words, and numbers as near as another processor's rounding may leave them."""
    words = [NUMBER.sub("#", line).split() for line in (shown, printed)]
    return words[0] == words[1] and all(
        float(b.replace(",", ""))
        == pytest.approx(
            float(a.replace(",", "")),
            rel=0.5 if "," in a else 0.05,  # thousands are a sampler's effective sizes
            abs=2.1 * 10 ** -len(a.partition(".")[2]),
        )
        for a, b in zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True)
    )


# Pages that are run together, since each uses what those before it have made.
OFFLINE = [("commands.md", "report.md", "events.md", "forecast-files.md")]
OFFLINE += [(f"{name}.md",) for name in ("own-model", "guidance", "plug-ins", "posterior")]
OFFLINE += [("data.md",), ("python.md",), ("verification.md",)]
OFFLINE += [("discrete-time.md",), ("priors.md",)]
ON_THE_INDEX = ["study-file.md", "tutorial.md"]


def test_shown_output_must_match_in_words_and_nearly_in_numbers():
    shown = "simple   -0.2 unclear  12.7  45%"
    assert alike(shown, "simple -0.3 unclear 12.8 44% ")
    assert not alike(shown, "simple -0.2 worse 12.7 45%")
    assert not alike(shown, "simple -0.2 unclear 14.0 45%")


def test_every_picture_is_small_and_on_a_page():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    sizes = {each.name: each.stat().st_size for each in ROOT.glob("docs/images/*")}
    assert set(sizes) == set(PICTURE.findall(pages))
    assert max(sizes.values()) < 100_000


def test_every_page_with_an_example_is_run():
    pages = ROOT.glob("docs/*.md")
    examples = {page.name for page in pages if re.search("```(python|sh)", page.read_text("utf-8"))}
    assert examples == {*chain(*OFFLINE), *ON_THE_INDEX, "performance.md", "results.md"}


@pytest.mark.slow
@pytest.mark.parametrize("names", OFFLINE, ids=" ".join)
def test_examples_run(names, command):
    for name in names:
        run_page(name, command)


@pytest.mark.slow
@pytest.mark.parametrize("name", ON_THE_INDEX)
def test_examples_run_on_the_published_index(name, command, rmm_2022):
    shutil.copy(rmm_2022, "rmm.74toRealtime.txt")
    run_page(name, command)


@pytest.mark.slow
def test_the_readme_runs_on_the_published_index(command, rmm_2022):
    shutil.copy(rmm_2022, "rmm.74toRealtime.txt")
    shutil.copytree(ROOT / "studies", "studies")
    run_page("../README.md", command)
    assert Path("best.json").exists()


@pytest.mark.slow
def test_the_cluster_example_runs_with_a_local_stand_in_for_slurm(command, monkeypatch):
    distributed = pytest.importorskip("distributed")

    class SLURMCluster(distributed.LocalCluster):
        def __init__(self, **resources):
            address = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
            super().__init__(n_workers=1, processes=False, **address)

        def scale(self, n=1, *, jobs=None):
            return super().scale(n)

    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=SLURMCluster))
    command("init", ".")
    Path("study.toml").write_text(Path("study.toml").read_text() + "[search]\ntrials = 12\n")
    run_page("performance.md", command)
    assert Path("runs/study/best.json").exists()


def test_the_verification_example_of_the_first_release_still_runs():
    from calibrate.record import Record, Scaling
    from calibrate.verification import baselines, compare_forecasts, explain, match, skill_table

    noise = np.random.default_rng(0).normal(size=3000)
    record = Record(np.convolve(noise, 0.9 ** np.arange(60))[:3000, None], ("x",), synthetic=True)
    training, starts, leads = range(2000), np.arange(2000, 2980), np.arange(1, 21)
    scaling = Scaling.fit(record, training)
    cases = [match([each], record, scaling) for each in baselines(record, training, starts, leads)]

    assert len(skill_table(cases, detail=False))
    horizon = compare_forecasts(cases).forecasts[2].horizon
    assert horizon.low < np.log(0.5) / np.log(0.9) < horizon.high
    assert explain(record, training, start=2500, lead=5).precedents[0].relevance > 0


@pytest.mark.study
def test_the_results_page_and_the_readme_show_what_their_example_prints(command, data, capsys):
    shutil.copy(data / "mjo" / "rmm.74toRealtime.2024.txt", "rmm.74toRealtime.txt")
    shutil.unpack_archive(data / "hindcasts" / "ecmwf.tar.xz", filter="data")
    for study in "mjo-realtime", "mjo-guided":
        assert command("tune", study, "--no-report")[0] == 0
    run_page("results.md", command)
    output = capsys.readouterr().out
    printed: dict[tuple[str, bool], list[float]] = {}
    for name, lookahead, days in re.findall(r"^(\S+) (True|False) ([\d.]+)", output, re.M):
        printed.setdefault((name, lookahead == "True"), []).append(float(days))
    two, regression = printed["2", True] + printed["2", False], printed["regression", False]
    real_time = [printed["best", False][0], *printed["mjo-realtime/best", False]]
    ecmwf, guided = printed["ecmwf", False], printed["mjo-guided/best", False]
    expected = {
        "README.md": [*two, *real_time, *regression, *ecmwf, printed["blend", False][0], *guided],
        "docs/results.md": [*two, *regression[:2], *real_time, ecmwf[0]],
    }
    for page, horizons in expected.items():
        shown = re.findall(r"\| (\d+\.\d) ", (ROOT / page).read_text("utf-8"))[: len(horizons)]
        assert list(map(float, shown)) == pytest.approx(horizons, abs=0.25)
    assert printed["corrected", False] == pytest.approx([30.5], abs=0.1)


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
