"""A page's fenced examples run in order. One with a title is saved under that name instead."""

import re
import shlex
import shutil
import sys
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)


def run_page(name, command):
    blocks = FENCE.findall((ROOT / "docs" / name).read_text(encoding="utf-8"))
    assert blocks
    namespace = {}
    for language, title, text in blocks:
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, namespace)
        elif language == "sh":
            for line in text.splitlines():
                code, _, errors = command(*shlex.split(line)[1:])
                assert code == 0, f"{line}\n{errors}"


# Pages that are run together, since each uses what those before it have made.
OFFLINE = [("commands.md", "report.md"), ("plug-ins.md",), ("python.md",), ("verification.md",)]
OFFLINE += [("events.md",), ("posterior.md",), ("guidance.md",)]
ON_THE_INDEX = ["study-file.md", "tutorial.md"]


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


@pytest.mark.study
def test_the_results_page_and_the_readme_show_what_their_example_prints(command, data, capsys):
    shutil.copy(data / "mjo" / "rmm.74toRealtime.2024.txt", "rmm.74toRealtime.txt")
    shutil.unpack_archive(data / "hindcasts" / "ecmwf.tar.xz", filter="data")
    assert command("tune", "mjo-realtime", "--no-report")[0] == 0
    run_page("results.md", command)
    printed = re.findall(r"^(2|best|regression|ecmwf) \w+ ([\d.]+)", capsys.readouterr().out, re.M)
    for page in "docs/results.md", "README.md":
        shown = re.findall(r"^\| .* \| ([\d.]+)[^|]* \|$", (ROOT / page).read_text("utf-8"), re.M)
        assert sorted(map(float, shown[:5])) == pytest.approx(
            sorted(float(days) for _, days in printed), abs=0.25
        )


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
