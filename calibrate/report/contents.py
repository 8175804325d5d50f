"""What the page holds, in order, with its captions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from calibrate.report import tables
from calibrate.search import Results


class Part(NamedTuple):
    title: str
    caption: str
    make: Callable[[], Figure | tables.Table]
    folded: bool = False


class Section(NamedTuple):
    title: str
    introduction: str
    parts: Sequence[Part]


def opening(results: Results) -> list[Part]:
    return [
        Part("Scores", "On common starts.", partial(tables.standings_table, results.comparison)),
        Part("Differences", "Paired.", partial(tables.differences_table, results.comparison)),
    ]


def sections(results: Results) -> list[Section]:
    strategies = Part("Strategies", "", partial(tables.strategies_table, results))
    return [Section("Calibration", "", [strategies])]
