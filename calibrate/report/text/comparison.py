"""The tables of a comparison: scores, paired differences and the verdict on each forecast.

With `folds`, each is that of the pooled cross-validation. A table may have no rows.
"""

import math
from collections.abc import Sequence

from calibrate.report.text.cells import INTERVAL, Heading, Row, Table, decimals, measured, number
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import BASELINES, Assessment, Comparison, Contrast, Difference
from calibrate.verification.baselines import GUIDED, REFERENCE
from calibrate.verification.summary import SCORE_NAMES

_INTERVAL = Heading(INTERVAL)
_HORIZONS = Heading(None, "horizon*\nlook-ahead"), Heading(None, "horizon\nreal time")
_SCORES: dict[str, str | Heading] = {
    "correlation": Heading("Correlation", "corr."),
    "rmse": "RMSE",
    "amplitude_ratio": Heading("Amplitude ratio", "ampl.\nratio"),
    "relative_entropy": Heading("Relative entropy", "relative\nentropy"),
    "spread": Heading("Spread"),
    "log_score": Heading("Log score"),
}


def overview_table(results: Results, *, folds: bool = False) -> Table:
    """For the terminal: a row for each forecast, and for the baselines that they must beat."""
    comparison, digits = _comparison(results, folds)
    standings = {(each.name, each.lookahead): each for each in comparison.forecasts}
    assessments = {each.name: each for each in comparison.assessments}
    names = list(dict.fromkeys(name for name, _ in standings))
    needed = {REFERENCE, *GUIDED, *(each.baseline for each in assessments.values())}
    rows = []
    for name in (each for each in names if each not in BASELINES or each in needed):
        ahead, real_time = standings.get((name, True)), standings.get((name, False))
        posed = ahead or standings[name, False]
        cells = [_reach(comparison, e.horizon.value) if e else "" for e in (ahead, real_time)]
        cells += [number(posed.correlation, 3), number(posed.rmse, digits)]
        cells += [number(posed.amplitude_ratio, 3), number(posed.log_score, 3)]
        rows.append(Row([name, *cells, _judgement(assessments.get(name))], name, posed.lookahead))
    scores = [_SCORES[each] for each in ("correlation", "rmse", "amplitude_ratio")]
    mode = "look-ahead" if any(e.lookahead for e in assessments.values()) else "in real time"
    judged = Heading(None, f"{mode}\nvs. baselines")
    headings = ["Forecast", *_HORIZONS, *scores, Heading(None, "log\nscore"), judged]
    return Table(headings, rows, note=_on_units(results, folds)).without_blanks()


def _judgement(assessment: Assessment | None) -> str:
    """In a word, how a forecast does against the baselines over the leads within its horizon."""
    if assessment is None or assessment.difference is None or assessment.rmse is None:
        return ""
    if objection := assessment.objection:
        return {"unskilful": "no skill", "beaten": "worse", "unproven": "unclear"}.get(
            objection, objection
        )
    verdicts = {each.verdict for each in (assessment.difference, assessment.rmse) if each.clear}
    return "mixed" if len(verdicts) > 1 else next(iter(verdicts), "unclear")


def standings_table(results: Results, *, folds: bool = False) -> Table:
    """Each forecast's horizon and scores. Its real-time row follows its look-ahead one."""
    comparison, digits = _comparison(results, folds)
    confirmed = {}
    if not folds:
        for name, tuned in results.strategies.items():
            score = tuned.calibration.score
            confirmed[name] = measured(score.confirmed) + ("" if score.converged else "?")
    horizons = {
        (each.name, each.lookahead): _reach(comparison, each.horizon.value)
        for each in comparison.forecasts
    }
    rows = []
    for each in comparison.forecasts:
        name = each.name
        low, high = (_reach(comparison, end) for end in (each.horizon.low, each.horizon.high))
        both = [confirmed.get(name, ""), *(horizons.get((name, e), "") for e in (True, False))]
        repeated = not each.lookahead and (name, True) in horizons
        cells = [name, *(["", "", ""] if repeated else both)]
        cells += [horizons[name, each.lookahead], f"{low} to {high}" if low != high else ""]
        cells += [
            number(getattr(each, key), digits if key in ("rmse", "spread") else 3)
            for key in _SCORES
        ]
        rows.append(Row(cells, name, each.lookahead))
    ahead, real_time = _HORIZONS
    headings = [
        Heading(None, "confirmed\nscore" if confirmed else None),
        ahead if any(row.lookahead for row in rows) else Heading(None),
        real_time,
        Heading("Horizon"),
    ]
    note = _on_units(results, folds)
    return Table(["Forecast", *headings, _INTERVAL, *_SCORES.values()], rows, note=note)


def _reach(comparison: Comparison, horizon: float) -> str:
    return f">{comparison.last_lead}" if math.isinf(horizon) else number(horizon, 1)


def _on_units(results: Results, folds: bool) -> str:
    found, _ = _comparison(results, folds)
    note = f"Horizons are in {found.step}s. Correlation and the rest are at lead {found.lead}."
    if set((results.fold_cases if folds else results.cases)[0].scaling.deviation) != {1.0}:
        note += " Errors are in standard deviations of the training period."
    return note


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
    note = f"A horizon beyond the last lead counts as {comparison.last_lead}." if capped else ""
    return Table([Heading("Forecast", mode), "Against", *headings], rows, 8, note)


def assessments_table(results: Results, *, folds: bool = False) -> Table:
    """Each forecast against its best baseline, over the leads within its horizon."""
    comparison, digits = _comparison(results, folds)
    rows = []
    for each in comparison.assessments:
        first, last = each.leads
        leads = f"{first} to {last}" if last > first else str(last)
        cells = [each.name, each.baseline or "", leads, SCORE_NAMES[each.score]]
        cells += verdict_cells(each.difference, 3 if each.score == "log_score" else digits)
        cells += verdict_cells(each.rmse, digits)
        cells.append("none" if each.skilful_to is None else str(each.skilful_to))
        rows.append(Row(cells, each.name, each.lookahead))
    headings: list[str | Heading] = ["Forecast", "Baseline", "Leads"]
    headings += [Heading("Judged by", "judged\nby"), "Difference", _INTERVAL]
    headings += [Heading("Difference in RMSE", "difference\nin RMSE"), _INTERVAL]
    headings += [Heading("Skill to lead", "skill\nuntil")]
    return Table(headings, rows, left=8).without_blanks()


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
        ("+" if each > 0 else "") + number(each, digits)
        for each in (found.value, found.low, found.high)
    )
    word = found.verdict.replace("no clear difference", "unclear")
    return f"{value} {word}", f"{low} to {high}" if low else ""
