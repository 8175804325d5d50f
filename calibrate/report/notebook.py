"""Results as tables in a notebook."""

from calibrate.report.choices import recommended
from calibrate.report.templates import render
from calibrate.report.text import comparison, estimates
from calibrate.report.text.remarks import misfits
from calibrate.report.text.verdict import verdict
from calibrate.study.results import Results


def results_html(results: Results) -> str:
    """The answer, the scores, the likelihoods and the recommended strategy's estimates."""
    tables = [comparison.standings_table(results)] if results.cases else []
    tables += [estimates.ranking_table(results, each) for each in results.rankings]
    if (name := recommended(results)) in results.strategies:
        table = estimates.estimates_table(results, name)
        tables.append(table._replace(note=f"The parameters of {name}. {table.note}"))
    shown = [table.shown_in("page") for table in tables if table.rows]
    title, sentences = f"Results of {results.name}", verdict(results) + misfits(results)
    return render("notebook.html", title=title, sentences=sentences, tables=shown)
