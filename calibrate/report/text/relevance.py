"""The past cases behind one forecast of the relevance baseline, as tables."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrate.forecast import Calibration
from calibrate.record import Record
from calibrate.report.text.cells import Heading, Row, Table, decimals, number
from calibrate.verification import Explanation, explain


@dataclass(frozen=True)
class Precedents:
    found: Explanation
    record: Record
    index_holds_future: bool

    @classmethod
    def of(cls, calibration: Calibration, record: Record, start: int, lead: int) -> Self:
        """The precedents in a calibration's training period."""
        training, data = calibration.training(record.clock), calibration.data
        targets = calibration.targets_in(record).columns
        found = explain(record, training, start, lead, targets=targets, delay=data.delay)
        return cls(found, record.only(targets), data.lookahead)

    def cases_table(self) -> Table:
        found, rows = self.found, []
        for each in found.precedents:
            cells = [*map(number, (each.relevance, each.similarity, each.informativeness))]
            cells += [self._in_column(*outcome) for outcome in enumerate(each.outcome)]
            rows.append(Row([each.date, *cells], lookahead=self.index_holds_future))
        outcomes = (Heading(f"{each} at lead {found.lead}", each) for each in self.record.columns)
        headings = ["Past start", "Relevance", "Similarity", "Informativeness"]
        return Table([*headings, *outcomes], rows, note=f"The forecast starts at {found.start}.")

    def fit_table(self) -> Table:
        found, rows = self.found, []
        observed = self.record.at(np.array(self.record.clock.step(found.start) + found.lead))
        for index, each in enumerate(found.columns):
            cells = [self._in_column(index, value) for value in (each.forecast, observed[index])]
            parts = each.fit, each.agreement, each.outlier_influence, each.asymmetry
            cells += [number(part, 3) for part in parts]
            rows.append(Row([each.column, *cells], lookahead=self.index_holds_future))
        headings = ["Fit", "Agreement", "Outlier influence", "Asymmetry"]
        return Table(["Column", "Relevance forecast", Heading("Observed"), *headings], rows)

    def _in_column(self, index: int, value: float) -> str:
        return number(value, decimals(3 * np.nanstd(self.record.values[:, index])))
