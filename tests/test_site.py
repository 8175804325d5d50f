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
def address(tmp_path):
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.slow
def test_the_site_shows_every_public_name_fits_a_phone_and_asks_no_other_host(tmp_path, address):
    pytest.importorskip("mkdocstrings")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        tab, asked = browser.new_page(viewport={"width": 390, "height": 844}), []
        tab.on("request", lambda request: asked.append(request.url))
        for page in sorted({*tmp_path.glob("*.html")} - {tmp_path / "404.html"}):
            tab.goto(address + page.name)
            assert tab.evaluate("document.documentElement.scrollWidth") <= 390, page.name

        tab.goto(address + "reference.html")
        entries = tab.eval_on_selector_all(
            ".doc-heading", "all => all.map(each => [each.id, each.parentElement.innerText])"
        )
        assert [name for name, _ in entries] == listed
        bare = {name for name, text in entries if "Examples:" not in text}
        assert bare == {"calibrate.State", "calibrate.measures"}

        tab.set_viewport_size({"width": 1280, "height": 844})
        tab.click(".md-search__input")
        tab.keyboard.type("mahalanobis_squared")
        tab.wait_for_selector(".md-search-result__link[href*=mahalanobis_squared]", timeout=120_000)
    assert [url for url in asked if not url.startswith((address, "data:"))] == []
