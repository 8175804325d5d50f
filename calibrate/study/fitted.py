"""The likelihood that a finished run maximized, from its results alone."""

import numpy as np

from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.model import ParameterSpace
from calibrate.objectives.likelihood import Likelihood, Series
from calibrate.parallel import Workers
from calibrate.study.results import Results


def tuned_likelihood(results: Results, strategy: str) -> Likelihood:
    """It is refused unless it gives the value that the search saw at the estimates."""
    fit = results.calibration(strategy)
    if not isinstance(fit.score.confirmed_with, FilterSettings):
        raise InputError(
            f"Strategy {strategy} was tuned by the forecast score {fit.score.name}, which gives no "
            'posterior. Add a strategy with score = "likelihood" to the study, tune again, and '
            "sample that one."
        )
    record, series = fit.scaling.applied_to(results.fitted(strategy)), []
    for (name, part), whole, scored in zip(
        (record.series or {"": record}).items(),
        results.record_of(strategy).parts,  # from whose first row the model's time counts
        results.scored(strategy).parts,
        strict=True,
    ):
        if (counted := np.isfinite(scored.values).sum(axis=1) > 0).any():
            series.append(Series(name, fit.along(whole), part, counted))
    fixed = {name: value for name, value in fit.parameters.items() if name not in fit.ranges}
    space = ParameterSpace(tuple(fit.parameters), fit.ranges, fixed)
    likelihood = Likelihood(
        space=space,
        series=tuple(series),
        units=fit.scaling.deviation,
        resolution=fit.filter,
        seed=fit.seed,
    )

    (loss,) = likelihood.losses([fit.parameters], Workers(1))
    if not likelihood.noisy and abs(loss + fit.score.search) > likelihood.tolerance(loss):
        raise InputError(
            f"{results.folder or results.name}: the stored record gives {strategy} a "
            f"log-likelihood of {likelihood.value(loss):.2f}, but its search saw "
            f"{fit.score.search:.2f}. Tune the study again, in a new folder."
        )
    return likelihood
