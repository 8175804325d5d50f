"""How the uncertainties of observed and hidden variables grow together (Epstein and Fleming)."""

from collections.abc import Iterable
from itertools import combinations, cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.arrays import Floats, Integers
from calibrate.data import Moment
from calibrate.forecast import Forecasts
from calibrate.measures.ellipses import pair_ellipses, standardized
from calibrate.report import choices, curves
from calibrate.report.colours import INK, MUTED, colours
from calibrate.report.examples import example_forecasts
from calibrate.report.layout import Panel, Style, add_key, duration, lead_label, new_figure, shorten
from calibrate.report.options import figure_function
from calibrate.study.results import NotApplicable, Results

_MOST_CURVES = 4


@figure_function("one", subset=True)
def ellipse_figure(
    results: Results,
    strategy: str | None = None,
    lead: int | None = None,
    date: Moment | None = None,
) -> Figure:
    """Marginal and conditional 50% ellipses of two pairs of variables, hidden ones if possible.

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
    early = max(int(results.verified[0].leads[-1]) // 6, 1)
    lead = early if lead is None else choices.chosen_lead(results, lead)
    # Conditional ellipses need four variables, which the recommended model may not have.
    options = choices.exemplar(results, strategy), choices.featured(results, strategy)
    name = max(options, key=lambda name: choices.calibration_of(results, name).equations.size >= 4)
    forecast, heading, marks = _example(results, name, date, lead)
    assert forecast.covariance is not None
    names, colour = forecast.columns, colours(results)[forecast.name]
    if len(names) < 4:
        raise NotApplicable("Conditional ellipses need two pairs of variables.")
    observed = len(results.targets.columns)
    second = min(max(observed, 2), len(names) - 2)
    pairs = [0, 1], [second, second + 1]
    marginal: Style = {"color": colour, "linewidth": 1.7}
    conditional: Style = {"color": colour, "alpha": 0.25, "linewidth": 0}
    centres: Style = {"color": MUTED, "linewidth": 1.1, "linestyle": ":"}
    given: Style = {"color": INK, "marker": "D", "markersize": 5, "linestyle": ""}
    key: dict[str, Style | Patch] = {"marginal": marginal, "value given": given}
    key["conditional on the other panel's value"] = Patch(**conditional)
    key["path of its centre"] = centres
    heading += f", at a lead of {duration(lead, forecast.clock)}"
    figure, (panels,) = new_figure((1, 2), heading, marks, key, height=3.1)
    for here, there in (0, 1), (1, 0):
        panel, pair = panels[here], pairs[here]
        found = pair_ellipses(forecast.mean[0, -1], forecast.covariance[0, -1], pair, pairs[there])
        panel.set_box_aspect(1)
        panel.plot(*found.marginal.outline().T, label="marginal", **marginal)
        panel.fill(*found.conditional.outline().T, **conditional)
        x, y = found.conditional.outline().T
        panel.tabulate(x, {"conditional": y})
        panel.plot(*found.centres.outline().T, label="path of its centre", **centres)
        panel.plot(*found.conditional.centre, "+", color=colour)
        panels[there].plot(*found.given, zorder=3, label="value given", **given)
        title = "Hidden pair" if pair[0] >= observed else "Observed pair" * (pair[1] < observed)
        panel.label(title, x=names[pair[0]], y=names[pair[1]])
    return figure


@figure_function("one", subset=True)
def covariance_figure(
    results: Results, strategy: str | None = None, date: Moment | None = None
) -> Figure:
    """Standard deviations by lead within one forecast, and its strongest correlations.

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
    name, last = choices.exemplar(results, strategy), int(results.verified[0].leads[-1])
    forecast, heading, marks = _example(results, name, date, last)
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
    heading += ", in the model's units"
    count, xlabel = len(groups), lead_label(forecast.clock)
    figure, (panels,) = new_figure((1, count), heading, marks, height=2.3, xlabel=xlabel)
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
    looks = zip("os^D", cycle([colour, "white"]), strict=False)
    for index, ((name, values), (marker, face)) in enumerate(zip(lines, looks, strict=False)):
        key[name] = {"color": colour, "linewidth": 1.1, "marker": marker, "mfc": face, "ms": 4.5}
        markevery = index * max(every // _MOST_CURVES, 1) % every, every
        panel.plot(leads, values, markevery=markevery, label=name, **key[name])
    panel.lead_axis(leads[-1])
    add_key(panel, key, panel.letters - 8)


def _example(
    results: Results, name: str, date: Moment | None, last: int
) -> tuple[Forecasts, str, dict[str, bool]]:
    """A real-time forecast with its hidden variables, its heading and its marks."""
    equations = choices.calibration_of(results, name).equations
    cases = choices.versions(results, name)[0]
    if equations.deterministic and equations.initial:
        raise NotApplicable(f"{name} has no noise in its process, so no uncertainty grows.")
    (start,) = choices.example_starts(results, name, 1, None if date is None else [date])
    when = f"{curves.mode(cases.lookahead)} from {cases.clock.label(start)}"
    heading = f"{choices.subject(results, name)}, {when}"
    (forecast,) = example_forecasts(results, cases, [start], last, hidden=True)
    return forecast, heading, curves.marks([cases])
