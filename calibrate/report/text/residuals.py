"""The checks of a filter's residuals, in words and as a table."""

import numpy as np

from calibrate.filters.residuals import Check, Residuals
from calibrate.forecast.tracking import EXPECTED, Track
from calibrate.record import Record
from calibrate.report.text.cells import Heading, Row, Table, number, significant


def residuals_of(track: Track, scored: Record | None = None) -> dict[str, Residuals]:
    """The residuals of each column that has any: of all its values, or of those in `scored`."""
    found, parts = {}, (scored or track.record).parts
    for k, column in enumerate(track.record.columns):
        ranks = zip(track.by_series(f"{column}_rank"), parts, strict=True)
        found[column] = Residuals.of(
            [np.where(np.isnan(p.values[:, k]), np.nan, e) for e, p in ranks]
        )
    return {column: each for column, each in found.items() if each.values.size}


def failures(track: Track, residuals: dict[str, Residuals]) -> dict[str, list[str]]:
    """For each column that the fit answers for, what its failed checks found."""
    judged = track.record.columns
    if track.calibration.score.leads:  # which asks nothing of a predictor
        judged = track.calibration.targets_in(track.record).columns
    return {
        column: [_finding(track, column, each, check) for check in each.failures(len(residuals))]
        for column, each in residuals.items()
        if column in judged
    }


def complaints(track: Track, residuals: dict[str, Residuals]) -> list[str]:
    """A remark on each column that fails a check."""
    name, score = track.calibration.strategy, track.calibration.score
    cause = (
        "Do not rely on its bands. The model may miss something in the data, the search a better "
        "optimum (try more `descents`), or the solver something fast."
    )
    if score.leads:
        cause = (
            f"It was tuned by {score.name}, and not to fit each row, so do not rely on its bands."
        )
    return [
        f"The residuals of {name} for {column} fail their checks: {'; '.join(findings)}. " + cause
        for column, findings in failures(track, residuals).items()
        if findings
    ]


def innovations_table(track: Track, residuals: dict[str, Residuals]) -> Table:
    rows = []
    for column, each in residuals.items():
        errors, count = track.columns[f"{column}_innovation"], len(each.values)
        sizes = np.nanmean(errors), np.sqrt(np.nanmean(errors**2))
        cells = [column, f"{count:,}", *(significant(float(size), 3) for size in sizes)]
        first = number(each.autocorrelation[0]) if each.pairs.size else ""
        rows.append(Row([*cells, f"{_within_band(track, column, each) / count:.0%}", first]))
    headings: list[str | Heading] = ["innovations of", "values", "mean", "root mean\nsquare"]
    headings += ["within the\n95% band", "lag-1\nautocorrelation"]
    return Table(headings, rows, note="An innovation is a value less what the filter expected.")


def _within_band(track: Track, column: str, residuals: Residuals) -> int:
    """How many values lie within the 95% band as it is drawn.

    The check itself counts ranks, by which a count on the edge of its band may fall outside.
    """
    mean, low, high = (track.columns[f"{column}_{EXPECTED}{end}"] for end in ("", "_low", "_high"))
    errors = track.columns[f"{column}_innovation"]
    return int(((low - mean <= errors) & (errors <= high - mean))[residuals.rows].sum())


def _finding(track: Track, column: str, residuals: Residuals, check: Check) -> str:
    values = residuals.values
    if check == "memory":
        lag = int(np.argmax(residuals.pairs * residuals.autocorrelation**2))
        size = residuals.autocorrelation[lag]
        return f"one error predicts a later one (autocorrelation {size:.2f} at lag {lag + 1})"
    if check == "coverage":
        inside = _within_band(track, column, residuals)
        return f"the 95% band holds {inside:,} of the {len(values):,} values"
    if check == "outlier":
        worst = _place(track.record, residuals.rows[np.abs(values).argmax()])
        return f"the value at {worst} is far too extreme"
    return (
        f"the errors are not distributed as the model says ({np.mean(values > 0):.0%} of values "
        f"lie above its median, and {np.mean(np.abs(values) < 0.6745):.0%} within its 50% band)"
    )


def _place(record: Record, row: int) -> str:
    series = (record.series or {"": record}).items()
    name, part, step = [(name, part, step) for name, part in series for step in part.span][row]
    return f"{part.clock.label(step)} of series {name}" if name else part.clock.label(step)
