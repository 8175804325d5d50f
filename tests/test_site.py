"""The built site, served from this machine to Chromium."""

import re
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def build(tmp_path):
    """Builds a copy of the project, since Zensical writes only beside its configuration."""
    pytest.importorskip("zensical")
    for folder in "calibrate", "docs":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pyc*"))
    for file in *ROOT.glob("[A-Z]*.*"), ROOT / "LICENSE", ROOT / "zensical.toml":
        shutil.copy(file, tmp_path)

    def run():
        for words in ["docs/site/gather.py"], ["-P", "-m", "zensical", "build"]:
            command = [sys.executable, *words]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
            if done.returncode:
                break
        return done.returncode, re.sub(r"\x1b\[[\d;]*m", "", done.stderr.decode())  # less colours

    return run


@pytest.fixture
def address(tmp_path):
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_menu_has_every_page():
    listed = re.findall(r'= "(docs/.*\.md)"', (ROOT / "zensical.toml").read_text("utf-8"))
    assert sorted(listed) == sorted(f"docs/{each.name}" for each in ROOT.glob("docs/*.md"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("docs/data.md", "[dead](gone.md)"),
        ("docs/data.md", "[not in the site](../models/gone.py)"),
        ("docs/data.md", "[dead](method.md#gone)"),
        ("docs/data.md", "[dead](reference.md#calibrate.gone)"),
        ("docs/data.md", "![dead](images/gone.png)"),
        ("docs/reference.md", "::: calibrate.gone"),
        ("README.md", "[dead](docs/data.md#gone)"),
    ],
)
def test_a_dead_link_or_anchor_fails_the_build(build, tmp_path, page, text):
    with (tmp_path / page).open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")
    code, errors = build()
    assert code and "gone" in errors


@pytest.mark.slow
def test_a_faulty_docstring_fails_the_build(build, tmp_path):
    source = tmp_path / "calibrate/api/verifying.py"
    source.write_text(source.read_text("utf-8").replace("strong : float", "gone : float"), "utf-8")
    code, errors = build()
    assert code and "'gone' does not appear" in errors


@pytest.mark.slow
def test_the_site_shows_every_public_name_fits_a_phone_and_asks_no_other_host(
    build, tmp_path, address
):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    code, errors = build()
    assert not code, errors
    site = tmp_path / "site"
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        tab, asked = browser.new_page(viewport={"width": 390, "height": 844}), []
        tab.on("request", lambda request: asked.append(request.url))
        for page in sorted({*site.rglob("*.html")} - {site / "404.html"}):
            tab.goto(address + page.relative_to(site).as_posix())
            assert tab.evaluate("document.documentElement.scrollWidth") <= 390, page.name

        tab.goto(address + "docs/reference.html")
        entries = tab.eval_on_selector_all(
            ".doc-heading", "all => all.map(each => [each.id, each.parentElement.innerText])"
        )
        assert [name for name, _ in entries] == listed
        bare = {name for name, text in entries if "Examples:" not in text}
        assert bare == {"calibrate.State", "calibrate.measures"}

        tab.set_viewport_size({"width": 1280, "height": 844})
        tab.get_by_role("button", name="Search").first.click()
        tab.get_by_role("combobox").fill("mahalanobis_squared")
        tab.wait_for_selector("[role=option][href*=mahalanobis_squared]", timeout=120_000)
    assert [url for url in asked if not url.startswith((address, "data:"))] == []
