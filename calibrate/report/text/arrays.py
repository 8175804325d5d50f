"""The arrays of a model that has too many parameters for a row each."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.forecast import Calibration
from calibrate.forecast.tracking import variable_names
from calibrate.model.space import in_series
from calibrate.report.text.cells import Heading, Row, Table, decimals, number

_MOST_ROWS = 30


class Array(NamedTuple):
    """A vector or a matrix of estimates. `entries` holds their names, and `labels` each axis's."""

    name: str
    entries: np.ndarray
    labels: tuple[list[str], ...]
    calibration: Calibration

    @property
    def values(self) -> Floats:
        return np.vectorize(self.calibration.reported.get, [float])(self.entries)

    @property
    def limits(self) -> Floats:
        """The low and the high end of each 95% interval: infinite if open, and NaN without one."""
        found = np.full((2, *self.entries.shape), np.nan)
        for index, entry in np.ndenumerate(self.entries):
            if interval := self.calibration.uncertainty.get(entry):
                found[0][index] = -math.inf if interval.low is None else interval.low
                found[1][index] = math.inf if interval.high is None else interval.high
        return found

    @property
    def clear(self) -> Mask:
        """The entries whose interval leaves out zero."""
        low, high = self.limits
        return (low > 0) | (high < 0)


def summarized(calibration: Calibration) -> dict[str, list[str]]:
    """The entries of each array that stands as one. A small model has none."""
    found: dict[str, list[str]] = {}
    if len(calibration.reported) > _MOST_ROWS:
        for entry in (each for each in calibration.reported if "[" in each):
            found.setdefault(entry.partition("[")[0], []).append(entry)
    return {name: entries for name, entries in found.items() if len(entries) > 1}


def of_each_series(calibration: Calibration) -> dict[str, list[str]]:
    """Those of the `summarized` that are no arrays, but have a value for each series."""
    return {
        name: entries
        for name, entries in summarized(calibration).items()
        if entries == [in_series(name, each) for each in calibration.series]
    }


def shape_of(entries: list[str]) -> tuple[int, ...]:
    """An array's shape, from the name of its last entry. Entries indexed by words form a list."""
    if index := re.fullmatch(r"[^[]*\[(\d+(?:,\d+)+)\]", entries[-1]):
        shape = tuple(int(each) + 1 for each in index[1].split(","))
        if math.prod(shape) == len(entries):
            return shape
    return (len(entries),)


def arrays_of(calibration: Calibration) -> Iterator[Array]:
    """Each of those arrays, with one of more than two axes as several matrices.

    An axis as long as the state, or else as the data is wide, is labelled with their names.
    """
    named = {len(each): list(each) for each in (calibration.columns, variable_names(calibration))}
    by_series = of_each_series(calibration)
    for name, entries in summarized(calibration).items():
        if name in by_series:
            yield Array(name, np.array(entries, object), (list(calibration.series),), calibration)
            continue
        whole = np.array(entries, object).reshape(shape := shape_of(entries))
        labels = [named.get(size) or list(map(str, range(size))) for size in shape[-2:]]
        indices = [each.partition("[")[2].removesuffix("]") for each in entries]
        numbered = indices == list(map(str, range(len(entries))))
        if len(shape) == 1 and not numbered:
            labels = [indices]
        for index in np.ndindex(shape[:-2]):
            title = f"{name}[{','.join(map(str, index))}]" if index else name
            yield Array(title, whole[index], tuple(labels), calibration)


def matrix_tables(calibration: Calibration, strategy: str) -> list[Table]:
    """For the terminal: each large matrix as it is written."""
    tables = []
    for array in (each for each in arrays_of(calibration) if each.entries.ndim == 2):
        values, marks = array.values, np.where(array.clear, "*", " ")
        digits, (down, across) = decimals(np.abs(values).max()), array.labels
        rows = [
            Row([label, *(number(v, digits) + mark for v, mark in zip(*row, strict=True))])
            for label, *row in zip(down, values, marks, strict=True)
        ]
        headings = [Heading(None, each) for each in (f"{array.name} of {strategy}", *across)]
        note = "* The 95% interval leaves out zero." if array.clear.any() else ""
        tables.append(Table(headings, rows, note=note))
    return tables
