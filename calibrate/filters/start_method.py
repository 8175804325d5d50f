"""The series that supplies the observed variables' start values."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from calibrate.arrays import Floats
from calibrate.filters.ssa import Spectrum, smooth_causally
from calibrate.record import Record


@dataclass(frozen=True)
class StartMethod:
    """Raw values, or their SSA reconstruction. `lookahead` tells how the parameters were tuned.

    For each column, `basis` holds the leading modes over the training period, and `weights` the
    causal filter that follows from them. Both are for departures from its `centre`, by default 0.
    """

    method: Literal["raw", "ssa"] = "raw"
    lookahead: bool = False
    window: int = 1
    modes: int = 1
    weights: tuple[tuple[float, ...], ...] = ()
    basis: tuple[tuple[tuple[float, ...], ...], ...] = ()
    centre: tuple[float, ...] = ()

    @classmethod
    def ssa(
        cls,
        record: Record,
        training: range,
        window: int,
        modes: int,
        lookahead: bool,
        centre: tuple[float, ...] = (),
    ) -> Self:
        spectra = [Spectrum.fit(each, window) for each in (record.at(training) - (centre or 0)).T]
        weights = tuple(tuple(each.causal_weights(modes).tolist()) for each in spectra)
        basis = tuple(tuple(map(tuple, each.vectors.T[:modes].tolist())) for each in spectra)
        return cls("ssa", lookahead, window, modes, weights, basis, centre)

    def real_time(self, record: Record) -> Record:
        """Each value from that step and earlier ones alone."""
        if self.method == "raw":
            return record
        columns = map(smooth_causally, self.anomalies(record).T, np.array(self.weights))
        return replace(record, values=np.column_stack(list(columns)) + (self.centre or 0))

    def with_future(self, record: Record) -> Record:
        """The whole record's own reconstruction, in which each value holds later ones."""
        columns = [
            Spectrum.fit(column, self.window).reconstruct(column, self.modes)
            for column in self.anomalies(record).T
        ]
        return replace(record, values=np.column_stack(columns) + (self.centre or 0))

    def anomalies(self, record: Record) -> Floats:
        return record.values - (self.centre or 0)
