"""A forecast's curve: in its own colour, solid in real time and dashed with look-ahead."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.report.colours import colours
from calibrate.report.layout import Panel, Style, shorten
from calibrate.study.results import Results
from calibrate.verification import BASELINES, Cases

DASHES = (0, (3.5, 1.5))
BACKDROP: Style = {"color": "#9aa3ad", "linewidth": 0.9}


def style(results: Results, cases: Cases) -> Style:
    baseline = cases.name in BASELINES
    return {
        "color": colours(results)[cases.name],
        "linestyle": DASHES if cases.lookahead else "-",
        "linewidth": 1.1 if baseline else 1.7,
        "marker": "o" if len(cases.leads) < 4 else "",
        "zorder": {"regression": 2.2}.get(cases.name, 2 if baseline else 2.1),
    }


def series_style(results: Results, cases: Cases) -> Style:
    """The same for a series in time, which has more detail."""
    return style(results, cases) | {"linewidth": 1.3, "marker": ""}


def title(cases: Cases) -> str:
    return shorten(cases.name, 44) + ", look-ahead" * cases.lookahead


def mode(lookahead: bool) -> str:
    return "with look-ahead" if lookahead else "in real time"


def key_of(results: Results, shown: Iterable[Cases]) -> dict[str, Style]:
    return {title(each): style(results, each) for each in shown}


def marks(shown: Sequence[Cases]) -> dict[str, bool]:
    """What the heading of a figure of these forecasts must say."""
    return {mark: any(getattr(each, mark) for each in shown) for mark in ("lookahead", "synthetic")}


def skill_of(results: Results, cases: Cases, subset: str | None = "all") -> pd.DataFrame:
    """A forecast's rows of the skill table, for one subset or for None, all of them."""
    skill = results.skill
    rows = skill[skill["forecast"].isin([cases.name]) & (skill["lookahead"] == cases.lookahead)]
    return rows if subset is None else rows[rows["subset"].isin([subset])]


def draw(panel: Panel, results: Results, cases: Cases, leads: Integers, values: Floats) -> None:
    finite = np.where(np.isfinite(values), values, np.nan)
    panel.plot(leads, finite, label=title(cases), **style(results, cases))


def score_units(cases: Cases) -> str:
    return "data units" if set(cases.scaling.deviation) == {1.0} else "standard deviations"
