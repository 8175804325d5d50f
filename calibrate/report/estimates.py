"""What tuning found: each strategy's parameters, and the likelihoods in the order of AIC."""

import math
from collections.abc import Sequence

from calibrate.data import Record, Scaling
from calibrate.filters import FILTERS, FilterSettings
from calibrate.forecast import Calibration, Interval
from calibrate.report.cells import Heading, Row, Table, listed, number, significant
from calibrate.study.ranking import Ranking
from calibrate.study.results import Results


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
    """The same for a calibration alone. Its `record` may know what a step is called."""
    rows, on_bound = [], calibration.on_bound

    def span(*values: float) -> str:
        return f"{significant(min(values), 3)} to {significant(max(values), 3)}"

    for parameter, value in calibration.parameters.items():
        bounds, interval = calibration.ranges.get(parameter), calibration.uncertainty.get(parameter)
        findings = ["fixed"] * (bounds is None) + _unidentified(calibration, parameter)
        findings += ["on a bound"] * (parameter in on_bound)
        folds = [each.parameters[parameter] for each in refits]
        error = interval.standard_error if interval else None
        columns: dict[str | Heading, str] = {
            Heading("Parameter", f"parameters of {name}"): parameter,
            "Estimate": significant(value, _digits(value, error, 4) if bounds else 10),
            Heading("Standard error", "standard\nerror"): significant(error, 2) if error else "",
            "95% interval": _interval(interval, value) if interval else "",
            "Across folds": span(*folds) if folds and bounds else "",
            Heading("Searched"): span(bounds.low, bounds.high) if bounds else "",
            "Finding": ", ".join(findings),
        }
        rows.append(Row(list(columns.values())))
    note = _units(calibration, record)
    note += " Tuned with look-ahead." * calibration.tuned_with_lookahead
    if calibration.ranges and not (calibration.uncertainty or calibration.score.converged):
        note += " There are no intervals, since the search has not converged."
    elif calibration.uncertainty_method and not calibration.uncertainty:
        note += " There are no intervals, since the score is too rough to have a curvature."
    return Table(list(columns) if rows else [], rows, note=note).without_blanks()


def ranking_table(results: Results, ranking: Ranking) -> Table:
    """Each fit's own likelihood and AIC, and how far it is behind the best on the common rows."""
    rows, several = [], len(ranking.fits) > 1
    cut = any(number(e.aic) != number(results.calibration(e.name).aic) for e in ranking.fits)
    for fit in ranking.fits:
        calibration = results.calibration(fit.name)
        score, error = calibration.score, calibration.score.error
        value = number(calibration.log_likelihood) or "diverges"
        cells = [fit.name, calibration.model, _filters(calibration), f"{score.starts:,}"]
        cells += [str(len(calibration.ranges)), value + " (not converged)" * (not score.converged)]
        cells += ["" if error is None else significant(error, 2), number(calibration.aic)]
        cells += [number(fit.aic) * cut, number(fit.behind) * several]
        rows.append(Row(cells, fit.name, calibration.tuned_with_lookahead))
    headings: list[str | Heading] = ["Strategy", Heading("Model"), "Filter", Heading("Values")]
    headings += [Heading("Parameters"), Heading("Log-likelihood", "log-\nlikelihood")]
    headings += [Heading("Monte Carlo error", "Monte Carlo\nerror"), "AIC"]
    headings += [
        Heading("AIC on common rows", "AIC on\ncommon rows"),
        Heading("Behind the best", "behind\nthe best"),
    ]
    note = f"Fitted to {describe(ranking)}." + " A lower AIC is better." * several
    if cut:
        first = "row" if ranking.left_out == 1 else f"{ranking.left_out} rows"
        first += " of each series" * bool(results.record_of(ranking.fits[0].name).series)
        note += f"\nThe ranking leaves out the first {first}, which not every model scores."
    return Table(headings, rows, 3, note).without_blanks()


def describe(ranking: Ranking) -> str:
    """As in "volume from 1871 to 1970"."""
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


def _unidentified(calibration: Calibration, parameter: str) -> list[str]:
    for group in calibration.unidentified:
        if parameter in group:
            others = [name for name in group if name != parameter]
            return ["not identified" + f" apart from {listed(others)}" * (0 < len(others) < 3)]
    return []


def _interval(interval: Interval, value: float) -> str:
    ends = interval.low, interval.high
    nearest = min((abs(end - value) for end in ends if end is not None), default=None)
    low, high = (end is not None and significant(end, _digits(end, nearest, 3)) for end in ends)
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "no limit"


def _digits(value: float, error: float | None, least: int) -> int:
    """Enough significant figures to show the first two of a value's error."""
    return max(least, math.ceil(math.log10(abs(value) / error)) + 1) if value and error else least
