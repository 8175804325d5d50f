import io
import re
from html import unescape
from types import SimpleNamespace
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd
import pytest

import calibrate
from calibrate.report import write_report

TRUTH = {
    "d_u": 2.2,
    "a": 4.2,
    "sigma_u": 0.4,
    "d_v": 9,
    "sigma_v": 21,
    "d_omega": 9,
    "sigma_omega": 21,
}
# The columns that say where a row of a figure's CSV lies.
PLACE = re.compile(
    r"panel|(Lead|Lag|Period|Time) \(.*\)|Date|Time|Year of the start|First start of the fold|"
    r"Forecast|Forecast probability|Percentile of the forecast|Normal quantile|Parameter|Point|"
    r"Trial|Value(, .*)?"
)
WITHOUT_A_LEAD = re.compile(
    r"Horizons|The record|Hidden|Climate|Search|Correlations of the|Profiles|The fit|Residuals|"
    r"Arrays"
)


def assert_one_row_for_each_place(title, table):
    places = table[[name for name in table if PLACE.fullmatch(name)]]
    assert not places.duplicated().any(), title
    assert places.drop(columns="panel").notna().any(axis=1).all(), title
    if not WITHOUT_A_LEAD.match(title):
        leads = table[~table["panel"].str.startswith("Horizon")].filter(regex=r"^Lead \(")
        assert leads.shape[1] == 1 and leads.notna().all(axis=None), title


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A synthetic MJO, with names that HTML and matplotlib would each take for markup."""
    study = {
        "data": {
            "columns": ["RMM1", "RMM2"],
            "record": ["2000-01-01", "2006-12-31"],
            "training": ["2000-06-01", "2002-12-31"],
            "validation": ["2004-01-01", "2006-09-30"],
            "synthetic": {"model": "linear4d", "parameters": TRUTH},
        },
        "verification": {"leads": 30, "lead": 10},
        "strategies": {
            "<script>": {
                "model": "linear4d",
                "score": "log_score",
                "leads": [5],
                "parameters": TRUTH,
            },
            "_$x^{$": {
                "model": "linear4d",
                "score": "rmse",
                "leads": [10],
                "start": {"method": "ssa", "window": 50, "modes": 2, "lookahead": True},
                "parameters": {"d_v": 9, "d_omega": 9, "sigma_v": 1, "sigma_omega": 1},
            },
        },
    }
    return calibrate.tune(study, out=tmp_path_factory.mktemp("run"), report=False)


@pytest.fixture(scope="session")
def publish(tmp_path_factory):
    """Write a report, and read back its titles, its text, and each figure's text and files.

    Every CSV of every page that a test writes is checked on the way.
    """

    def publish(results):
        write_report(results, path := tmp_path_factory.mktemp("page") / "report.html")
        html = path.read_text(encoding="utf-8")
        figures, files, tables = {}, {}, {}
        for part in re.findall(r"(?s)<figure.*?</figure>", html):
            title = unescape(re.search(r"<b>(.*?)\.</b>", part)[1])
            for kind, content in re.findall(r'download=".*?\.(\w+)" href="data:.*?,(.*?)"', part):
                files[title, kind] = unquote(content)
            if svg := files.get((title, "svg")):
                figures[title] = "\n".join(ElementTree.fromstring(svg).itertext())
            if csv := files.get((title, "csv")):
                tables[title] = pd.read_csv(io.StringIO(csv))
                assert_one_row_for_each_place(title, tables[title])
        titles = {unescape(each) for each in re.findall(r"<figcaption><b>(.*?)\.</b>", html)}
        text = unescape(re.sub(r"<[^>]*>", "", html.partition("<main>")[2]))
        return SimpleNamespace(
            path=path,
            html=html,
            text=text,
            titles=titles,
            figures=figures,
            files=files,
            tables=tables,
        )

    return publish


@pytest.fixture(scope="session")
def page(results, publish):
    return publish(results)
