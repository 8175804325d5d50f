"""The page's tables, as plain text cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calibrate.data import Scaling
from calibrate.inference.profiles import Profile
from calibrate.measures import amplitude, mjo_phase
from calibrate.report.choices import (
    NotApplicable,
    featured,
    subject,
    versions,
)
from calibrate.report.sheet import figures
from calibrate.study.results import Results


class Row(NamedTuple):
    """`forecast` gives the row that forecast's colour, and `lookahead` its mark."""

    cells: Sequence[str]
    forecast: str | None = None
    lookahead: bool = False


class Table(NamedTuple):
    """The first `left` columns hold text, and the rest numbers."""

    headings: Sequence[str]
    rows: Sequence[Row]
    left: int = 1
    note: str = ""


def number(value: float | None, digits: int = 2) -> str:
    """With fixed decimals, and blank if unknown."""
    if value is None or math.isnan(value):
        return ""
    if abs(value) >= 1e6 or digits > 6:
        return figures(value, 4)
    return f"{value:z.{digits}f}".replace("-", "\N{MINUS SIGN}")


def decimals(size: float) -> int:
    """Enough of them for three figures in a number of this size, whatever the data's units."""
    return max(2 - math.floor(math.log10(size)), 0) if 0 < size < math.inf else 2


def strategies_table(results: Results) -> Table:
    rows = []
    for name, tuned in results.strategies.items():
        calibration = tuned.calibration
        start, score = calibration.start, calibration.score
        confirmed = "diverges" if score.confirmed is None else number(score.confirmed, 3)
        cells = [
            *(name, calibration.model),
            "raw" if start.method == "raw" else f"SSA, {start.modes} of {start.window} modes",
            *(score.name, ", ".join(map(str, score.leads))),
            *(f"{score.trials:,}", confirmed + " (not converged)" * (not score.converged)),
        ]
        rows.append(Row(cells, name, calibration.lookahead))
    if not rows:
        raise NotApplicable("Nothing was tuned.")
    headings = ["Strategy", "Model", "Start", "Score", "Leads", "Trials", "Confirmed score"]
    return Table(headings, rows, left=5)


def parameters_table(results: Results, name: str) -> Table:
    calibration = results.calibration(name)
    profiles = {each.parameter: each for each in results.strategies[name].profiles}

    def span(*values: float) -> str:
        return f"{figures(min(values), 3)} to {figures(max(values), 3)}"

    rows = []
    for parameter, value in calibration.parameters.items():
        bounds, profile = calibration.ranges.get(parameter), profiles.get(parameter)
        findings = ["fixed"] * (bounds is None)
        if profile:
            findings.append(_finding(profile))
        findings += ["on a bound"] * (parameter in calibration.on_bound)
        cells = [parameter, ", ".join(findings), figures(value, 3)]
        cells.append(span(profile.low, profile.high) if profile else "")
        cells.append(span(bounds.low, bounds.high) if bounds else "")
        if results.folds:
            values = [fold[name].calibration.parameters[parameter] for fold in results.folds]
            cells.append(span(*values) if bounds else "")
        rows.append(Row(cells))
    headings = ["Parameter", "Finding", "Value", "About as good", "Searched"]
    note = f"Rates are per {calibration.time_unit}."
    standardized = calibration.scaling != Scaling.identity(len(calibration.columns))
    note += " The model sees standardized columns." if standardized else " Units are the data's."
    note += " Tuned with look-ahead." * calibration.lookahead
    return Table(headings + ["Across folds"] * bool(results.folds), rows, left=2, note=note)


def phases_table(results: Results) -> Table:
    name, skill, lead = featured(results), results.skill, results.lead
    forecasts = versions(results, name)
    if not forecasts[0].is_mjo:
        raise NotApplicable("Phases are defined for an MJO index alone.")
    skill = skill[(skill["forecast"] == name) & (skill["lead"] == lead)]
    cases = forecasts[0].select(leads=[lead])
    known = cases.known[:, 0]
    ends = {
        "start": ("start_phase_{}", cases.initial[known]),
        "end (uses the outcome)": ("end_phase_{}_uses_outcome", cases.observed[known, 0]),
    }
    rows = []
    for end, (pattern, states) in ends.items():
        for score, label in ("correlation", "Correlation"), ("rmse", "RMSE"):
            for each in forecasts:
                values = skill[skill["lookahead"] == each.lookahead].set_index("subset")[score]
                cells = [number(values.get(pattern.format(phase))) for phase in range(1, 9)]
                rows.append(Row([label, end, *cells], lookahead=each.lookahead))
        states = states[np.isfinite(states).all(axis=1)]
        strong, phases = amplitude(states) > results.strong, mjo_phase(states)
        groups = (strong[phases == phase] for phase in range(1, 9))
        shares = [f"{group.mean():.0%}" if group.size else "" for group in groups]
        rows.append(Row(["Strong events", end, *shares]))
    return Table(
        ["", "Phase at the", *"12345678"], rows, 2, f"{subject(results, name)}, at lead {lead}."
    )


def _finding(profile: Profile) -> str:
    if profile.tied:
        others = (name for name in profile.tied if name != profile.parameter)
        return f"determined only together with {', '.join(others)}"
    if not profile.constrained:
        return "not constrained"
    if profile.low <= profile.values[0]:
        return "constrained from above"
    return "constrained from below" if profile.high >= profile.values[-1] else "constrained"
