"""Figures of event probabilities: their skill by lead, and reliability diagrams."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.errors import InputError, suggestion
from calibrate.report import choices, curves
from calibrate.report.colours import FAINT, INK, MUTED, colours
from calibrate.report.layout import Key, Panel, Style, duration, lead_label, new_figure
from calibrate.report.options import figure_function
from calibrate.study.results import NotApplicable, Results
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


@figure_function("several", subset=True)
def event_skill_figure(results: Results, events: str | Sequence[str] | None = None) -> Figure:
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
    figure, grid = new_figure(
        _shape(len(rules)),
        "Skill against climatology",
        curves.marks(shown),
        curves.key_of(results, shown),
        height=1.5 if len(rules) > 4 else 2,
        xlabel=lead_label(banded.clock),
        count=len(rules),
        sharey=True,
    )
    for panel, rule in zip((panel for row in grid for panel in row), rules, strict=True):
        score = "rps_skill" if rule.ranked else "brier_skill"
        for each in shown:
            if len(own := rows[each][rows[each]["event"] == rule.name]):
                curves.draw(panel, results, each, own["lead"].to_numpy(), own[score].to_numpy())
                if each is banded:
                    band = own["lead"], own[f"{score}_low"], own[f"{score}_high"]
                    panel.fill_between(*band, color=colours(results)[each.name], alpha=0.18, lw=0)
                    ends = {
                        f"{curves.title(each)}, {e}": own[f"{score}_{e}"] for e in ("low", "high")
                    }
                    panel.tabulate(own["lead"].to_numpy(), ends)
        panel.guide(0)
        panel.set_ylim(-0.2, 1)
        panel.lead_axis(max(each.leads[-1] for each in shown))
        panel.label(rule.name, y="RPS skill" if rule.ranked else "Brier skill")
    return figure


@figure_function("one", subset=True)
def reliability_figure(
    results: Results,
    strategy: str | None = None,
    events: str | Sequence[str] | None = None,
    lead: int | None = None,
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
    names = [choices.recommended(results, strategy), *choices.contenders(results) * (not strategy)]
    candidates = [each for name in names for each in choices.versions(results, name)[:1]]
    if (cases := next(filter(_given, candidates), None)) is None:
        raise NotApplicable(f"{names[0]} has no probabilities of events.")
    rules, lead = _chosen(_given(cases), events), choices.chosen_lead(results, lead)
    leads = [nearest_lead(rule, cases.leads, lead) or 0 for rule in rules]
    tables = [reliability(cases, rule.name, e) for rule, e in zip(rules, leads, strict=True)]
    look: Style = {"color": colours(results)[cases.name], "marker": "o", "markersize": 3.5}
    key: Key = {"observed, with 95% interval": look, "reliable": _DIAGONAL}
    if any((e["low"].isna() & (e["n"] >= _FEWEST_FORECASTS)).any() for e in tables):
        key = {**key, "too rare for an interval": look | _HOLLOW}
    if small := any((abs(e["expected"] - e["probability"]) > _VISIBLE).any() for e in tables):
        key = {**key, "reliable with so few members": _SMALL_ENSEMBLE}
    figure, grid = new_figure(
        _shape(len(rules)),
        f"{choices.subject(results, cases.name)}, {curves.mode(cases.lookahead)}",
        curves.marks([cases]),
        {**key, "share of forecasts": Patch(facecolor=FAINT)},
        height=1.9 if len(rules) > 3 else 2.5,
        xlabel="Forecast probability",
        count=len(rules),
    )
    panels = (panel for row in grid for panel in row)
    for panel, rule, each, table in zip(panels, rules, leads, tables, strict=True):
        _draw_reliability(panel, table, look, small)
        panel.label(rule.name, y=f"Frequency at {duration(each, cases.clock)}")
    return figure


def _draw_reliability(panel: Panel, table: pd.DataFrame, look: Style, small: bool) -> None:
    places = np.minimum(np.floor(10 * table["probability"] + 1e-9), 9) / 10
    panel.bar(places, table["n"] / table["n"].sum(), 0.1, align="edge", color=FAINT, ec="white")
    panel.plot([0, 1], [0, 1], **_DIAGONAL)
    numbers = {name: table[name].to_numpy() for name in table if name != "probability"}
    panel.tabulate(table["probability"].to_numpy(), numbers)
    table = table[table["n"] >= _FEWEST_FORECASTS]
    if small:
        panel.plot(table["probability"], table["expected"], **_SMALL_ENSEMBLE)
    panel.vlines(table["probability"], table["low"], table["high"], color=look["color"], lw=0.9)
    panel.plot(table["probability"], table["frequency"], clip_on=False, **look)
    unsure = table[table["low"].isna()]
    panel.plot(unsure["probability"], unsure["frequency"], clip_on=False, **look | _HOLLOW)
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
