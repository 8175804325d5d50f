"""Results and calibrations as tables in a notebook."""

from collections.abc import Sequence

from calibrate.forecast import Calibration
from calibrate.report import comparison, estimates
from calibrate.report.cells import Table, measured
from calibrate.report.choices import recommended
from calibrate.report.remarks import misfits
from calibrate.report.templates import render
from calibrate.study.results import Results
from calibrate.verification.summary import SYNTHETIC


def results_html(results: Results) -> str:
    """The answer, the scores, the likelihoods and the recommended strategy's estimates."""
    tables = [comparison.standings_table(results)] if results.cases else []
    tables += [estimates.ranking_table(results, each) for each in results.rankings]
    if (name := recommended(results)) in results.strategies:
        table = estimates.estimates_table(results, name)
        tables.append(table._replace(note=f"The parameters of {name}. {table.note}"))
    return _html(f"Results of {results.name}", results.summary() + misfits(results), tables)


def calibration_html(fit: Calibration) -> str:
    score = fit.score
    noun = f"{score.name} at leads {', '.join(map(str, score.leads))}"
    sentences = [
        f"Trained on {', '.join(fit.columns)} from {' to '.join(fit.data.training)}.",
        f"Confirmed {noun if score.leads else 'log-likelihood'}: "
        f"{measured(score.confirmed) or 'diverges'}.",
    ]
    if fit.data.synthetic:
        sentences.append(SYNTHETIC)
    return _html(f"Strategy {fit.strategy} ({fit.model})", sentences, [estimates.table_of(fit)])


def _html(title: str, sentences: Sequence[str], tables: Sequence[Table]) -> str:
    shown = [table.shown_in("page") for table in tables if table.rows]
    return render("notebook.html", title=title, sentences=sentences, tables=shown)
