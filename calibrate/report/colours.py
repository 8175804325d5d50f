"""One colour for each forecast throughout, safe for colour-blind readers."""

from itertools import cycle

from calibrate.report.choices import contenders
from calibrate.report.selection import Selection
from calibrate.study.results import Results

INK, MUTED, FAINT, CAUTION = "#1f2328", "#59636e", "#d8dde3", "#8a4008"
OBSERVED, GUIDANCE = "#1f2328", "#7b3294"

# Okabe and Ito's palette without its yellow, and then some of Tol's.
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


def colours(results: Results) -> dict[str, str]:
    if isinstance(results, Selection):
        return colours(results.whole)
    folded = (each.name for each in results.fold_cases if each.name not in _BASELINES)
    names = dict.fromkeys([*contenders(results), *results.strategies, *folded])
    return dict(zip(names, cycle(PALETTE), strict=False)) | _BASELINES
