"""How things look. A forecast keeps one colour, and is dashed where it has look-ahead."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any, TypeAlias

from calibrate.record import Clock
from calibrate.report.choices import contenders, spread_from_errors
from calibrate.report.selection import Selection
from calibrate.study.results import Results
from calibrate.verification import BASELINES, Cases
from calibrate.words import counted

Style: TypeAlias = dict[str, Any]

FONT, SMALL = 8.5, 8  # points. Smaller text could not be read on a phone.
PLAIN: Style = {"size": FONT, "parse_math": False}  # users' names are never read as mathematics

INK, MUTED, FAINT, CAUTION = "#1f2328", "#59636e", "#d8dde3", "#8a4008"
OBSERVED, GUIDANCE = "#1f2328", "#7b3294"
# Okabe and Ito's palette for colour-blind readers without its yellow, and then some of Tol's.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#999933", "#882255", "#44aa99"),
)
_BASELINES = {
    "guidance": GUIDANCE,
    "blend": "#8c510a",
    "regression": "#000000",
    "relevance": "#6e6e6e",
    "persistence": "#a3a3a3",
    "climatology": "#cfcfcf",
}

DASHES = (0, (3.5, 1.5))
BACKDROP: Style = {"color": "#9aa3ad", "linewidth": 0.9}
OBSERVED_PATH: Style = {"color": OBSERVED, "linewidth": 1}


def colours(results: Results) -> dict[str, str]:
    """Each forecast's colour, by name."""
    if isinstance(results, Selection):
        return colours(results.whole)
    folded = (each.name for each in results.fold_cases if each.name not in _BASELINES)
    names = dict.fromkeys([*contenders(results), *results.strategies, *folded])
    return dict(zip(names, cycle(PALETTE), strict=False)) | _BASELINES


def by_lead(results: Results, cases: Cases) -> Style:
    """The style of a forecast's scores against lead."""
    baseline = cases.name in BASELINES
    return {
        "color": colours(results)[cases.name],
        "linestyle": DASHES if cases.lookahead else "-",
        "linewidth": 1 if baseline else 1.5,
        "marker": "o" if len(cases.leads) < 4 else "",
        "zorder": {"regression": 2.2}.get(cases.name, 2 if baseline else 2.1),
    }


def in_time(results: Results, cases: Cases) -> Style:
    """The style of a forecast's values against time, which have more detail than its scores."""
    return by_lead(results, cases) | {"linewidth": 1.1, "marker": ""}


def key(results: Results, shown: Iterable[Cases]) -> dict[str, Style]:
    return {name(each): by_lead(results, each) for each in shown}


def marks(shown: Sequence[Cases]) -> dict[str, bool]:
    """What the heading of a figure of these forecasts must say."""
    return {mark: any(getattr(each, mark) for each in shown) for mark in ("lookahead", "synthetic")}


def spread_marks(results: Results, shown: Sequence[Cases]) -> dict[str, bool]:
    """The marks of a figure that draws the spread of one forecast, in one version or both."""
    return marks(shown) | {"past_errors": spread_from_errors(results, shown[0].name)}


def name(cases: Cases) -> str:
    short = shorten(cases.name, 44)
    return f"{short}, look-ahead" if cases.lookahead else short


def mode(lookahead: bool) -> str:
    return "with look-ahead" if lookahead else "in real time"


def score_units(cases: Cases) -> str:
    return "data units" if set(cases.scaling.deviation) == {1.0} else "standard deviations"


def lead_label(clock: Clock) -> str:
    return f"Lead ({clock.noun}s)"


def duration(steps: int, clock: Clock) -> str:
    return counted(steps, clock.noun)


def shorten(text: str, letters: int) -> str:
    """Cut a long text in the middle, since names often differ at the end."""
    half = max(letters // 2, 4)
    return text if len(text) <= 2 * half + 1 else f"{text[:half]}…{text[-half:]}"
