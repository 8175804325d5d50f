"""The uncertainty of a strategy's winner, and its profiles."""

from dataclasses import replace
from typing import Any

import numpy as np

from calibrate.forecast import Calibration
from calibrate.inference import Profile, Stage
from calibrate.inference.search import finite
from calibrate.inference.terrain import Terrain
from calibrate.inference.uncertainty import estimate
from calibrate.objectives import DIVERGED
from calibrate.parallel import Workers
from calibrate.study.aims import Aim


def with_uncertainty(
    calibration: Calibration, aim: Aim, last: Stage, workers: Workers
) -> tuple[Calibration, list[Profile]]:
    """Intervals hold only about a minimum, so a search that did not finish gets none."""
    if not calibration.ranges or calibration.score.ending not in ("converged", "confirmation"):
        return calibration, []
    as_searched: dict[str, Any] = {"resolution": last.resolution}
    objective = replace(aim.objective, **as_searched)
    space, hessian = objective.space, np.array(last.hessian) if last.hessian else None
    found, stations = estimate(
        Terrain(objective, workers), space.positions(last.parameters), hessian
    )

    profiles = []
    for axis, (name, bounds) in enumerate(space.ranges.items()):
        if len(path := sorted(stations[axis], key=lambda station: station.place[axis])) < 2:
            continue
        points, interval = [space.at(each.place) for each in path], found.uncertainty[name]
        later = [DIVERGED] * len(path)
        if aim.validation:
            later = replace(aim.validation, **as_searched).losses(points, workers)
        profiles.append(
            Profile(
                parameter=name,
                values=[point[name] for point in points],
                training=[finite(objective.value(each.loss)) for each in path],
                validation=[finite(objective.value(loss)) for loss in later],
                low=bounds.low if interval.low is None else interval.low,
                high=bounds.high if interval.high is None else interval.high,
                constrained=None not in (interval.low, interval.high),
            )
        )
    return calibration.model_copy(update=found._asdict()), profiles
