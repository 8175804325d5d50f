"""What tuning found: each strategy's parameters, and the likelihoods in the order of AIC."""

from calibrate.data import Record, Scaling
from calibrate.filters import FILTERS, FilterSettings
from calibrate.forecast import Calibration
from calibrate.inference.profiles import Profile
from calibrate.report.cells import Heading, Row, Table, listed, number, significant
from calibrate.study.ranking import Ranking
from calibrate.study.results import Results


def estimates_table(results: Results, name: str) -> Table:
    """A row for each parameter, in the units that the model is written in."""
    calibration = results.calibration(name)
    profiles = {each.parameter: each for each in results.strategies[name].profiles}

    def span(*values: float) -> str:
        return f"{significant(min(values), 3)} to {significant(max(values), 3)}"

    rows = []
    for parameter, value in calibration.parameters.items():
        bounds, profile = calibration.ranges.get(parameter), profiles.get(parameter)
        findings = ["fixed"] * (bounds is None)
        if profile:
            findings.append(_finding(profile))
        findings += ["on a bound"] * (parameter in calibration.on_bound)
        folds = [fold[name].calibration.parameters[parameter] for fold in results.folds]
        columns: dict[str | Heading, str] = {
            Heading("Parameter", f"parameters of {name}"): parameter,
            "Estimate": significant(value, 4 if bounds else 10),
            Heading("About as good"): span(profile.low, profile.high) if profile else "",
            "Across folds": span(*folds) if folds and bounds else "",
            Heading("Searched"): span(bounds.low, bounds.high) if bounds else "",
            "Finding": ", ".join(findings),
        }
        rows.append(Row(list(columns.values())))
    note = _units(calibration, results.record_of(name))
    note += " Tuned with look-ahead." * calibration.tuned_with_lookahead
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


def _units(calibration: Calibration, record: Record) -> str:
    unit, clock = calibration.time_unit, record.parts[0].clock
    if unit == "step" and record.number_unit and calibration.dt == clock.length:
        unit = record.number_unit
    elif unit == "step" and clock.uneven:
        counted = clock.unit if clock.dated else record.number_unit or "time unit"
        unit = f"step of {clock.length / calibration.dt:g} {counted}s"
    if calibration.scaling == Scaling.identity(len(calibration.columns)):
        return f"Rates are per {unit}. Units are the data's."
    return f"Rates are per {unit}. The model sees standardized columns."


def _finding(profile: Profile) -> str:
    if profile.tied:
        others = (name for name in profile.tied if name != profile.parameter)
        return f"determined only together with {', '.join(others)}"
    if not profile.constrained:
        return "not constrained"
    if profile.low <= profile.values[0]:
        return "constrained from above"
    return "constrained from below" if profile.high >= profile.values[-1] else "constrained"
