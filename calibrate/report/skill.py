"""Skill against lead, for every forecast at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calibrate.errors import InputError, suggestion
from calibrate.measures.pathwise import USEFUL_CORRELATION
from calibrate.report import curves
from calibrate.report.choices import MOST_COLUMNS, NotApplicable, featured, recommended
from calibrate.report.colours import FAINT, INK, MUTED, colours
from calibrate.report.sheet import (
    FONT,
    Style,
    guide,
    label,
    lead_axis,
    lead_label,
    logarithmic,
    sheet,
    shorten,
)
from calibrate.search import Results
from calibrate.verification import BASELINES, Cases, Interval, skill_bands
from calibrate.verification.comparison import REFERENCE


class _Scale(NamedTuple):
    """A score's title, the level to read it against, and the most that its axis may span."""

    title: str
    guide: float | None = None
    low: float = -math.inf
    high: float = math.inf
    log: bool = False


_SCALES = {
    "correlation": _Scale("Correlation", USEFUL_CORRELATION, -0.2, 1),
    "rmse": _Scale("RMSE ({units})", low=0),
    "amplitude_ratio": _Scale("Amplitude ratio", 1, 0, 2),
    "amplitude_error": _Scale("Amplitude error ({units})", 0),
    "phase_error": _Scale("Phase error (degrees)", 0, -90, 90),
    "entropy": _Scale("Entropy of the error (nats)"),
    "relative_entropy": _Scale("Relative entropy (nats)", None, 0, 2),
    "mutual_information": _Scale("Mutual information (nats)", None, 0, 3),
    "criterion": _Scale("Criterion", None, 0.05, 20, log=True),
    "spread": _Scale("Spread ({units})", low=0),
    "spread_ratio": _Scale("Spread / RMSE", 1, 0, 2),
    "coverage_50": _Scale("Share within the 50% region", 0.5, 0, 1),
    "coverage_90": _Scale("Share within the 90% region", 0.9, 0, 1),
    "crps": _Scale("CRPS ({units})", low=0),
    "log_score": _Scale("Log score (nats)"),
}


def horizon_figure(results: Results) -> Figure:
    """Each forecast's horizon with its interval, in real time and with look-ahead."""
    comparison, palette = results.comparison, colours(results)
    standings = [each for each in comparison.forecasts if each.name != "climatology"]
    names = list(dict.fromkeys(each.name for each in standings))
    modes = sorted({each.lookahead for each in standings})
    labels = [shorten(name, 36) for name in names]
    figure, panels = sheet(
        len(modes),
        len(modes),
        "How far ahead correlation stays above 0.5",
        height=0.24 * len(names) + 0.15,
        xlabel=f"Horizon ({comparison.step}s)",
        left=0.3 + 0.08 * max(map(len, labels)),
        gap=0.4,
        **curves.marks(results.cases),
    )
    ends = [[each.horizon.value, each.horizon.high] for each in standings]
    reach = min(np.max(np.nan_to_num(ends), initial=1), comparison.last_lead)
    for panel, lookahead in zip(panels, modes, strict=True):
        label(panel, curves.mode(lookahead).capitalize(), ahead=lookahead)
        lead_axis(panel, 1.12 * reach)
        panel.set_ylim(len(names) - 0.4, -0.6)
        panel.set_yticks(range(len(names)), labels, size=FONT, color=INK, parse_math=False)
        panel.tick_params(axis="y", length=0, labelleft=panel is panels[0])
        panel.grid(axis="y", color=FAINT, linewidth=0.4)
        panel.set_axisbelow(True)
        for each in standings:
            if each.name == REFERENCE and each.lookahead == modes[0]:
                panel.axvline(each.horizon.value, color=MUTED, linewidth=0.7, zorder=1)
            if each.lookahead == lookahead:
                look: Style = {"color": palette[each.name], "lookahead": lookahead}
                _interval(panel, names.index(each.name), each.horizon, comparison.last_lead, **look)
    return figure


def skill_figure(results: Results, scores: Sequence[str] = ("correlation", "rmse")) -> Figure:
    """Columns of skill.csv, or `spread_ratio`, by lead. Look-ahead has panels of its own."""
    scales = _SCALES | {
        f"correlation_{column}": _SCALES["correlation"]._replace(title=f"{column}: correlation")
        for column in results.cases[0].columns
    }
    for score in scores:
        if score not in scales:
            raise InputError(f"There is no score {score!r}. {suggestion(score, scales)}")
    given = [each for each in results.cases if each.name not in BASELINES]
    skill = {each: curves.skill_of(results, each) for each in results.cases}
    skill = {
        each: rows.assign(spread_ratio=rows["spread"] / rows["rmse"])
        for each, rows in skill.items()
    }
    drawn = [s for s in scores if any(np.isfinite(skill[each][s]).any() for each in given)]
    if not drawn:
        raise NotApplicable(f"These forecasts have no {' or '.join(scores)}.")

    modes = sorted({each.lookahead for each in results.cases})
    count, first = len(drawn) * len(modes), results.cases[0]
    figure, panels = sheet(
        count,
        3 if count == 3 else 2,
        f"{', '.join(first.columns)}: {results.comparison.starts:,} starts from "
        f"{results.comparison.first_start} to {results.comparison.last_start}",
        height=2.5 if count <= 3 else 2 if count == 4 else 1.5,
        key=_key(results),
        xlabel=lead_label(first.clock),
        left=0.5,
        gap=0.6,
        **curves.marks(results.cases),
    )
    for index, score in enumerate(drawn):
        pair, scale = panels[index * len(modes) :][: len(modes)], scales[score]
        for panel, lookahead in zip(pair, modes, strict=True):
            name = scale.title.format(units=curves.score_units(first))
            suffix = f", {curves.mode(lookahead)}" * (modes != [False])
            label(panel, name + suffix, ahead=lookahead)
            lead_axis(panel, first.leads[-1])
            for each, rows in skill.items():
                if each.lookahead == lookahead or each.name == REFERENCE:
                    curves.draw(panel, results, each, rows["lead"], rows[score])
                    if score in ("correlation", "rmse") and _has_band(results, each, lookahead):
                        draw_band(panel, results, each, score)
        if score == "log_score":
            # A forecast that is far too sure of itself would flatten all the others.
            plain = [rows[score].max() for each, rows in skill.items() if each.name == REFERENCE]
            scale = scale._replace(high=np.nanmin([math.inf, *plain]) + 1.5 * len(first.columns))
        _share_scale(pair, scale)
    return figure


def information_figure(results: Results) -> Figure:
    """The three measures of Chen and Majda (2015), and the criterion that joins them."""
    return skill_figure(results, ["entropy", "relative_entropy", "mutual_information", "criterion"])


def amplitude_figure(results: Results) -> Figure:
    """Lost amplitude by lead and, for an MJO index, the error in phase."""
    return skill_figure(results, ["amplitude_ratio", "phase_error"])


def columns_figure(results: Results) -> Figure:
    """Pearson's correlation for each column alone."""
    first = results.cases[0]
    if first.is_mjo or len(first.columns) == 1:
        raise NotApplicable("The columns are scored as one index.")
    return skill_figure(results, [f"correlation_{each}" for each in first.columns[:MOST_COLUMNS]])


def spread_figure(results: Results) -> Figure:
    """Spread against error, coverage of the 50% and 90% ellipses, and the log score."""
    return skill_figure(results, ["spread_ratio", "coverage_50", "coverage_90", "log_score"])


def draw_band(panel: Axes, results: Results, cases: Cases, score: str) -> None:
    band, colour = getattr(skill_bands(cases), score), colours(results)[cases.name]
    alpha = 0.08 if cases.name == REFERENCE else 0.15
    panel.fill_between(cases.leads, band.low, band.high, color=colour, alpha=alpha, linewidth=0)


def _has_band(results: Results, cases: Cases, lookahead: bool) -> bool:
    names = [featured(results)] if lookahead else [recommended(results), REFERENCE]
    return cases.name in names


def _key(results: Results) -> dict[str, Style]:
    """A line for each name, with its model where the strategies differ in that."""
    models = {name: results.calibration(name).model for name in results.strategies}
    key: dict[str, Style] = {}
    for each in sorted(results.cases, key=lambda each: (each.name in BASELINES, each.lookahead)):
        model = models.get(each.name, "") if len(set(models.values())) > 1 else ""
        name = shorten(each.name, 44) + f" ({model})" * (model not in each.name)
        key.setdefault(name, curves.style(results, each))
    return key


def _share_scale(panels: Sequence[Axes], scale: _Scale) -> None:
    if scale.guide is not None:
        for panel in panels:
            guide(panel, scale.guide)
    lows, highs = np.transpose([panel.dataLim.intervaly for panel in panels])
    margin = 0.04 * (min(highs.max(), scale.high) - max(lows.min(), scale.low))
    low, high = max(lows.min() - margin, scale.low), min(highs.max() + margin, scale.high)
    if not low < high:
        return  # every value lies beyond the usual span, so matplotlib's own limits stand
    for panel in panels:
        if scale.log:
            logarithmic(panel, "y", max(lows.min(), low), high)
        else:
            panel.set_ylim(low, high)


def _interval(
    panel: Axes, row: int, horizon: Interval, last: int, color: str, lookahead: bool
) -> None:
    if math.isnan(horizon.value):
        return
    value, low, high = np.minimum([horizon.value, horizon.low, horizon.high], last)
    dashes = curves.DASHES if lookahead else "-"
    panel.plot([low, high], [row, row], color=color, linestyle=dashes, linewidth=1.7)
    beyond, face = math.isinf(horizon.value), "white" if lookahead else color
    panel.plot(value, row, ">" if beyond else "o", color=color, mfc=face, mew=1.4, clip_on=False)
    panel.annotate(
        f">{last}" if beyond else f"{value:.1f}",
        (np.fmax(high, value), row),
        (7, 0),
        textcoords="offset points",
        va="center_baseline",
        size=FONT - 0.5,
        color=INK,
        bbox={"color": "white", "pad": 1},
    )
