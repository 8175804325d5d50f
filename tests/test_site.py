"""The built site, opened as files in Chromium."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_site_shows_every_public_name_and_works_offline_on_a_phone(tmp_path):
    pytest.importorskip("mkdocstrings")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        tab, asked = browser.new_page(viewport={"width": 390, "height": 844}, offline=True), []
        tab.on("request", lambda request: asked.append(request.url))
        for page in sorted({*tmp_path.glob("*.html")} - {tmp_path / "404.html"}):
            tab.goto(page.as_uri())
            assert tab.evaluate("document.documentElement.scrollWidth") <= 390, page.name

        tab.goto((tmp_path / "reference.html").as_uri())
        entries = tab.eval_on_selector_all(
            ".doc-heading", "all => all.map(each => [each.id, each.parentElement.innerText])"
        )
        assert [name for name, _ in entries] == listed
        bare = {name for name, text in entries if "Examples:" not in text}
        assert bare == {"calibrate.Season", "calibrate.State", "calibrate.measures"}

        tab.set_viewport_size({"width": 1280, "height": 844})
        tab.click(".md-search__input")
        tab.keyboard.type("mahalanobis_squared")
        tab.wait_for_selector(".md-search-result__link[href*=mahalanobis_squared]", timeout=120_000)
    assert [url for url in asked if not url.startswith(("file:", "data:"))] == []
