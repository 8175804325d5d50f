"""The likelihood that a finished run maximized, from its results alone."""

import numpy as np

from calibrate.filters import Series
from calibrate.fitting.likelihood import Likelihood
from calibrate.fitting.random_effects import likelihood_in
from calibrate.forecast import Calibration
from calibrate.record import Record
from calibrate.record.series import named_parts


def likelihood_of(fit: Calibration, whole: Record, fitted: Record, scored: Record) -> Likelihood:
    """The filter runs along `fitted`, and counts the rows that are not emptied in `scored`.

    The model's time counts from the first row of the `whole` record.
    """
    record, series, counted = fit.scaling.applied_to(fitted), [], []
    for name, part in named_parts(record).items():
        from_origin, kept = named_parts(whole)[name], named_parts(scored)[name]
        if (rows := np.isfinite(kept.values).any(axis=1)).any():
            series.append(Series(fit.along(from_origin), part, name))
            counted.append(rows)
    return likelihood_in(fit.space).of(
        fit.filter,
        tuple(series),
        process=fit.process,
        space=fit.space,
        counted=tuple(counted),
        units=fit.scaling.deviation,
        seed=fit.seed,
    )
