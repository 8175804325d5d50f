"""The checks of a filter's residuals, in words and as a table."""

import numpy as np

from calibrate.data import Record
from calibrate.forecast.tracking import Track
from calibrate.report.cells import Heading, Row, Table, number, significant
from calibrate.verification.residuals import Check, Residuals


def residuals_of(track: Track, scored: Record | None = None) -> dict[str, Residuals]:
    """Those of each column that has any: of all its values, or of those in `scored`."""
    found, parts = {}, (scored or track.record).parts
    for k, column in enumerate(track.record.columns):
        ranks = zip(track.by_series(f"{column}_rank"), parts, strict=True)
        found[column] = Residuals.of(
            [np.where(np.isnan(p.values[:, k]), np.nan, e) for e, p in ranks]
        )
    return {column: each for column, each in found.items() if each.values.size}


def complaints(track: Track, residuals: dict[str, Residuals]) -> list[str]:
    """A remark on each column that fails a check."""
    name, score = track.calibration.strategy, track.calibration.score
    cause, judged = "The model misses something in the data", track.record.columns
    if score.leads:  # which asks nothing of a predictor
        judged = track.calibration.targets_in(track.record).columns
        cause = f"It was tuned by {score.name}, and not to fit each row"
    return [
        f"The residuals of {name} for {column} fail their checks: "
        f"{'; '.join(_finding(track.record, each, check) for check in failures)}. "
        f"{cause}, so do not rely on its bands."
        for column, each in residuals.items()
        if column in judged and (failures := each.failures(len(residuals)))
    ]


def innovations_table(track: Track, residuals: dict[str, Residuals]) -> Table:
    rows = []
    for column, each in residuals.items():
        errors, count = track.columns[f"{column}_innovation"], len(each.values)
        sizes = np.nanmean(errors), np.sqrt(np.nanmean(errors**2))
        cells = [column, f"{count:,}", *(significant(float(size), 3) for size in sizes)]
        first = number(each.autocorrelation[0]) if each.pairs.size else ""
        rows.append(Row([*cells, f"{each.inside / count:.0%}", first]))
    headings: list[str | Heading] = ["innovations of", "values", "mean", "root mean\nsquare"]
    headings += ["within the\n95% band", "lag-1\nautocorrelation"]
    return Table(headings, rows, note="An innovation is a value less what the filter expected.")


def _finding(record: Record, residuals: Residuals, check: Check) -> str:
    values = residuals.values
    if check == "memory":
        lag = int(np.argmax(residuals.pairs * residuals.autocorrelation**2))
        size = residuals.autocorrelation[lag]
        return f"one error predicts a later one (autocorrelation {size:.2f} at lag {lag + 1})"
    if check == "coverage":
        return f"the 95% band holds {residuals.inside / len(values):.0%} of the values"
    if check == "outlier":
        worst = _place(record, residuals.rows[np.abs(values).argmax()])
        return f"the value at {worst} is far too extreme"
    return (
        f"the errors are not distributed as the model says ({np.mean(values > 0):.0%} of values "
        f"lie above its median, and {np.mean(np.abs(values) < 0.6745):.0%} within its 50% band)"
    )


def _place(record: Record, row: int) -> str:
    series = (record.series or {"": record}).items()
    name, part, step = [(name, part, step) for name, part in series for step in part.span][row]
    return part.clock.label(step) + f" of series {name}" * bool(name)
