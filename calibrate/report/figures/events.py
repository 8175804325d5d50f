"""Figures of event probabilities: their skill by lead, and reliability diagrams."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.errors import InputError, suggestion
from calibrate.report import choices
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Key, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import (
    FAINT,
    INK,
    MUTED,
    Style,
    colours,
    duration,
    lead_label,
)
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.study.results import NotApplicable
from calibrate.verification import Cases, reliability
from calibrate.verification.events.event import Event
from calibrate.verification.events.probabilities import GIVEN, source_of
from calibrate.verification.events.skill import nearest_lead

_MOST_PANELS = 12
_FEWEST_FORECASTS = 10  # behind a point of a reliability diagram
_VISIBLE = 0.02  # of a frequency
_DIAGONAL: Style = {"color": INK, "linewidth": 0.8}
_HOLLOW: Style = {"markerfacecolor": "white", "linestyle": ""}
_SMALL_ENSEMBLE: Style = {"color": MUTED, "linewidth": 1.2, "linestyle": ":"}


def event_skill_figure(
    results: Run,
    events: str | Sequence[str] | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """The skill of event probabilities against climatology, by lead.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    events : str or sequence of str, optional
        Names from events.csv. By default the first twelve.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each event. A forecast that cannot give its probability has no curve there.

    Examples
    --------
    >>> report.event_skill_figure(results, ["phase", "strong"])
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset)
    table = results.events.dropna(subset="brier_skill")
    rows = {
        each: table[(table["forecast"] == each.name) & (table["lookahead"] == each.lookahead)]
        for each in choices.main_forecasts(results)
    }
    if not (shown := [each for each in rows if len(rows[each])]):
        raise NotApplicable("No forecast has probabilities of events.")
    scored = {name for each in shown for name in rows[each]["event"]}
    known = {e.rule.name: e.rule for each in shown for e in each.events if e.rule.name in scored}
    rules, name = _chosen(known, events), choices.recommended(results)
    banded = next((e for e in shown if e.name == name and not e.lookahead), shown[0])
    figure, grid = canvas.subplots(
        _shape(len(rules)),
        "Skill against climatology",
        styles.marks(shown),
        styles.key(results, shown),
        height=1.25 if len(rules) > 4 else 1.7,
        xlabel=lead_label(banded.clock),
        count=len(rules),
        sharey=True,
    )
    for panel, rule in zip(chain(*grid), rules, strict=True):
        score = "rps_skill" if rule.ranked else "brier_skill"
        for each in shown:
            own, style = rows[each][rows[each]["event"] == rule.name], styles.by_lead(results, each)
            if own.empty:
                continue
            panel.curve(own["lead"], own[score], styles.name(each), **style)
            if each is banded:
                band = own["lead"], own[f"{score}_low"], own[f"{score}_high"]
                panel.band(*band, styles.name(each), color=style["color"], alpha=0.18)
        panel.guide(0)
        panel.set_ylim(-0.2, 1)
        panel.lead_axis(max(each.leads[-1] for each in shown))
        panel.label(rule.name, y="RPS skill" if rule.ranked else "Brier skill")
    return figure


def reliability_figure(
    results: Run,
    strategy: str | None = None,
    events: str | Sequence[str] | None = None,
    lead: int | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """How often events happened when one forecast gave them each probability.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        The forecast. By default the recommended one.
    events : str or sequence of str, optional
        Names from events.csv. By default the first twelve that the forecast gives.
    lead : int, optional
        By default that of the comparison. Each event takes the nearest lead at which it applies.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each event, in which its categories are pooled.

    Examples
    --------
    >>> report.reliability_figure(results, events="strong", lead=10)
    """
    canvas = Canvas(size, ax, subset)
    results, strategy = select(results, subset=subset), one_forecast(strategy, forecasts)
    names = [choices.recommended(results, strategy)]
    if strategy is None:
        names += choices.contenders(results)
    candidates = [found[0] for name in names if (found := choices.versions(results, name))]
    if (cases := next(filter(_given, candidates), None)) is None:
        raise NotApplicable(f"{names[0]} has no probabilities of events.")
    rules, lead = _chosen(_given(cases), events), choices.chosen_lead(results, lead)
    leads = [nearest_lead(rule, cases.leads, lead) or 0 for rule in rules]
    tables = [reliability(cases, rule.name, e) for rule, e in zip(rules, leads, strict=True)]
    style: Style = {"color": colours(results)[cases.name], "marker": "o", "markersize": 3.5}
    key: Key = {"observed, with 95% interval": style, "reliable": _DIAGONAL}
    if any((e["low"].isna() & (e["n"] >= _FEWEST_FORECASTS)).any() for e in tables):
        key = {**key, "too rare for an interval": style | _HOLLOW}
    if small := any((abs(e["expected"] - e["probability"]) > _VISIBLE).any() for e in tables):
        key = {**key, "reliable with so few members": _SMALL_ENSEMBLE}
    figure, grid = canvas.subplots(
        _shape(len(rules)),
        f"{choices.subject(results, cases.name)}, {styles.mode(cases.lookahead)}",
        styles.spread_marks(results, [cases]),
        {**key, "share of forecasts": Patch(facecolor=FAINT)},
        height=1.35 if len(rules) > 3 else 2.1,
        xlabel="Forecast probability",
        count=len(rules),
    )
    for panel, rule, each, table in zip(chain(*grid), rules, leads, tables, strict=True):
        _draw_reliability(panel, table, style, small)
        panel.label(rule.name, y=f"Frequency at {duration(each, cases.clock)}")
        panel.constants = {lead_label(cases.clock): each}
    return figure


def _draw_reliability(panel: Panel, table: pd.DataFrame, style: Style, small: bool) -> None:
    tenths = np.minimum(10 * table["probability"].to_numpy() + 1e-9, 9).astype(int)
    shares = np.bincount(tenths, table["n"] / table["n"].sum(), 10)
    panel.stairs(shares, np.linspace(0, 1, 11), fill=True, color=FAINT)
    panel.plot([0, 1], [0, 1], **_DIAGONAL)
    numbers = {name: table[name].to_numpy() for name in table if name != "probability"}
    panel.tabulate(table["probability"].to_numpy(), numbers)
    table = table[table["n"] >= _FEWEST_FORECASTS]
    if small:
        panel.plot(table["probability"], table["expected"], **_SMALL_ENSEMBLE)
    panel.vlines(table["probability"], table["low"], table["high"], color=style["color"], lw=0.9)
    panel.plot(table["probability"], table["frequency"], clip_on=False, **style)
    unsure = table[table["low"].isna()]
    panel.plot(unsure["probability"], unsure["frequency"], clip_on=False, **style | _HOLLOW)
    panel.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])


def _given(cases: Cases) -> dict[str, Event]:
    """The events to which a forecast gives probabilities at some lead."""
    rules = (each.rule for each in cases.events if each.rule.applies(cases.leads).any())
    return {rule.name: rule for rule in rules if source_of(cases, rule) in GIVEN}


def _chosen(known: dict[str, Event], names: str | Sequence[str] | None) -> list[Event]:
    if names is None:
        return list(known.values())[:_MOST_PANELS]
    for name in (names := [names] if isinstance(names, str) else list(names) or [""]):
        if name not in known:
            raise InputError(f"There are no probabilities of {name!r}. {suggestion(name, known)}")
    return [known[name] for name in names]


def _shape(panels: int) -> tuple[int, int]:
    rows = math.ceil(panels / 4)
    return rows, max(math.ceil(panels / rows), 3)
