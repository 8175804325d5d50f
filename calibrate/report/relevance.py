"""The past cases behind one forecast of the relevance baseline, as tables."""

import numpy as np

from calibrate.report.choices import calibration_of, contenders, example_starts, recommended
from calibrate.report.tables import Row, Table, decimals, number
from calibrate.study.results import Results
from calibrate.verification import Explanation, explain


def precedents_table(results: Results) -> Table:
    found = _explanation(results)
    rows = [
        Row(
            [
                each.date,
                *map(number, (each.relevance, each.similarity, each.informativeness)),
                *(_in_column(results, *outcome) for outcome in enumerate(each.outcome)),
            ],
            lookahead=results.calibration(recommended(results)).data.lookahead,
        )
        for each in found.precedents
    ]
    outcomes = (f"{column} at lead {found.lead}" for column in results.record.columns)
    headings = ["Past start", "Relevance", "Similarity", "Informativeness", *outcomes]
    return Table(headings, rows, note=f"The forecast starts at {found.start}.")


def fit_table(results: Results) -> Table:
    found, record = _explanation(results), results.record
    observed = record.at(np.array(record.clock.step(found.start) + found.lead))
    rows = [
        Row(
            [
                each.column,
                *(_in_column(results, index, value) for value in (each.forecast, observed[index])),
                *(number(part, 3) for part in (each.fit, each.agreement, each.outlier_influence)),
                number(each.asymmetry, 3),
            ],
            lookahead=results.calibration(recommended(results)).data.lookahead,
        )
        for index, each in enumerate(found.columns)
    ]
    headings = ["Forecast", "Observed", "Fit", "Agreement", "Outlier influence", "Asymmetry"]
    return Table(["Column", *headings], rows)


def _in_column(results: Results, index: int, value: float) -> str:
    return number(value, decimals(3 * np.nanstd(results.record.values[:, index])))


def _explanation(results: Results) -> Explanation:
    # Merged runs have the baselines of the first, and so its training period.
    first = calibration_of(results, contenders(results)[0])
    training = first.training(results.record.clock)
    (start,) = example_starts(results, recommended(results), 1)
    return explain(results.record, training, start, results.lead, delay=first.data.delay)
