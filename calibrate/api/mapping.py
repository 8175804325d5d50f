"""One fit for each point of a grid, or for each station."""

import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from rich import progress
from rich.console import Console

from calibrate.api.fitting import plan_of, settings_of
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.fitting.cube import Cube
from calibrate.fitting.problem import Problem
from calibrate.fitting.search import Search
from calibrate.fitting.stages import ending_of
from calibrate.fitting.uncertainty import estimate_of
from calibrate.io.records.points import Points, points_of
from calibrate.model import Model
from calibrate.parallel import Workers, lean, start_workers
from calibrate.parallel.workers import even_parts
from calibrate.study import Settings

_POINTS_IN_TASK, _SECONDS_IN_POINT = 8, 0.05


class _Fitted(NamedTuple):
    """The `numbers` of one point by their names, or else the `error` that stopped its fit."""

    numbers: dict[str, float]
    converged: bool = False
    synthetic: bool = False
    error: str = ""
    optimum: Floats | None = None  # in the cube


@lean()
def fit_each(
    model: Model | str | Path,
    data: Any,
    over: str | Sequence[str],
    *,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **keywords: Any,
) -> xr.Dataset:
    """Fit a model at each point of a grid, or at each station. No file is written.

    Each point has a search and intervals of its own, as in `fit`. A point that cannot be fitted
    costs only that point. Progress is shown in a terminal or a notebook.

    Parameters
    ----------
    model : Model, str or Path
        The model itself, the name of a bundled one, or the path of its file.
    data : Dataset, DataArray, DataFrame or path of a NetCDF file
        The records of all points.
    over : str or list of str
        The dimensions along which the points lie, or the columns of a DataFrame that name them.
    seed : int, optional
        The seed of the random numbers, which is the same at every point.
    jobs : int, optional
        How many cores to use. It changes only the speed.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then fit the points.
    **keywords
        The same as for `fit`.

    Returns
    -------
    xarray.Dataset
        For each searched parameter and each derived quantity its estimate `NAME`, and the ends
        `NAME_low` and `NAME_high` of its 95% interval. An end is infinite where the data sets no
        limit, and NaN if the search has not converged. There are also `score`, `converged`, and an
        `error` that says why a point could not be fitted. Such a point is NaN, as is one without
        data.

    Examples
    --------
    >>> flow = nile.record.to_frame()
    >>> halves = flow.assign(part=np.where(flow.index <= 1920, "early", "late"))
    >>> maps = calibrate.fit_each("local_level", halves, over="part")
    >>> maps["converged"].values.tolist()
    [True, True]
    """
    settings = settings_of(model, seed, keywords)
    points = points_of(data, [over] if isinstance(over, str) else list(over), settings.data.options)
    bar = progress.Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
    bar.disable = not (bar.console.is_terminal or bar.console.is_jupyter)
    with closing(start_workers(jobs, scheduler)) as workers, bar:
        task = bar.add_task("Fitting", total=len(points.data))
        found, first = _up_to_first_fit(settings, points)
        # With the model that the first fit has loaded, no point need trace it again.
        strategies = {
            name: each.model_copy(update={"model": first.setup.model})
            for name, each in settings.strategies.items()
        }
        settings = settings.model_copy(update={"strategies": strategies})
        rest, optimum = points.data[len(found) :], found[-1].optimum

        def fit_part(part: slice, workers: Workers, send: Callable[[int], None]) -> list[_Fitted]:
            (fits,) = workers.map(_fit_points, settings, [(rest[part], optimum)])
            send(len(fits))
            return fits

        def advance(count: int) -> None:
            bar.update(task, advance=count, refresh=True)

        advance(len(found))
        count = max(math.ceil(len(rest) / _POINTS_IN_TASK), min(workers.size, len(rest)), 1)
        seconds = len(rest) * max(_SECONDS_IN_POINT, 300 * first.objective.cost)
        for fits in workers.apart(fit_part, even_parts(len(rest), count), seconds, advance):
            found += fits
    return _as_dataset(points, found)


def _up_to_first_fit(settings: Settings, points: Points) -> tuple[list[_Fitted], Problem]:
    """That fit vets the model and compiles it, once for all. If none succeeds, that is an error."""
    found: list[_Fitted] = []
    for data in points.data:
        try:
            (problem,) = plan_of(settings, data).problems
            space = problem.objective.space
            _check_names([*space.ranges, *(space.derived.names if space.derived else ())], points)
            return [*found, _fitted(settings, problem)], problem
        except InputError as error:
            found.append(_Fitted({}, error=str(error)))
    commonest = statistics.mode(each.error for each in found) if found else "None has data."
    raise InputError(f"No point could be fitted. {commonest}")


def _check_names(names: list[str], points: Points) -> None:
    taken = {"score", "converged", "error", *points.grid.dims, *points.grid.coords}
    taken |= {name + end for name in names for end in ("_low", "_high")}
    if clashing := [name for name in names if name in taken]:
        raise InputError(f"The result needs the name {clashing[0]}. Rename that parameter.")


def _fit_points(settings: Settings, records: list[Any], optimum: Floats) -> list[_Fitted]:
    found = []
    for data in records:
        try:
            (problem,) = plan_of(settings, data, vetted=False).problems
            found.append(_fitted(settings, problem, optimum))
        except (InputError, np.linalg.LinAlgError) as error:
            found.append(_Fitted({}, error=str(error)))
    return found


def _fitted(settings: Settings, problem: Problem, optimum: Floats | None = None) -> _Fitted:
    """Descents that are cheap for one fit add up, so later points begin with the fewest.

    Points are often alike, so each also tries the `optimum` of the first.
    """
    search = Search.of(settings.search, problem.name, settings.seed, workers := Workers(1))
    if optimum is not None and len(optimum) == len(problem.objective.space.ranges):
        multistart = replace(search.settings, easy_seconds=0, fewest_if_foreseen=1)
        search = replace(search, settings=multistart, also_try=(optimum,))
    stages = search.run(problem.objective)
    last, converged, intervals = stages[-1], ending_of(stages) == "converged", {}
    if converged and last.parameters:
        cube = Cube(problem.objective.as_in(last), workers)
        intervals = estimate_of(cube, last).uncertainty.uncertainty
    numbers: dict[str, float] = {}
    space, values = problem.objective.space, dict(last.parameters)
    if space.derived:
        derived = space.derived(space.vector(last.parameters)).tolist()
        values |= zip(space.derived.names, derived, strict=True)
    for name, value in values.items():
        low = high = math.nan
        if interval := intervals.get(name):
            low = -math.inf if interval.low is None else interval.low
            high = math.inf if interval.high is None else interval.high
        numbers |= {name: value, f"{name}_low": low, f"{name}_high": high}
    numbers["score"] = math.nan if last.confirmed is None else last.confirmed
    optimum = space.position(last.parameters).clip(0, 1)
    return _Fitted(numbers, converged, problem.split.record.synthetic, optimum=optimum)


def _as_dataset(points: Points, found: list[_Fitted]) -> xr.Dataset:
    def spread(values: list[Any], blank: Any) -> xr.DataArray:
        array = np.full(points.grid.shape, blank, np.array([blank, *values]).dtype)
        array[tuple(np.transpose(points.places))] = values
        return points.grid.copy(data=array)

    names = dict.fromkeys(name for each in found for name in each.numbers)
    maps = {name: spread([e.numbers.get(name, np.nan) for e in found], np.nan) for name in names}
    maps["converged"] = spread([each.converged for each in found], False)
    maps["error"] = spread([each.error for each in found], "")
    marks = {"synthetic": "true"} if any(each.synthetic for each in found) else {}
    return xr.Dataset(maps, attrs=marks)
