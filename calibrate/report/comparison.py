"""The tables of a comparison: scores, paired differences and the verdict on each forecast."""

import math

from calibrate.report.choices import NotApplicable
from calibrate.report.tables import Row, Table, decimals, number
from calibrate.verification import Comparison, Contrast, Interval
from calibrate.verification.baselines import REFERENCE
from calibrate.verification.summary import SCORE_NAMES


def standings_table(comparison: Comparison | None) -> Table:
    if comparison is None:
        raise NotApplicable("There is no such comparison.")

    def horizon(found: Interval) -> tuple[str, str]:
        value, low, high = (
            f">{comparison.last_lead}" if math.isinf(lead) else number(lead, 1)
            for lead in (found.value, found.low, found.high)
        )
        return value, f"{low} to {high}" if low != high else ""

    names = list(dict.fromkeys(each.name for each in comparison.forecasts))
    scores = ("correlation", "rmse", "amplitude_ratio", "relative_entropy", "spread", "log_score")
    digits = dict.fromkeys(scores, 2) | dict.fromkeys(
        ["rmse", "spread"], _rmse_decimals(comparison)
    )
    rows = [
        Row(
            [
                each.name,
                *horizon(each.horizon),
                *(number(getattr(each, k), digits[k]) for k in scores),
            ],
            each.name,
            each.lookahead,
        )
        for each in sorted(comparison.forecasts, key=lambda e: (e.lookahead, names.index(e.name)))
    ]
    headings = ["Forecast", f"Horizon ({comparison.step}s)", "95% interval", "Correlation", "RMSE"]
    headings += ["Amplitude ratio", "Relative entropy", "Spread", "Log score"]
    return Table(headings, rows, note=f"Scores are at lead {comparison.lead}.")


def differences_table(comparison: Comparison | None) -> Table:
    if comparison is None:
        raise NotApplicable("There is no such comparison.")

    rows = [
        Row(
            [
                *(each.name, each.against),
                *(
                    _verdict(each.horizon, 1),
                    _verdict(each.rmse, _rmse_decimals(comparison) + 1),
                    _verdict(each.log_score, 3),
                ),
            ],
            each.name,
            each.lookahead,
        )
        for each in sorted(comparison.differences, key=lambda each: each.against != REFERENCE)
        if each.against == REFERENCE or comparison.recommended in (each.name, each.against, None)
    ]
    if not rows:
        raise NotApplicable("A single forecast has nothing to differ from.")
    scores = (f"{score} at lead {comparison.lead}" for score in ("RMSE", "Log score"))
    return Table(["Forecast", "Against", f"Horizon ({comparison.step}s)", *scores], rows, left=5)


def assessments_table(comparison: Comparison | None) -> Table:
    if comparison is None or not comparison.assessments:
        raise NotApplicable("These forecasts are not judged by a proper score.")
    digits = _rmse_decimals(comparison) + 1
    rows = [
        Row(
            [
                *(each.name, SCORE_NAMES[each.score], each.baseline or ""),
                _verdict(each.difference, 3 if each.score == "log_score" else digits),
                "none shown" if each.skilful_to is None else f"to lead {each.skilful_to}",
            ],
            each.name,
            each.lookahead,
        )
        for each in comparison.assessments
    ]
    headings = ["Forecast", "Judged by", "Best baseline", f"Difference at lead {comparison.lead}"]
    return Table([*headings, "Skill over climatology"], rows, left=5)


def _verdict(found: Contrast | None, digits: int) -> str:
    if found is None or math.isnan(found.value):
        return ""
    digits = max(digits - sum(abs(found.value) >= size for size in (1, 10)), 1)
    value, low, high = (
        "+" * (each > 0) + number(each, digits) for each in (found.value, found.low, found.high)
    )
    if not low:
        return value
    word = found.verdict.replace("no clear difference", "unclear")
    return f"{word}: {value} " + f"({low} to {high})".replace(" ", "\N{NO-BREAK SPACE}")


def _rmse_decimals(comparison: Comparison) -> int:
    errors = [each.rmse for each in comparison.forecasts if each.rmse > 0]
    return decimals(3 * min(errors, default=1))
