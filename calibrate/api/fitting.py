"""Fitting one model in memory, with no study file and no run folder."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from calibrate.arrays import Floats
from calibrate.errors import InputError, suggestion
from calibrate.fitting.fit import calibration_of, with_uncertainty
from calibrate.fitting.objective import DIVERGED, Objective
from calibrate.fitting.problem import LIKELIHOOD
from calibrate.fitting.search import Search
from calibrate.fitting.settings import EnsembleSettings, SearchSettings
from calibrate.fitting.vetting import vet
from calibrate.forecast import Calibration
from calibrate.model import Model, ParameterSpace, Range, flattened
from calibrate.model.space import vector_of
from calibrate.parallel import Workers, lean
from calibrate.report.text.remarks import shortfall
from calibrate.schema import checked
from calibrate.study import Plan, Settings, Study, make_plans
from calibrate.study.settings import DataSettings, StrategySettings

_NAME = "fit"
_UNKNOWN_WIDTH = 0.05  # of a range


@lean()
def fit(
    model: Model | str | Path,
    data: Any,
    *,
    near: Calibration | Mapping[str, ArrayLike] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **keywords: Any,
) -> Calibration:
    """Find a model's best parameters and their intervals. No file is written.

    With the same settings and seed, it gives the parameters that `tune` does.

    Parameters
    ----------
    model : Model, str or Path
        The model itself, the name of a bundled one, or the path of its file.
    data : path, DataFrame or Dataset
        The record.
    near : Calibration or dict, optional
        Parameters that are already close, as those of similar data are. The fit is then one descent
        from there, and its intervals come from the Hessian alone.
    seed : int, optional
        The seed of the random numbers.
    jobs : int, optional
        How many cores to use. It changes only the speed.
    **keywords
        The keys of a study's strategy, such as `score`, `leads` and `parameters`; of its `[data]`,
        such as `columns`, `training` and `guidance`; and of its `[search]`, such as `trials`. The
        score is the likelihood by default.

    Returns
    -------
    Calibration
        The estimates, with all that `predict`, `filter_states` and `simulate` need.

    Examples
    --------
    >>> flow = nile.record.to_frame()
    >>> level = calibrate.fit("local_level", flow)
    >>> {name: round(value) for name, value in level.parameters.items()}
    {'sigma': 38, 'tau': 123}
    >>> later = calibrate.fit("local_level", flow.loc[1900:], near=level)
    """
    guidance, settings = keywords.pop("guidance", None), settings_of(model, seed, keywords)
    (problem,) = plan_of(settings, data, guidance, vetted=False).problems
    if not (isinstance(near, Calibration) and near.equations == problem.setup.equations):
        vet(problem.setup)
    workers, space = Workers(jobs), problem.objective.space
    search = Search.of(settings.search, _NAME, settings.seed, workers)
    stages = search.run(problem.objective, *([] if near is None else _start(space, near)))
    found = calibration_of(problem, stages, settings.data.options)
    if not found.score.converged:
        warnings.warn(f"The fit has not converged: {shortfall(found)}", stacklevel=3)
    return with_uncertainty(found, problem, stages[-1], workers, profiles=near is None)[0]


@lean()
def objective(
    model: Model | str | Path, data: Any, *, seed: int = 0, jobs: int | None = None, **keywords: Any
) -> "ScoreFunction":
    """The score that `fit` would optimize, as a function for your own optimizer or sampler.

    Parameters
    ----------
    model : Model, str or Path
        The model itself, the name of a bundled one, or the path of its file.
    data : path, DataFrame or Dataset
        The record.
    seed : int, optional
        The seed of the random numbers. Every call of the function meets the same ones.
    jobs : int, optional
        How many cores to use. It changes only the speed.
    **keywords
        The same as for `fit`.

    Returns
    -------
    ScoreFunction
        The score as a function of the parameters that are not fixed.

    Examples
    --------
    >>> score = calibrate.objective("local_level", nile.record.to_frame())
    >>> round(score({"sigma": 38.33, "tau": 122.88}), 2)
    -632.55
    """
    guidance, settings = keywords.pop("guidance", None), settings_of(model, seed, keywords)
    return ScoreFunction(plan_of(settings, data, guidance).problems[0].objective, Workers(jobs))


class ScoreFunction:
    """What `objective` returns. Call it with a dict of parameters, or with their values in order.

    It gives the score as `tune` reports it, and so a log-likelihood is the higher the better. Where
    the model diverges or the data is impossible, the score is the worst infinity. An array with a
    row for each of many sets of parameters gives an array of scores, in one compiled call.

    Attributes
    ----------
    ranges : dict
        The `low`, `high` and `log` of each parameter that is not fixed, in order.
    direction : {"minimize", "maximize"}
        Whether lower or higher scores are better.

    Examples
    --------
    >>> score = calibrate.objective("local_level", nile.record.to_frame())
    >>> list(score.ranges), score.direction
    (['sigma', 'tau'], 'maximize')
    >>> score([[30, 120], [40, 120]]).shape
    (2,)
    """

    def __init__(self, objective: Objective, workers: Workers) -> None:
        self._objective, self._jobs, self._differentiable = objective, workers.size, False
        self.ranges: dict[str, Range] = dict(objective.space.ranges)
        self.direction = "minimize" if objective.value(1) > objective.value(0) else "maximize"

    def __call__(self, parameters: Mapping[str, ArrayLike] | ArrayLike) -> Any:
        vectors = self._vectors(parameters)
        losses = self._objective.losses(np.atleast_2d(vectors), Workers(self._jobs))[:, 0]
        worst = np.inf if self.direction == "minimize" else -np.inf
        scores = [self._objective.value(e) if e < DIVERGED else worst for e in losses.tolist()]
        return np.array(scores) if vectors.ndim > 1 else scores[0]

    def gradient(self, parameters: Mapping[str, ArrayLike] | ArrayLike) -> Any:
        """The exact derivative of the score along each parameter.

        Parameters
        ----------
        parameters : dict or array_like
            The same as for a call.

        Returns
        -------
        dict or ndarray
            The derivatives by name if a dict was given, and otherwise in an array of the same
            shape. They are NaN where the score is not finite.

        Raises
        ------
        InputError
            If the score has no gradient, as with a particle filter.

        Examples
        --------
        >>> score = calibrate.objective("local_level", nile.record.to_frame())
        >>> score.gradient({"sigma": 38.33, "tau": 100})["tau"] > 0
        True
        """
        objective, vectors = self._objective, self._vectors(parameters)
        batch = np.atleast_2d(vectors)
        losses = None if self._differentiable else objective.losses(batch[:1], Workers(1)).item()
        if losses is not None and not objective.has_gradients(batch[0]):
            if losses < DIVERGED or not objective.blocks:
                raise InputError(
                    "This score has no exact gradient, since it needs a particle filter or leaves "
                    "NumPy. Use an optimizer that needs none."
                )
            return self._shaped(
                np.full((len(batch), len(self.ranges)), np.nan), parameters, vectors
            )
        self._differentiable = True
        found, gradients = objective.gradients(batch, Workers(self._jobs))
        factors = np.array([objective.value_by_loss(each) for each in found[:, 0].tolist()])
        gradients = gradients[:, 0, objective.space.searched] * factors[:, None]
        return self._shaped(gradients, parameters, vectors)

    def _shaped(self, gradients: Floats, parameters: Any, vectors: Floats) -> Any:
        if isinstance(parameters, Mapping | pd.Series):
            return dict(zip(self.ranges, gradients[0].tolist(), strict=True))
        return gradients if vectors.ndim > 1 else gradients[0]

    def _vectors(self, parameters: Mapping[str, ArrayLike] | ArrayLike) -> Floats:
        space = self._objective.space
        if isinstance(parameters, Mapping | pd.Series):
            return vector_of(space.names, {**space.fixed, **_named(parameters)})
        if isinstance(parameters, pd.DataFrame) and set(parameters) == set(self.ranges):
            parameters = parameters[list(self.ranges)]
        try:
            values = np.asarray(parameters, float)
        except (TypeError, ValueError):
            values = np.empty(0)
        if values.ndim not in (1, 2) or values.shape[-1] != len(self.ranges) or not len(values):
            raise InputError(f"Give a value for each of {', '.join(self.ranges)}, in that order.")
        vectors = np.tile(space.middle, (*values.shape[:-1], 1))
        vectors[..., space.searched] = values
        return vectors


def settings_of(model: Any, seed: int, keywords: dict[str, Any]) -> Settings:
    """A study of one strategy, among whose tables the keywords are shared out."""
    strategy = {"model": model, "score": LIKELIHOOD}
    tables: dict[str, dict[str, Any]] = {"data": {}, "search": {}}
    homes = dict.fromkeys(DataSettings.model_fields, tables["data"])
    homes |= dict.fromkeys(SearchSettings.model_fields, tables["search"])
    homes |= dict.fromkeys(StrategySettings.model_fields, strategy)
    if "storage" in keywords:
        raise InputError("A fit in memory stores nothing. To keep its trials, use tune.")
    for key, value in keywords.items():
        if key in EnsembleSettings.model_fields:
            raise InputError(f"Give {key} within ensemble, as in ensemble={{{key!r}: {value!r}}}.")
        if key not in homes:
            raise InputError(f"Unknown keyword {key!r}. {suggestion(key, homes)}")
        homes[key][key] = value
    return checked(Settings, {"seed": seed, "strategies": {_NAME: strategy}, **tables}, "The fit")


def plan_of(settings: Settings, data: Any, guidance: Any = None, *, vetted: bool = True) -> Plan:
    return make_plans(Study(_NAME, "The fit", Path(), settings), data, guidance, vetted=vetted)[0]


def _named(parameters: Mapping[str, ArrayLike] | pd.Series) -> dict[str, float]:
    try:
        return flattened({str(name): value for name, value in parameters.items()})
    except (TypeError, ValueError):
        raise InputError("Give each parameter as a number, or as an array of numbers.") from None


def _start(space: ParameterSpace, near: Calibration | Mapping[str, ArrayLike]) -> list[Floats]:
    """The position to descend from, and the widths over which the loss is expected to bend."""
    if not isinstance(near, Calibration | Mapping | pd.Series):
        raise InputError("As near, give a calibration or a dict of parameters.")
    values = near.estimates if isinstance(near, Calibration) else _named(near)
    for name in values:
        if name not in space.names:
            raise InputError(
                f"near has the unknown parameter {name!r}. {suggestion(name, space.names)}"
            )
    if lacking := [name for name in space.ranges if not np.isfinite(values.get(name, np.nan))]:
        raise InputError(f"Give near a value for {', '.join(lacking)}.")
    values = {name: min(max(values[name], e.low), e.high) for name, e in space.ranges.items()}
    intervals = near.uncertainty if isinstance(near, Calibration) else {}
    errors = [intervals[name].standard_error if name in intervals else None for name in values]
    widths = np.array(errors, float) / space.stretch(np.array(list(values.values())))
    return [space.position(values).clip(0, 1), np.fmin(widths, _UNKNOWN_WIDTH)]
