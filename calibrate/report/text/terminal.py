"""What the terminal shows of a run, in order: one screen, or every table."""

from typing import TypeAlias

from calibrate.report.text import comparison, estimates, tables
from calibrate.report.text.arrays import matrix_tables
from calibrate.report.text.cells import Table
from calibrate.report.text.event_tables import event_skill_table
from calibrate.report.text.remarks import needs_attention, remarks
from calibrate.report.text.verdict import verdict
from calibrate.study.results import Results

Block: TypeAlias = Table | list[str]


def one_screen(results: Results) -> list[Block]:
    """The answer, the strategies, their parameters and what needs attention."""
    blocks: list[Block] = [verdict(results)]
    if results.cases or results.folds:
        blocks.append(comparison.overview_table(results, folds=not results.cases))
    blocks += _fits(results)
    return [*blocks, estimates.parameters_table(results), needs_attention(results)]


def every_table(results: Results) -> list[Block]:
    """The answer, and then all the tables and remarks."""
    blocks: list[Block] = [verdict(results)]
    builders = (
        comparison.standings_table,
        comparison.assessments_table,
        comparison.differences_table,
    )
    if results.cases:
        blocks += [build(results) for build in (*builders, event_skill_table)]
    if results.folds:
        blocks.append([f"Cross-validation within training, {len(results.folds)} folds pooled:"])
        blocks += [build(results, folds=True) for build in builders]
    blocks += _fits(results)
    for name, tuned in results.strategies.items():
        blocks += [
            estimates.estimates_table(results, name),
            estimates.series_table(results, name),
            *matrix_tables(tuned.calibration, name),
        ]
    caution = [tables.CONFIRMED_SCORES] if results.cases and tables.scored_apart(results) else []
    return [*blocks, caution + remarks(results)]


def _fits(results: Results) -> list[Table]:
    """The likelihoods, and the other scores in training if no forecast was verified."""
    found = [estimates.ranking_table(results, each) for each in results.rankings]
    if not (
        results.cases or all(each.calibration.by_likelihood for each in results.strategies.values())
    ):
        caution = tables.CONFIRMED_SCORES if tables.scored_apart(results) else ""
        found.append(tables.strategies_table(results)._replace(note=caution))
    return found
