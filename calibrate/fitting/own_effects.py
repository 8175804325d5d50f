"""What a fit says of each series' own random effects: their values, intervals and draws."""

import numpy as np
from scipy.special import ndtri

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.fitting.objective import Objective
from calibrate.fitting.random_effects import MixedLikelihood
from calibrate.forecast import Calibration, Interval
from calibrate.forecast.scatter import scattered
from calibrate.model import Binomial
from calibrate.model.space import in_series


def own_values(objective: Objective, vector: Floats) -> dict[str, float]:
    """Each series' most probable value of each random effect."""
    if not isinstance(objective, MixedLikelihood):
        return {}
    space, table = objective.space, objective.parameters_by_series(vector)
    _check_probabilities(objective, vector, table)
    return {
        in_series(name, series): float(values[space.model_names.index(name)])
        for name in space.effects
        for series, values in zip(objective.names, table, strict=True)
    }


def with_own_effects(
    calibration: Calibration, objective: Objective, covariance: Floats | None = None
) -> Calibration:
    """What each series says of its own values, and what the shared parameters leave open.

    With no `covariance` in the unit cube, those parameters are taken as known.
    """
    if not isinstance(objective, MixedLikelihood):
        return calibration
    space = objective.space
    position = space.position(calibration.parameters).clip(0, 1)
    (centres,), (own,) = objective.own_values(space.vectors(position[None]))
    shared = np.array([space.vector(each) for each in scattered(calibration)])
    draws, variances = objective.own_draws(shared) - centres, own**2
    if covariance is not None:
        strengths, axes = np.linalg.eigh(covariance)
        moves = (axes * np.sqrt(strengths.clip(0))).T
        moved = space.vectors(np.vstack([position + moves, position - moves]).clip(0, 1))
        others = np.concatenate([objective.own_values(each[None])[0] for each in moved])
        shifts = np.subtract(*np.split(np.nan_to_num(others - centres), 2)) / 2
        variances += (shifts**2).sum(axis=0)

    intervals, offsets = {}, {}
    for k, name in enumerate(space.effects):
        for row, series in enumerate(objective.names):
            key, centre, error = in_series(name, series), centres[row, k], variances[row, k] ** 0.5
            low, high = centre + ndtri([0.025, 0.975]) * error
            if space.per_series[name] == "lognormal":
                error, low, high = error * np.exp(centre), np.exp(low), np.exp(high)
            intervals[key] = Interval(standard_error=error, low=low, high=high)
            offsets[key] = [float(f"{each:.4g}") for each in draws[:, row, k].tolist()]
    if not calibration.score.converged or (space.ranges and covariance is None):
        intervals = {}
    changes = {"uncertainty": calibration.uncertainty | intervals, "own_scatter": offsets}
    return calibration.model_copy(update=changes)


def _check_probabilities(objective: MixedLikelihood, vector: Floats, table: Floats) -> None:
    """Refuse effects that take a series' probability beyond 0 or 1."""
    equations, first = objective.process.equations, objective.filter.first_rows
    binomials = [each for each in equations.measured if each.distribution == Binomial.__name__]
    if not binomials:
        return

    def probabilities(parameters: Floats) -> Floats:
        x = np.tile(objective.process.usual_state, (len(parameters), 1))
        if initial := equations.initial:
            x[:, len(equations.observed) :] = initial.table([], parameters.T, first.now.T)[..., ::2]
        tables = (each.arguments.table(x.T, parameters.T, first.now.T) for each in binomials)
        return np.column_stack([np.broadcast_to(e[..., 1], len(x)) for e in tables])

    own, central = map(probabilities, (table, objective.space.by_series(vector, objective.names)))
    for row, column in np.argwhere((abs(own - 0.5) > 0.5) & (abs(central - 0.5) <= 0.5)):
        raise InputError(
            f"A random effect gives {binomials[column].name} the probability "
            f"{own[row, column]:.4g} in series {objective.names[row]}, since effects are Gaussian "
            "and pass the ends of their range. Make the log odds the random effect, and the "
            "probability 1 / (1 + np.exp(-log_odds))."
        )
