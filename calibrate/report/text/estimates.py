"""What tuning found: each strategy's parameters, and the likelihoods in the order of AIC."""

import math
from collections.abc import Sequence

from calibrate.filters import FILTERS, FilterSettings
from calibrate.forecast import Calibration, Interval
from calibrate.record import Record, Scaling
from calibrate.report.text.cells import Heading, Row, Table, number, significant
from calibrate.study.ranking import Ranking
from calibrate.study.results import Results
from calibrate.words import counted, listed

_MARKS = {"!": "on a bound", "?": "not identified", "=": "fixed"}


def estimates_table(results: Results, name: str) -> Table:
    """A row for each parameter, in the units that the model is written in."""
    folds = [fold[name].calibration for fold in results.folds]
    return table_of(results.calibration(name), name, results.record_of(name), folds)


def table_of(
    calibration: Calibration,
    name: str = "",
    record: Record | None = None,
    refits: Sequence[Calibration] = (),
) -> Table:
    """A row for each parameter of a calibration. Its `record` may know what a step is called."""
    rows = []

    def span(*values: float) -> str:
        return f"{significant(min(values), 3)} to {significant(max(values), 3)}"

    for parameter, value in calibration.parameters.items():
        bounds, interval = calibration.ranges.get(parameter), _interval_of(calibration, parameter)
        folds = [each.parameters[parameter] for each in refits]
        error = interval.standard_error if interval else None
        columns: dict[str | Heading, str] = {
            Heading("Parameter", f"parameters of {name}"): parameter,
            "Estimate": _estimate(calibration, parameter),
            Heading("Standard error", "standard\nerror"): significant(error, 2) if error else "",
            "95% interval": _limits(interval, value) if interval else "",
            "Across folds": span(*folds) if folds and bounds else "",
            Heading("Searched"): span(bounds.low, bounds.high) if bounds else "",
            "Finding": ", ".join(_findings(calibration, parameter)),
        }
        rows.append(Row(list(columns.values())))
    notes = [_units(calibration, record)]
    if calibration.tuned_with_lookahead:
        notes.append("Tuned with look-ahead.")
    if (score := calibration.score).descents > 1:
        notes.append(f"{score.descents_at_best} of {score.descents} descents ended here.")
    if calibration.ranges and not (calibration.uncertainty or calibration.score.converged):
        notes.append("There are no intervals, since the search has not converged.")
    elif calibration.uncertainty_method and not calibration.uncertainty:
        notes.append("There are no intervals, since the score is too rough to have a curvature.")
    return Table(list(columns) if rows else [], rows, note=" ".join(notes)).without_blanks()


def parameters_table(results: Results) -> Table:
    """The strategies' parameters side by side, with their intervals where there is room."""
    fits = {name: results.calibration(name) for name in results.strategies}
    if len(fits) == 1:
        return estimates_table(results, *fits)
    with_intervals, marked = len(fits) == 2, set()

    def cell(fit: Calibration, parameter: str) -> str:
        if parameter not in fit.parameters:
            return ""
        text, interval = _estimate(fit, parameter), _interval_of(fit, parameter)
        if with_intervals and interval:
            text += f" ({_limits(interval, fit.parameters[parameter])})"
        findings = _findings(fit, parameter)
        marks = [mark for mark, word in _MARKS.items() if any(word in each for each in findings)]
        marked.update(marks)
        return f"{text} {''.join(marks)}".strip()

    parameters = dict.fromkeys(name for fit in fits.values() for name in fit.parameters)
    rows = [Row([name, *(cell(fit, name) for fit in fits.values())]) for name in parameters]
    units: dict[str, list[str]] = {}
    for name, fit in fits.items():
        units.setdefault(_units(fit, results.record_of(name)), []).append(name)
    notes = [*units] if len(units) == 1 else [f"{listed(v)}: {k}" for k, v in units.items()]
    if with_intervals and any(fit.uncertainty for fit in fits.values()):
        notes.append("In brackets are 95% intervals.")
    if marked:
        key = (f"{mark} {word}" for mark, word in _MARKS.items() if mark in marked)
        notes.append(f"Marks: {', '.join(key)}.")
    headings: list[str | Heading] = ["Parameter", *(Heading(name, name) for name in fits)]
    return Table(headings, rows, len(headings), " ".join(notes))


def ranking_table(results: Results, ranking: Ranking) -> Table:
    """Each fit's own likelihood and AIC, and how far it is behind the best on the common rows."""
    rows, several = [], len(ranking.fits) > 1
    cut = any(number(e.aic) != number(results.calibration(e.name).aic) for e in ranking.fits)
    for fit in ranking.fits:
        calibration = results.calibration(fit.name)
        score, error = calibration.score, calibration.score.error
        value = number(calibration.log_likelihood) or "diverges"
        columns: dict[str | Heading, str] = {
            "Strategy": fit.name,
            Heading("Model"): calibration.model,
            "Filter": _filters(calibration),
            Heading("Values"): f"{score.starts:,}",
            Heading("Parameters"): str(len(calibration.ranges)),
            Heading("Log-likelihood", "log-\nlikelihood"): (
                value if score.converged else f"{value} (not converged)"
            ),
            Heading("Monte Carlo error", "Monte Carlo\nerror"): (
                "" if error is None else significant(error, 2)
            ),
            "AIC": number(calibration.aic),
            Heading("AIC on common rows", "AIC on\ncommon rows"): number(fit.aic) if cut else "",
            Heading("Behind the best", "behind\nthe best"): number(fit.behind) if several else "",
        }
        rows.append(Row(list(columns.values()), fit.name, calibration.tuned_with_lookahead))
    note = f"Fitted to {describe(ranking)}."
    if several:
        note += " A lower AIC is better."
    if cut:
        left_out = counted(ranking.left_out, "row")
        if results.record_of(ranking.fits[0].name).series:
            left_out = f"up to {left_out} of each series"
        note += f"\nThe ranking leaves out {left_out}, which not every model scores."
    return Table(list(columns), rows, 3, note).without_blanks()


def describe(ranking: Ranking) -> str:
    """The data of a ranking, as in "volume from 1871 to 1970"."""
    return f"{listed(ranking.columns)} from {' to '.join(ranking.period)}"


def _filters(calibration: Calibration) -> str:
    searched, confirmed = calibration.filter, calibration.score.confirmed_with
    assert isinstance(confirmed, FilterSettings)
    titles = dict.fromkeys(FILTERS[each.name].title for each in (searched, confirmed))
    return ", confirmed by ".join(titles)


def _units(calibration: Calibration, record: Record | None) -> str:
    unit, named = calibration.time_unit, record.number_unit if record else None
    clock = record.parts[0].clock if record else calibration.data.clock
    if unit == "step" and named and calibration.dt == clock.length:
        unit = named
    elif unit == "step" and clock.uneven:
        counted = clock.unit if clock.dated else named or "time unit"
        unit = f"step of {clock.length / calibration.dt:g} {counted}s"
    if calibration.scaling == Scaling.identity(len(calibration.columns)):
        return f"Rates are per {unit}. Units are the data's."
    return f"Rates are per {unit}. The model sees standardized columns."


def _interval_of(calibration: Calibration, parameter: str) -> Interval | None:
    return calibration.interval(parameter) if parameter in calibration.uncertainty else None


def _estimate(calibration: Calibration, parameter: str) -> str:
    value, interval = calibration.parameters[parameter], _interval_of(calibration, parameter)
    if parameter not in calibration.ranges:
        return significant(value, 10)
    return significant(value, _digits(value, interval.standard_error if interval else None, 4))


def _findings(calibration: Calibration, parameter: str) -> list[str]:
    if parameter not in calibration.ranges:
        return ["fixed"]
    findings = []
    for group in calibration.unidentified:
        if parameter in group:
            others = [name for name in group if name != parameter]
            apart = f" apart from {listed(others)}" if 0 < len(others) < 3 else ""
            findings.append(f"not identified{apart}")
    if parameter in calibration.on_bound:
        findings.append("on a bound")
    return findings


def _limits(interval: Interval, value: float) -> str:
    ends = interval.low, interval.high
    nearest = min((abs(end - value) for end in ends if end is not None), default=None)
    low, high = (end is not None and significant(end, _digits(end, nearest, 3)) for end in ends)
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "no limit"


def _digits(value: float, error: float | None, least: int) -> int:
    """Enough significant figures to show the first two of a value's error."""
    return max(least, math.ceil(math.log10(abs(value) / error)) + 1) if value and error else least
