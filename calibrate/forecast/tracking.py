"""A calibration's filter along a record: the states, and what it expected of each value."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.data import Record
from calibrate.errors import InputError
from calibrate.filters import FILTERS, FilterSettings, choose_filter, run_filter
from calibrate.filters.innovations import BAND, expectations
from calibrate.filters.smoothing import smoothed
from calibrate.forecast.calibration import Calibration
from calibrate.model import ParameterSpace

FILTERED, SMOOTHED, EXPECTED = "filtered", "smoothed_lookahead", "expected"
_PARTICLES = 4096


def track(calibration: Calibration, record: Record) -> pd.DataFrame:
    """A row for each of the record's, in the data's units; hidden variables in the model's.

    Each variable has the columns NAME_filtered and NAME_smoothed_lookahead, and each of the data's
    columns has its values, NAME_expected, NAME_innovation and NAME_rank. An estimate comes with
    _sd, and with the _low and _high ends of its 95% band. The attribute `filter` names the filter.
    """
    settings = _settings(calibration, record.parts[0])
    frames = [_one_series(calibration, settings, part) for part in record.parts]
    frame = (
        pd.concat(frames, keys=list(record.series), names=["series"])
        if record.series
        else frames[0]
    )
    frame.attrs = {"filter": FILTERS[settings.name].title} | calibration.marks
    frame.attrs |= {"synthetic": True} if record.synthetic else {}
    return frame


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
        space = ParameterSpace(equations.parameters, {}, calibration.parameters)
        dynamics = calibration.dynamics(record.clock).along(record)
        settings = choose_filter(dynamics, space, likelihood=True)
    return replace(settings, particles=min(max(settings.particles, _PARTICLES), limits.MEMBERS))


def _one_series(calibration: Calibration, settings: FilterSettings, record: Record) -> pd.DataFrame:
    equations, scaling = calibration.equations, calibration.scaling
    dynamics, d = calibration.dynamics(record.clock).along(record), len(equations.observed)
    source = run_filter(
        dynamics, calibration.vector, scaling.applied_to(record), settings, calibration.seed
    )
    if equations.initial:
        dynamics.require_inputs(record.span[:1])
    pairs, size = source.estimates("pairs"), equations.size
    dynamics.require_inputs(range(pairs.steps[0], record.span.stop))
    for step in pairs.steps[~np.isfinite(pairs.log_densities)][:1]:
        raise InputError(
            f"{record.source}: the row at {record.clock.label(step)} is impossible under these "
            "parameters, or the model diverges before it. Check its values and their units."
        )

    table: dict[str, Floats] = {}
    values, expected = record.at(pairs.steps), expectations(source, pairs)
    mean, low, high = map(scaling.undo, (expected.mean, expected.low, expected.high))
    for k, name in enumerate(record.columns):
        deviation = expected.deviation[:, k] * scaling.deviation[k]
        table |= _with_band(f"{name}_{EXPECTED}", mean[:, k], deviation, low[:, k], high[:, k])
        table[f"{name}_innovation"], table[f"{name}_rank"] = (
            values[:, k] - mean[:, k],
            expected.rank[:, k],
        )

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
            ends = ((centre + ndtri(share) * deviation).clip(least) for share in BAND)
            table |= _with_band(f"{name}_{kind}", centre, deviation, *ends)
    frame = record.to_frame()
    rows = pd.DataFrame(table, frame.index[pairs.steps[0] - record.first :])
    return frame.join(rows)


def _with_band(name: str, *columns: Floats) -> dict[str, Floats]:
    return dict(zip((name, f"{name}_sd", f"{name}_low", f"{name}_high"), columns, strict=True))
