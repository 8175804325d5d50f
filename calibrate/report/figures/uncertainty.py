"""How uncertainty grows in a model's own ensemble, hidden variables too (Epstein and Fleming)."""

from collections.abc import Iterable
from itertools import combinations, cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.arrays import Floats, Integers
from calibrate.forecast import Forecasts
from calibrate.measures.ellipses import pair_ellipses, standardized
from calibrate.record import Moment
from calibrate.report import choices
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size, add_key
from calibrate.report.figures.ensembles import by_column
from calibrate.report.figures.examples import example_forecasts
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import (
    INK,
    MUTED,
    SMALL,
    Style,
    colours,
    duration,
    lead_label,
    shorten,
)
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.study.results import NotApplicable, Results

_MOST_CURVES = 4


def ellipse_figure(
    results: Run,
    strategy: str | None = None,
    lead: int | None = None,
    date: Moment | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Marginal and conditional 50% ellipses of two pairs of variables, hidden ones if possible.

    They are those of the model's own ensemble, even if its forecasts take past errors as spread.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one, or the featured one if only that has four variables.
    lead : int, optional
        By default a sixth of the last lead.
    date : str, optional
        The start. By default a fairly strong one.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each pair.

    Examples
    --------
    >>> report.ellipse_figure(results, lead=5, date="2007-01-01")
    """
    canvas = Canvas(size, ax, subset)
    results, strategy = select(results, subset=subset), one_forecast(strategy, forecasts)
    early = max(int(results.verified[0].leads[-1]) // 6, 1)
    lead = early if lead is None else choices.chosen_lead(results, lead)
    # Conditional ellipses need four variables, which the recommended model may not have.
    options = choices.example_strategy(results, strategy), choices.featured(results, strategy)
    name = max(options, key=lambda name: choices.calibration_of(results, name).equations.size >= 4)
    at_lead = f"at a lead of {duration(lead, results.record.clock)}"
    forecast, heading, marks = _own_ensemble(results, name, date, lead, at_lead)
    assert forecast.covariance is not None
    names, colour = forecast.columns, colours(results)[forecast.name]
    if len(names) < 4:
        raise NotApplicable("Conditional ellipses need two pairs of variables.")
    observed = len(results.targets.columns)
    second = min(max(observed, 2), len(names) - 2)
    pairs = [0, 1], [second, second + 1]
    marginal: Style = {"color": colour, "linewidth": 1.5}
    conditional: Style = {"color": colour, "alpha": 0.25, "linewidth": 0}
    centres: Style = {"color": MUTED, "linewidth": 1.1, "linestyle": ":"}
    given: Style = {"color": INK, "marker": "D", "markersize": 5, "linestyle": ""}
    key: dict[str, Style | Patch] = {"marginal": marginal, "value given": given}
    key["conditional on the other panel's value"] = Patch(**conditional)
    key["path of its centre"] = centres
    figure, (panels,) = canvas.subplots((1, 2), heading, marks, key, height=2.7)
    for here, there in (0, 1), (1, 0):
        panel, pair = panels[here], pairs[here]
        found = pair_ellipses(forecast.mean[0, -1], forecast.covariance[0, -1], pair, pairs[there])
        panel.set_box_aspect(1)
        panel.plot(*found.marginal.outline().T, label="marginal", **marginal)
        panel.fill(*found.conditional.outline().T, **conditional)
        panel.plot(*found.centres.outline().T, label="path of its centre", **centres)
        panel.plot(*found.conditional.centre, "+", color=colour)
        panels[there].plot(*found.given, zorder=3, label="value given", **given)
        columns = [names[k] for k in pair]
        outlines = {"marginal": found.marginal, "conditional": found.conditional}
        for label, ellipse in (outlines | {"path of its centre": found.centres}).items():
            points = ellipse.outline()
            panel.tabulate(range(len(points)), by_column(label, columns, points), "Point")
        value = by_column("value given", [names[k] for k in pairs[there]], found.given[None])
        panels[there].tabulate([0], value, "Point")
        panel.constants = {lead_label(forecast.clock): lead}
        title = (
            "Hidden pair" if pair[0] >= observed else "Observed pair" if pair[1] < observed else ""
        )
        panel.label(title, x=names[pair[0]], y=names[pair[1]])
    return figure


def covariance_figure(
    results: Run,
    strategy: str | None = None,
    date: Moment | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Standard deviations by lead in the model's own ensemble, and its strongest correlations.

    A forecast that takes past errors as its spread has other deviations than these.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one.
    date : str, optional
        The start. By default a fairly strong one.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        Panels for the observed variables, the hidden ones and the correlations.

    Examples
    --------
    >>> report.covariance_figure(results, date="2007-01-01")
    """
    canvas = Canvas(size, ax, subset)
    results, strategy = select(results, subset=subset), one_forecast(strategy, forecasts)
    name, last = choices.example_strategy(results, strategy), int(results.verified[0].leads[-1])
    forecast, heading, marks = _own_ensemble(results, name, date, last, "in the model's units")
    assert forecast.covariance is not None
    deviations, correlations = standardized(forecast.covariance[0])
    names = [shorten(name, 12) for name in forecast.columns]
    fit, d = results.calibration(forecast.name), len(results.targets.columns)
    deviations[:, :d] /= np.take(fit.scaling.deviation, fit.target_places)
    pairs = sorted(
        combinations(range(len(names)), 2), key=lambda ij: -np.abs(correlations[:, *ij]).max()
    )
    by_variable = list(zip(names, deviations.T, strict=True))
    groups = {
        "Standard deviation, observed": by_variable[:d],
        "Standard deviation, hidden": by_variable[d:],
        "Correlation": [(f"{names[i]}, {names[j]}", correlations[:, i, j]) for i, j in pairs[:3]],
    }
    groups = {title: lines for title, lines in groups.items() if lines}
    count, xlabel = len(groups), lead_label(forecast.clock)
    figure, (panels,) = canvas.subplots((1, count), heading, marks, height=2, xlabel=xlabel)
    for panel, (title, lines) in zip(panels, groups.items(), strict=True):
        panel.label(title)
        draw_variables(panel, forecast.leads, lines, colours(results)[forecast.name])
        if title == "Correlation":
            panel.set(ylim=(-1, 1.6), yticks=[-1, -0.5, 0, 0.5, 1])
            panel.guide(0)
        else:
            panel.set_ylim(0, 1.4 * panel.dataLim.y1 or 1)
    return figure


def draw_variables(
    panel: Panel, leads: Integers, lines: Iterable[tuple[str, Floats]], colour: str
) -> None:
    """A few curves of one strategy. Colour belongs to strategies, so markers tell them apart."""
    key: dict[str, Style] = {}
    every = max(len(leads) // 6, 1)
    markers = zip("os^D", cycle([colour, "white"]), strict=False)
    for index, ((name, values), (marker, face)) in enumerate(zip(lines, markers, strict=False)):
        key[name] = {"color": colour, "linewidth": 1.1, "marker": marker, "mfc": face, "ms": 4}
        markevery = index * max(every // _MOST_CURVES, 1) % every, every
        panel.curve(leads, values, name, markevery=markevery, **key[name])
    panel.lead_axis(leads[-1])
    add_key(panel, key, panel.letters, fontsize=SMALL, labelspacing=0.3).set_in_layout(False)


def _own_ensemble(
    results: Results, name: str, date: Moment | None, last: int, detail: str
) -> tuple[Forecasts, str, dict[str, bool]]:
    """The model's ensemble from one start with its hidden variables, its heading and its marks."""
    equations = choices.calibration_of(results, name).equations
    cases = choices.versions(results, name)[0]
    if equations.deterministic and equations.initial:
        raise NotApplicable(f"{name} has no noise in its process, so no uncertainty grows.")
    (start,) = choices.example_starts(results, name, 1, None if date is None else [date])
    when = f"{styles.mode(cases.lookahead)} from {cases.clock.label(start)}"
    heading = f"{choices.subject(results, name)}: the model's own ensemble, {when}, {detail}"
    if choices.spread_from_errors(results, name):
        heading += ". Its forecasts have spread from past errors instead."
    (forecast,) = example_forecasts(results, cases, [start], last, own=True)
    return forecast, heading, styles.marks([cases])
