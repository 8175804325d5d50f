"""The tables of a comparison: scores, paired differences and the verdict on each forecast.

With `folds`, each is that of the pooled cross-validation. A table may have no rows.
"""

import math
from collections.abc import Sequence

from calibrate.report.cells import Heading, Row, Table, decimals, measured, number
from calibrate.report.summary import SCORE_NAMES
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import BASELINES, Comparison, Contrast, Difference

_INTERVAL = Heading("95% interval")
_SCORES: dict[str, str | Heading] = {
    "correlation": Heading("Correlation", "corr."),
    "rmse": "RMSE",
    "amplitude_ratio": Heading("Amplitude ratio", "ampl.\nratio"),
    "relative_entropy": Heading("Relative entropy", "relative\nentropy"),
    "spread": Heading("Spread"),
    "log_score": Heading("Log score"),
}


def standings_table(results: Results, *, folds: bool = False) -> Table:
    """Each forecast's horizon and scores. Its real-time row follows its look-ahead one."""
    comparison, digits = _comparison(results, folds)
    tuned, lead = {} if folds else results.strategies, comparison.lead
    scores = {name: each.calibration.score for name, each in tuned.items()}
    confirmed = {
        name: measured(e.confirmed) + "?" * (not e.converged) for name, e in scores.items()
    }

    def reach(lead: float) -> str:
        return f">{comparison.last_lead}" if math.isinf(lead) else number(lead, 1)

    horizons = {(e.name, e.lookahead): reach(e.horizon.value) for e in comparison.forecasts}
    rows = []
    for each in comparison.forecasts:
        name, low, high = each.name, reach(each.horizon.low), reach(each.horizon.high)
        both = [confirmed.get(name, ""), *(horizons.get((name, e), "") for e in (True, False))]
        repeated = not each.lookahead and (name, True) in horizons
        cells = [name, *([""] * 3 if repeated else both)]
        cells += [reach(each.horizon.value), f"{low} to {high}" if low != high else ""]
        for score in _SCORES:
            value = getattr(each, score)
            cells.append(number(value, digits if score in ("rmse", "spread") else 3))
        rows.append(Row(cells, name, each.lookahead))
    headings = [
        Heading(None, "confirmed\nscore" if confirmed else None),
        Heading(None, "horizon*\nlook-ahead" if any(row.lookahead for row in rows) else None),
        Heading(None, "horizon\nreal time"),
        Heading("Horizon"),
    ]
    note = f"Horizons are in {comparison.step}s. Correlation and the rest are at lead {lead}."
    if set((results.fold_cases if folds else results.cases)[0].scaling.deviation) != {1.0}:
        note += " Errors are in standard deviations of the training period."
    return Table(["Forecast", *headings, _INTERVAL, *_SCORES.values()], rows, note=note)


def differences_table(results: Results, *, folds: bool = False) -> Table:
    """For the terminal: each forecast against the baselines, and the best against the others."""
    comparison, digits = _comparison(results, folds)
    pairs = [
        each
        for each in sorted(comparison.differences, key=lambda each: each.against not in BASELINES)
        if each.against in BASELINES or comparison.recommended in (each.name, each.against, None)
    ]
    return _paired(comparison, digits, pairs)


def baselines_table(results: Results, *, folds: bool = False) -> Table:
    """Each forecast against the regression and, where there is guidance, the two of that."""
    comparison, digits = _comparison(results, folds)
    pairs = [each for each in comparison.differences if each.against in BASELINES]
    return _paired(comparison, digits, sorted(pairs, key=lambda each: each.against))


def pairs_table(results: Results, *, lookahead: bool, folds: bool = False) -> Table:
    """Every pair of forecasts of one kind, baselines aside."""
    comparison, digits = _comparison(results, folds)
    pairs = (*comparison.differences, *comparison.lookahead_differences)
    kept = [each for each in pairs if each.lookahead == lookahead and each.against not in BASELINES]
    return _paired(comparison, digits, kept)


def _paired(comparison: Comparison, digits: int, pairs: Sequence[Difference]) -> Table:
    rows = []
    for each in pairs:
        cells = [each.name, each.against, *verdict_cells(each.horizon, 1)]
        cells += [*verdict_cells(each.rmse, digits), *verdict_cells(each.log_score, 3)]
        rows.append(Row(cells, each.name, each.lookahead))
    mode = "with look-ahead" if rows and rows[0].lookahead else "in real time"
    horizon = Heading(f"Horizon ({comparison.step}s)", "horizon")
    scores = horizon, f"RMSE at {comparison.lead}", f"Log score at {comparison.lead}"
    headings = [heading for score in scores for heading in (score, _INTERVAL)]
    endless = {each.name for each in comparison.forecasts if math.isinf(each.horizon.value)}
    capped = any(endless & {each.name, each.against} for each in pairs)
    note = f"A horizon beyond the last lead counts as {comparison.last_lead}." * capped
    return Table([Heading("Forecast", mode), "Against", *headings], rows, 8, note)


def assessments_table(results: Results, *, folds: bool = False) -> Table:
    """The forecasts that are judged by a proper score, each against its best baseline."""
    comparison, digits = _comparison(results, folds)
    rows = []
    for each in comparison.assessments:
        cells = [each.name, SCORE_NAMES[each.score], each.baseline or ""]
        cells += verdict_cells(each.difference, 3 if each.score == "log_score" else digits)
        cells.append("none shown" if each.skilful_to is None else f"to lead {each.skilful_to}")
        rows.append(Row(cells, each.name, each.lookahead))
    headings = ["Forecast", "Judged by", "Best baseline", f"Difference at {comparison.lead}"]
    return Table([*headings, _INTERVAL, "Skill over climatology"], rows, left=6)


def _comparison(results: Results, folds: bool) -> tuple[Comparison, int]:
    """The comparison, and the decimals that suit errors in its units."""
    if (comparison := results.fold_comparison if folds else results.comparison) is None:
        raise NotApplicable("The study has no cross-validation.")
    errors = [each.rmse for each in comparison.forecasts if each.rmse > 0]
    return comparison, decimals(3 * min(errors, default=1)) + 1


def verdict_cells(found: Contrast | None, digits: int) -> tuple[str, str]:
    """Two cells: the difference with what it means, and its interval."""
    if found is None or math.isnan(found.value):
        return "", ""
    digits = max(digits - sum(abs(found.value) >= size for size in (1, 10)), 1)
    value, low, high = (
        "+" * (each > 0) + number(each, digits) for each in (found.value, found.low, found.high)
    )
    word = found.verdict.replace("no clear difference", "unclear")
    return f"{value} {word}", f"{low} to {high}" if low else ""
