"""The page in Chromium: offline, printed, on a phone and in the dark."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread

pytestmark = pytest.mark.slow

# Each piece of text that can be seen, in the page or in a figure, and what is wrong with it.
FAULTS = """() => {
  const faults = [], walker = document.createTreeWalker(document.querySelector("main"), 4);
  let seen = 0;
  while (walker.nextNode()) {
    const node = walker.currentNode, text = node.data.trim(), parent = node.parentElement;
    const range = new Range();
    range.selectNode(node);
    const box = range.getBoundingClientRect();
    if (!text || !box.width) continue;
    seen++;
    const frame = parent.closest("svg, td, th, main").getBoundingClientRect();
    const outside = Math.max(
      frame.left - box.left, box.right - frame.right,
      frame.top - box.top, box.bottom - frame.bottom,
      -box.left, box.right - document.documentElement.clientWidth);
    if (outside > 1.5) faults.push(`cut: ${text}`);
    const size = parseFloat(getComputedStyle(parent).fontSize) * (parent.getScreenCTM
      ? Math.hypot(parent.getScreenCTM().a, parent.getScreenCTM().b) : 1);
    if (size < 9.5) faults.push(`tiny: ${text}`);
    if (parent.closest("td") && /^[−+]?[\\d.]+$/.test(text) && range.getClientRects().length > 1)
      faults.push(`broken: ${text}`);
  }
  return [seen, faults];
}"""  # noqa: RUF001


@pytest.fixture(scope="module")
def crowded(results, publish):
    """A page with folded tables, pairs of both kinds, and a long name."""
    name, twin = "_$x^{$", "a_strategy_whose_name_goes_on_and_on_without_a_break"
    more = [replace(e, name=twin, mean=0.9 * e.mean) for e in results.cases if e.name == name]
    strategies = results.strategies | {twin: results.strategies[name]}
    return publish(replace(results, strategies=strategies, cases=(*more, *results.cases)))


@pytest.fixture(scope="module")
def visit(crowded):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)

        def visit(width=1280, prepare=lambda tab: None, **options):
            tab = browser.new_page(viewport={"width": width, "height": 844}, **options)
            prepare(tab)
            tab.goto(crowded.path.as_uri())
            return tab

        yield visit


def test_the_first_screen_gives_the_look_ahead_horizons_and_then_those_in_real_time(visit, results):
    posed, real, advice = visit(390).locator(".answer").all()
    for answer, lookahead, words in (posed, True, "With look-ahead"), (real, False, "In real time"):
        (standing,) = [
            each
            for each in results.comparison.forecasts
            if (each.name, each.lookahead) == ("_$x^{$", lookahead)
        ]
        assert (
            words in answer.inner_text() and f"{standing.horizon.value:.1f}" in answer.inner_text()
        )
    assert advice.bounding_box()["y"] + advice.bounding_box()["height"] < 844


def test_the_page_loads_offline_and_its_files_download(visit, crowded):
    requests, errors = [], []

    def listen(tab):
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: errors.append(message.text))

    tab = visit(prepare=listen)
    assert tab.evaluate("document.scripts.length") == 0
    assert tab.locator(".answer").last.inner_text().startswith("Use <script>:")
    for kind in "svg", "csv":
        with tab.expect_download() as started:
            tab.click(f"a[download='correlation-and-rmse.{kind}']")
        saved = started.value.path().read_text(encoding="utf-8")
        assert saved == crowded.files["Correlation and RMSE", kind]
    assert [url for url in requests if not url.startswith("data:")] == [crowded.path.as_uri()]
    assert not errors


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_every_cell_is_printed_also_of_folded_tables(visit, paper):
    pdfium, tab = pytest.importorskip("pypdfium2"), visit(color_scheme="dark")
    assert tab.locator("table:visible").count() < tab.locator("table").count()
    pages = pdfium.PdfDocument(tab.pdf(format=paper))
    printed = "".join(
        each.get_textpage().get_text_bounded(30, 30, each.get_width() - 30, each.get_height() - 30)
        for each in pages
    )
    # A hyphen at the end of a line is read back as a control character.
    printed = "".join(printed.split()).replace("\x02", "-").replace("\ufffe", "-")
    rows = ["".join(row.split()) for row in tab.locator("tr").all_text_contents()]
    assert len(rows) > 60 and [row for row in rows if row not in printed] == []
    assert pages[0].render(scale=0.3).to_numpy().mean() > 220


@pytest.mark.parametrize("width", [375, 700, 790, 1280])
def test_nothing_is_clipped_and_the_menu_stays_in_reach(visit, width):
    tab = visit(width, has_touch=True, is_mobile=width < 500)
    for summary in tab.locator("summary").all():
        summary.click()
    assert tab.locator("table:visible").count() == tab.locator("table").count()
    assert tab.locator(".panels:visible").count() == tab.locator(".drawing").count()
    seen, faults = tab.evaluate(FAULTS)
    assert seen > 1500 and faults == []
    assert tab.evaluate("document.documentElement.scrollWidth") == width

    tab.evaluate("scrollTo(0, 9000)")
    assert 0 <= tab.locator("nav").bounding_box()["y"] < 50
    if width < 1160:
        tab.tap("nav .open")
    tab.tap("nav >> text=Reliability")
    heading = tab.locator("h2:text-is('Reliability')").bounding_box()
    assert 30 < heading["y"] < 150
    assert tab.locator("nav div").is_visible() == (width >= 1160)


@pytest.mark.parametrize("place", [(60, 18), (200, 830)], ids=["on its bar", "beside it"])
def test_a_second_tap_closes_the_menu_and_the_reader_keeps_their_place(visit, place):
    tab = visit(390, has_touch=True, is_mobile=True)
    tab.evaluate("scrollTo(0, 9000)")
    for _ in range(2):
        tab.touchscreen.tap(60, 18)
        tab.locator("nav div").wait_for(state="visible")
        tab.touchscreen.tap(*place)
        tab.locator("nav div").wait_for(state="hidden")
        assert tab.evaluate("scrollY") == 9000


def test_figures_follow_the_dark_mode(visit):
    def shades(scheme):
        figure = visit(color_scheme=scheme).locator(".panels").first
        grey = imread(io.BytesIO(figure.screenshot()))[..., :3].mean(axis=2)
        return np.median(grey), np.abs(grey - np.median(grey)).max()

    (light, _), (dark, contrast) = shades("light"), shades("dark")
    assert light > 0.95 and dark < 0.12 and contrast > 0.7
