import base64
import re
from html import unescape
from types import SimpleNamespace
from xml.etree import ElementTree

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
    """Write a report, and read back its parts' titles, its text and the text in each figure."""

    def publish(results):
        write_report(results, path := tmp_path_factory.mktemp("page") / "report.html")
        html = path.read_text(encoding="utf-8")
        figures = {
            unescape(title): "\n".join(ElementTree.fromstring(base64.b64decode(svg)).itertext())
            for svg, title in re.findall(r'base64,([^"]*)" alt="([^"]*)"', html)
        }
        titles = {unescape(each) for each in re.findall(r"<figcaption><b>(.*?)\.</b>", html)}
        text = unescape(re.sub(r"<[^>]*>", "", html))
        return SimpleNamespace(path=path, html=html, text=text, titles=titles, figures=figures)

    return publish


@pytest.fixture(scope="session")
def page(results, publish):
    return publish(results)
