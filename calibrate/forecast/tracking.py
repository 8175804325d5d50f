"""A calibration's filter along a record: the states, and what it expected of each value."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import scipy

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.filters import FILTERS, FilterSettings, Series, choose_filter, filter_along
from calibrate.filters.innovations import BAND, expectations, pairs_of
from calibrate.filters.smoothing import smoothed
from calibrate.forecast.calibration import Calibration
from calibrate.lazy import pd
from calibrate.model import ParameterSpace
from calibrate.record import Record
from calibrate.waiting import waiting

FILTERED, SMOOTHED, EXPECTED = "filtered", "smoothed_lookahead", "expected"
_PARTICLES = 4096


@dataclass(frozen=True, eq=False)
class Track:
    """What `filter` finds along a `record`: `columns` with a value for each of its rows.

    Each variable has NAME_filtered and NAME_smoothed_lookahead, and each of the data's columns has
    NAME_expected, NAME_innovation and NAME_rank. An estimate comes with _sd, and with the _low and
    _high ends of its 95% band. Hidden variables are in the model's units, the rest in the data's.
    """

    calibration: Calibration
    record: Record
    filter: str
    columns: dict[str, Floats]

    @property
    def marks(self) -> dict[str, bool]:
        return self.calibration.marks | ({"synthetic": True} if self.record.synthetic else {})

    def by_series(self, column: str) -> list[Floats]:
        ends = np.cumsum([len(part.values) for part in self.record.parts])
        return np.split(self.columns[column], ends[:-1])

    def to_record(self) -> Record:
        """The data's own columns, followed by those of the filter."""
        names = (*self.record.columns, *self.columns)
        headings = Counter([*names, self.record.time_name])
        if self.record.series:
            headings["series"] += 1
        for name in (name for name, count in headings.items() if count > 1):
            raise InputError(
                f"{self.record.source}: the filter's table needs the name {name!r} for a column "
                "of its own. Give the data's column another name with rename."
            )
        values = np.column_stack([self.record.values, *self.columns.values()])
        return self.record.with_values(values).each_series(lambda e: replace(e, columns=names))

    def to_frame(self) -> "pd.DataFrame":
        frame = self.to_record().to_frame()
        frame.attrs = {"filter": self.filter} | self.marks
        return frame


@waiting("filtering")
def track(calibration: Calibration, record: Record) -> Track:
    """A calibration with SSA starts filters the real-time reconstruction, as its forecasts do."""
    settings = _settings(calibration, record.parts[0])
    named = (record.series or {"": record}).items()
    tables = [_one_series(calibration.for_series(name), settings, part) for name, part in named]
    columns = {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
    return Track(calibration, record, FILTERS[settings.name].title, columns)


def variable_names(calibration: Calibration) -> list[str]:
    """The state's variables, with each observed one under the name of its column."""
    equations = calibration.equations
    pairs = zip(calibration.columns, equations.observed, strict=False)
    return [*(own if name in equations.hidden else name for name, own in pairs), *equations.hidden]


def _settings(calibration: Calibration, record: Record) -> FilterSettings:
    settings, equations = calibration.filter, calibration.equations
    if equations.deterministic and equations.observed:
        raise InputError(
            "A model with no noise cannot filter exact observations. Give it diffusion."
        )
    if settings.name == "none":  # enough for its forecasts, but not to fill a gap
        vector = calibration.for_series(next(iter(calibration.series), None)).vector
        space = ParameterSpace(
            equations.parameters, {}, dict(zip(equations.parameters, vector, strict=True))
        )
        timeline = calibration.along(record)
        settings = choose_filter(calibration.process, timeline, space, likelihood=True)
    return replace(settings, particles=min(max(settings.particles, _PARTICLES), limits.MEMBERS))


def _one_series(
    calibration: Calibration, settings: FilterSettings, record: Record
) -> dict[str, Floats]:
    equations, scaling = calibration.equations, calibration.scaling
    timeline, d, size = calibration.along(record), len(equations.observed), equations.size
    seen = calibration.start.real_time(scaling.applied_to(record))
    source = filter_along(calibration.process, settings, [Series(timeline, seen)])
    if equations.initial:
        timeline.require_inputs(record.span[:1])
    pairs, steps = pairs_of(source, calibration.vector, calibration.seed), source.rows.steps
    timeline.require_inputs(range(steps[0], record.span.stop))
    if len(lost := steps[~np.isfinite(pairs.log_densities)]):
        raise InputError(
            f"{record.source}: the row at {record.clock.label(lost[0])} is impossible under these "
            "parameters, or the model diverges before it. Check its values and their units."
        )

    table: dict[str, Floats] = {}
    values = scaling.undo(seen.at(steps))
    expected = expectations(source, calibration.vector, pairs, calibration.seed)
    mean, low, high = map(scaling.undo, (expected.mean, expected.low, expected.high))
    for k, name in enumerate(record.columns):
        deviation = expected.deviation[:, k] * scaling.deviation[k]
        table |= _with_band(f"{name}_{EXPECTED}", mean[:, k], deviation, low[:, k], high[:, k])
        table[f"{name}_innovation"] = values[:, k] - mean[:, k]
        table[f"{name}_rank"] = expected.rank[:, k]

    shift, factor = (
        np.append(scaling.mean[:d], np.zeros(size - d)),
        np.append(scaling.deviation[:d], np.ones(size - d)),
    )
    kinds = {FILTERED: (pairs.mean, pairs.covariance), SMOOTHED: smoothed(pairs)}
    for k, name in enumerate(variable_names(calibration)):
        least = 0 if equations.variables[k] in equations.positive else -np.inf
        for kind, (means, covariances) in kinds.items():
            centre = (means[:, k] * factor[k] + shift[k]).clip(least)
            deviation = np.sqrt(covariances[:, k, k].clip(0)) * factor[k]
            ends = ((centre + scipy.special.ndtri(share) * deviation).clip(least) for share in BAND)
            table |= _with_band(f"{name}_{kind}", centre, deviation, *ends)
    before = np.full(steps[0] - record.first, np.nan)
    return {name: np.append(before, values) for name, values in table.items()}


def _with_band(name: str, *columns: Floats) -> dict[str, Floats]:
    return dict(zip((name, f"{name}_sd", f"{name}_low", f"{name}_high"), columns, strict=True))
