"""Results as text. Tables go to stdout and notes to stderr; users' names are never markup."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from calibrate.files import strict_json

if TYPE_CHECKING:
    from calibrate.study.results import Results
    from calibrate.verification import Comparison, Contrast, Explanation, Standing


def say(text: str = "") -> None:
    _console().print(text, soft_wrap=True)


def note(text: str) -> None:
    _console(stderr=True).print(text, soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], *, left: int = 1) -> None:
    """The first `left` columns hold text, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    _console().print(table)
    say()


def present(results: "Results", *, as_json: bool, report: Path | None) -> None:
    if as_json:
        print(strict_json(results.to_dict()), end="")
    else:
        show_results(results)
    if report:
        from calibrate.report import write_report

        write_report(results, report)
        note(f"Wrote {report}")


def show_results(results: "Results") -> None:
    if results.fold_comparison:
        say(f"Cross-validation within the training period, {len(results.folds)} folds pooled")
        _show_standings(results.fold_comparison, {})
        _show_differences(results.fold_comparison)
        _show_assessments(results.fold_comparison)
        _show_parameter_spread(results)
        say("Validation")
    scores = {name: tuned.calibration.score for name, tuned in results.strategies.items()}
    confirmed = {
        name: _cell(score.confirmed) + "?" * (not score.converged) for name, score in scores.items()
    }
    _show_standings(results.comparison, confirmed)
    _show_differences(results.comparison)
    _show_assessments(results.comparison)
    for sentence in (
        *results.remarks,
        *[""] * bool(results.remarks),
        *results.comparison.summary(),
    ):
        say(sentence)


def show_explanation(explanation: "Explanation", columns: Sequence[str]) -> None:
    say(f"Dates most relevant to {explanation.start}, and their outcome at lead {explanation.lead}")
    show_table(
        ["date", "relevance", "similarity", "informativeness", *columns],
        [
            (each.date, each.relevance, each.similarity, each.informativeness, *each.outcome)
            for each in explanation.precedents
        ],
    )
    show_table(
        ["relevance forecast", "value", "fit", "agreement", "outlier influence", "asymmetry"],
        [tuple(vars(each).values()) for each in explanation.columns],
    )


def _show_standings(comparison: "Comparison", confirmed: dict[str, str]) -> None:
    standings = {(each.name, each.lookahead): each for each in comparison.forecasts}
    any_ahead = any(lookahead for _, lookahead in standings)

    def horizon(standing: "Standing | None") -> str:
        if standing is None or math.isnan(standing.horizon.value):
            return ""
        value = standing.horizon.value
        return f">{comparison.last_lead}" if math.isinf(value) else f"{value:.1f}"

    rows = []
    for (name, lookahead), each in standings.items():
        scores = each.correlation, each.rmse, each.amplitude_ratio, each.relative_entropy
        label = [name + "*" * lookahead, *[confirmed.get(name)] * bool(confirmed)]
        horizons = [
            *[horizon(standings.get((name, True)))] * any_ahead,
            horizon(standings.get((name, False))),
        ]
        if not lookahead and (name, True) in standings:
            label, horizons = ["  in real time", *[""] * bool(confirmed)], ["", ""]
        rows.append([*label, *horizons, *scores])
    show_table(
        [
            "forecast",
            *["confirmed\nscore"] * bool(confirmed),
            *["horizon*\nlook-ahead"] * any_ahead,
            *("horizon\nreal time", "corr.", "RMSE", "ampl.\nratio", "relative\nentropy"),
        ],
        rows,
    )
    say(f"Horizons are in {comparison.step}s. The last four columns are at lead {comparison.lead}.")
    if any_ahead:
        say("* Look-ahead: later data was used, so this is no forecast.")
    if len(confirmed) > 1:
        say("Confirmed scores are from training, and compare only for the same score and leads.")
    say()


def _show_differences(comparison: "Comparison") -> None:
    rows = [
        (
            each.name + "*" * each.lookahead,
            each.against,
            _verdict(each.horizon, 1),
            _verdict(each.rmse, 3),
            _verdict(each.log_score, 3),
        )
        for each in comparison.differences
        if each.against == "regression" or comparison.recommended in (each.name, each.against, None)
    ]
    if rows:
        title = "with look-ahead" if comparison.differences[0].lookahead else "in real time"
        show_table(
            [
                title,
                "against",
                "horizon",
                f"RMSE at {comparison.lead}",
                f"log score at {comparison.lead}",
            ],
            rows,
            left=2,
        )


def _show_assessments(comparison: "Comparison") -> None:
    from calibrate.verification.summary import SCORE_NAMES

    rows = [
        (
            each.name + "*" * each.lookahead,
            *(SCORE_NAMES[each.score], each.baseline, _verdict(each.difference, 3)),
            "none shown" if each.skilful_to is None else f"to lead {each.skilful_to}",
        )
        for each in comparison.assessments
    ]
    if rows:
        headings = ["forecast", "judged by", "best baseline", f"difference at {comparison.lead}"]
        show_table([*headings, "skill over climatology"], rows, left=3)


def _verdict(contrast: "Contrast | None", digits: int) -> str:
    if contrast is None or math.isnan(contrast.value):
        return ""
    word = {"no clear difference": "unclear"}.get(contrast.verdict, contrast.verdict)
    return f"{contrast.value:+.{digits}f} {word:7}"


def _show_parameter_spread(results: "Results") -> None:
    rows = []
    for name, tuned in results.strategies.items():
        for parameter in tuned.calibration.ranges:
            values = [fold[name].calibration.parameters[parameter] for fold in results.folds]
            rows.append(
                (name, parameter, min(values), max(values), tuned.calibration.parameters[parameter])
            )
    show_table(
        ["strategy", "parameter", "least of folds", "most of folds", "all training"], rows, left=2
    )


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:.3f}" if 1e-3 <= abs(value) < 1e6 or not value else f"{value:.1e}"
    return str(value)


def _console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # a file or a pipe has no edge to fold at
    return console
