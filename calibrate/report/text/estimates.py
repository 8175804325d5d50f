"""What tuning found: each strategy's parameters, and the likelihoods in the order of AIC."""

import math
from collections.abc import Sequence
from itertools import chain

from calibrate.filters import FILTERS, FilterSettings
from calibrate.forecast import Calibration, Interval
from calibrate.model.parameters import SPREAD
from calibrate.record import Record, Scaling
from calibrate.report.text.arrays import of_each_series, shape_of, summarized
from calibrate.report.text.cells import INTERVAL, Heading, Row, Table, number, significant
from calibrate.study.ranking import Ranking
from calibrate.study.results import Results
from calibrate.words import counted, listed

_MARKS = {"!": "on a bound", "?": "not identified", "=": "fixed"}
_ON_ARRAYS = "An array shows the span of its entries, which are all in best.json."
_ON_SERIES = "A row of several series shows their span. The page and `compare --full` list each."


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
    """A row for each parameter, or array of many. Its `record` may know what a step is called."""
    rows = []
    for label, entries in _rows_of(calibration).items():
        if len(entries) > 1:
            estimate, error, limits, finding = _of_array(calibration, entries)
            folds, bounds = [], None
        else:
            estimate, error, limits, finding = _of_one(calibration, label)
            bounds = calibration.ranges.get(label)
            varies = label not in _fixed(calibration)
            folds = [
                v for e in refits if varies and math.isfinite(v := e.reported.get(label, math.nan))
            ]
        columns: dict[str | Heading, str] = {
            Heading("Parameter", f"parameters of {name}"): label,
            "Estimate": estimate,
            Heading("Standard error", "standard\nerror"): error,
            "95% interval": limits,
            "Across folds": _span(folds, 3) if folds else "",
            Heading("Searched"): _span([bounds.low, bounds.high], 3) if bounds else "",
            "Finding": finding,
        }
        rows.append(Row(list(columns.values())))
    notes = [_units(calibration, record), *_on_summaries(calibration)]
    notes += _on_effects(calibration) + _on_priors(calibration, refits)
    if calibration.tuned_with_lookahead:
        notes.append("Tuned with look-ahead.")
    if (score := calibration.score).descents > 1:
        notes.append(f"{score.descents_at_best} of {score.descents} descents ended here.")
    if calibration.ranges and not (calibration.uncertainty or calibration.score.converged):
        notes.append("There are no intervals, since the search has not converged.")
    elif calibration.uncertainty_method and not calibration.uncertainty:
        notes.append("There are no intervals, since the score is too rough to have a curvature.")
    return Table(list(columns) if rows else [], rows, note=" ".join(notes)).without_blanks()


def series_table(results: Results, name: str) -> Table:
    """A row for each series with its own values, where those are too many for a row each."""
    fit = results.calibration(name)
    names = of_each_series(fit)
    rows = [
        Row([series, *(cell for entry in entries for cell in _of_one(fit, entry)[::2])])
        for series, *entries in zip(fit.series if names else (), *names.values(), strict=True)
    ]
    columns = (each for own in names for each in (Heading(own, own), INTERVAL))
    return Table([Heading("Series", f"series of {name}"), *columns], rows).without_blanks()


def _on_summaries(*fits: Calibration) -> list[str]:
    notes = []
    if any(summarized(each).keys() - of_each_series(each).keys() for each in fits):
        notes.append(_ON_ARRAYS)
    return [*notes, _ON_SERIES] if any(map(of_each_series, fits)) else notes


def _on_effects(calibration: Calibration) -> list[str]:
    notes = []
    for kind, subject in ("normal", "values"), ("lognormal", "logarithms"):
        if names := [name + SPREAD for name, own in calibration.per_series.items() if own == kind]:
            verb = "are deviations" if len(names) > 1 else "is the deviation"
            notes.append(f"{listed(names)} {verb} of the series' {subject}.")
    return notes


def _on_priors(calibration: Calibration, refits: Sequence[Calibration] = ()) -> list[str]:
    """A sentence for each prior, and one for the widths, which the `refits` choose anew."""
    notes = []
    for prior in calibration.priors.given:
        law = f"{prior.distribution}({', '.join(significant(e, 4) for e in prior.arguments)})"
        notes.append(f"{_owners(prior.parameters)} has the prior {law}.")
    groups = []
    for name, group in calibration.priors.shrinkage.items():
        widths = [each.priors.widths[name] for each in refits if name in each.priors.shrinkage]
        size = counted(len(group.parameters), "value")
        across = f"; {_span(widths, 3)} across folds" if widths else ""
        groups.append(f'{significant(group.width, 3)} for "{name}" ({size}{across})')
    if groups:
        notes.append(f"Shrinkage towards 0 has a width of {listed(groups)}.")
    return notes


def _owners(entries: Sequence[str]) -> str:
    return listed(list(dict.fromkeys(each.partition("[")[0] for each in entries)))


def _rows_of(calibration: Calibration) -> dict[str, list[str]]:
    """The label of each row, with the one parameter or the array's entries that it stands for."""
    arrays, by_series, rows = summarized(calibration), of_each_series(calibration), {}
    for parameter in calibration.reported:
        name, bracket, _ = parameter.partition("[")
        if bracket and name in by_series:
            rows[f"{name} ({len(calibration.series):,} series)"] = by_series[name]
        elif bracket and (entries := arrays.get(name)):
            shape = " \N{MULTIPLICATION SIGN} ".join(map(str, shape_of(entries)))
            rows[f"{name} ({shape})"] = entries
        else:
            rows[parameter] = [parameter]
    return rows


def _of_one(calibration: Calibration, parameter: str) -> tuple[str, str, str, str]:
    """The estimate, its standard error, its interval and any finding."""
    error, limits = "", ""
    if interval := _interval_of(calibration, parameter):
        limits = _limits(interval, calibration.reported[parameter])
        error = significant(interval.standard_error, 2) if interval.standard_error else ""
    findings = _findings(calibration, parameter)
    return _estimate(calibration, parameter), error, limits, ", ".join(findings)


def _of_array(calibration: Calibration, entries: list[str]) -> tuple[str, str, str, str]:
    """As `_of_one`, but with the span or the count of the entries."""
    intervals = [found for each in entries if (found := _interval_of(calibration, each))]
    errors = [each.standard_error for each in intervals if each.standard_error]
    clear = sum((each.low or 0) > 0 or (each.high or 0) < 0 for each in intervals)
    may_be_zero = entries not in of_each_series(calibration).values()
    marked = {
        "fixed": _fixed(calibration),
        "not identified": set(chain(*calibration.unidentified)),
        "on a bound": set(calibration.on_bound),
    }
    values = calibration.reported
    counts = {word: len(names.intersection(entries)) for word, names in marked.items()}
    return (
        _span([values[each] for each in entries], 3),
        _span(errors, 2) if errors else "",
        f"{clear} of {len(intervals)} leave out 0" if intervals and may_be_zero else "",
        ", ".join(f"{count} {word}" for word, count in counts.items() if count),
    )


def _span(values: Sequence[float], digits: int) -> str:
    return f"{significant(min(values), digits)} to {significant(max(values), digits)}"


def parameters_table(results: Results) -> Table:
    """The strategies' parameters side by side, with their intervals where there is room."""
    fits = {name: results.calibration(name) for name in results.strategies}
    if len(fits) == 1:
        return estimates_table(results, *fits)
    marked, bracketed = set(), False

    def cell(fit: Calibration, label: str, entries: list[str] | None) -> str:
        nonlocal bracketed
        if entries is None:
            return ""
        text, _, limits, finding = _of_array(fit, entries) if entries[1:] else _of_one(fit, label)
        if len(fits) == 2 and limits and len(entries) == 1:
            text, bracketed = f"{text} ({limits})", True
        marks = [mark for mark, word in _MARKS.items() if word in finding]
        marked.update(marks)
        return f"{text} {''.join(marks)}".strip()

    labelled = [(fit, _rows_of(fit)) for fit in fits.values()]
    rows = [
        Row([label, *(cell(fit, label, own.get(label)) for fit, own in labelled)])
        for label in dict.fromkeys(label for _, own in labelled for label in own)
    ]
    units: dict[str, list[str]] = {}
    for name, fit in fits.items():
        units.setdefault(_units(fit, results.record_of(name)), []).append(name)
    notes = [*units] if len(units) == 1 else [f"{listed(v)}: {k}" for k, v in units.items()]
    notes += _on_summaries(*fits.values())
    notes += dict.fromkeys(note for fit in fits.values() for note in _on_effects(fit))
    for name, fit in fits.items():
        if sentences := _on_priors(fit, [fold[name].calibration for fold in results.folds]):
            notes.append(f"In {name}: {' '.join(sentences)}")
    if bracketed:
        notes.append("In brackets are 95% intervals.")
    if marked:
        key = (f"{mark} {word}" for mark, word in _MARKS.items() if mark in marked)
        notes.append(f"Marks: {', '.join(key)}.")
    headings: list[str | Heading] = ["Parameter", *(Heading(name, name) for name in fits)]
    return Table(headings, rows, len(headings), " ".join(notes))


def ranking_table(results: Results, ranking: Ranking) -> Table:
    """Each fit's own likelihood and AIC, and how far it is behind the best on the common rows."""
    rows, several = [], len(ranking.fits) > 1
    priors = any(results.calibration(each.name).priors for each in ranking.fits)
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
            Heading("Parameters", "parameters" if priors else None): _count(calibration),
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
    if priors:
        note += " A parameter with a prior counts by the data's share in its precision."
    if cut:
        left_out = counted(ranking.left_out, "row")
        if results.record_of(ranking.fits[0].name).series:
            left_out = f"up to {left_out} of each series"
        note += f"\nThe ranking leaves out {left_out}, which not every model scores."
    return Table(list(columns), rows, 3, note).without_blanks()


def _count(calibration: Calibration) -> str:
    """The parameters that its AIC counts."""
    if not calibration.priors:
        return str(len(calibration.ranges))
    return number(calibration.effective_parameters, 1)


def describe(ranking: Ranking) -> str:
    """The data of a ranking, as in "volume from 1871 to 1970"."""
    return f"{listed(ranking.columns)} from {' to '.join(ranking.period)}"


def _filters(calibration: Calibration) -> str:
    searched, confirmed = calibration.filter, calibration.score.confirmed_with
    assert isinstance(confirmed, FilterSettings)
    titles = dict.fromkeys(FILTERS[each.name].title for each in (searched, confirmed))
    return ", confirmed by ".join(titles)


def _units(calibration: Calibration, record: Record | None) -> str:
    clock = record.parts[0].clock if record else calibration.data.clock
    unit, named = calibration.time_unit, clock.counts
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
    value, interval = calibration.reported[parameter], _interval_of(calibration, parameter)
    if math.isnan(value):
        return ""
    if parameter in _fixed(calibration):
        return significant(value, 10)
    return significant(value, _digits(value, interval.standard_error if interval else None, 4))


def _fixed(calibration: Calibration) -> set[str]:
    return calibration.estimates.keys() - calibration.ranges.keys()


def _findings(calibration: Calibration, parameter: str) -> list[str]:
    if parameter in calibration.derived:
        return ["derived"]
    if parameter in _fixed(calibration):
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
