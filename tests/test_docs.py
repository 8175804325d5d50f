"""A page's fenced examples run in order. One with a title is saved under that name instead."""

import re
import shlex
from pathlib import Path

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


@pytest.mark.parametrize("name", ["commands.md", "plug-ins.md", "python.md"])
def test_examples_run(name, command):
    run_page(name, command)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["study-file.md", "tutorial.md"])
def test_examples_run_on_the_published_index(name, command, rmm_2022):
    Path("rmm.74toRealtime.txt").write_bytes(rmm_2022.read_bytes())
    run_page(name, command)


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
