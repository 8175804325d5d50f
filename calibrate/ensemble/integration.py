"""From start values to forecasts, by any scheme."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, for_kernel
from calibrate.compiler.tape import plain, recorded
from calibrate.data.forecasts import Forecasts
from calibrate.ensemble.dynamics import Dynamics, States
from calibrate.ensemble.exact import exact_forecasts
from calibrate.ensemble.measuring import measured
from calibrate.ensemble.scheme import Task
from calibrate.ensemble.schemes import SCHEMES, SchemeName
from calibrate.errors import InputError
from calibrate.score import Needs

_MOST_DEFAULT_SUBSTEPS = 64
_ROUNDING = 0.01  # so that a round rate gets the same substeps in any units


@dataclass(frozen=True)
class Resolution:
    """A scheme, its substeps in each step of the record, and an even number of members."""

    scheme: SchemeName = "heun"
    substeps: int = 1
    members: int = 128

    def __post_init__(self) -> None:
        if not 1 <= self.substeps <= limits.SUBSTEPS:
            raise InputError(f"substeps must be from 1 to {limits.SUBSTEPS}, not {self.substeps}.")
        if self.members % 2 or not 2 <= self.members <= limits.MEMBERS:
            raise InputError(
                f"Members come in antithetic pairs: give an even number from 2 to "
                f"{limits.MEMBERS}, not {self.members}."
            )

    @property
    def sample_size(self) -> int:
        """The members behind a forecast's mean and covariance, or 0 if those are computed."""
        return self.members if SCHEMES[self.scheme].sampled else 0


def default_substeps(dynamics: Dynamics, parameters: Floats, scheme: SchemeName = "heun") -> int:
    """Enough to follow the model's fastest rate within about 1%."""
    if is_exact(dynamics, Resolution(scheme)):
        return 1
    needed = min(
        dynamics.pace(parameters) / SCHEMES[scheme].longest_substep, _MOST_DEFAULT_SUBSTEPS
    )
    return max(math.ceil(needed - _ROUNDING), 1) * SCHEMES[scheme].divisions


def is_exact(dynamics: Dynamics, resolution: Resolution) -> bool:
    """Whether the mean and covariance of forecasts come from the equation's own solution."""
    return resolution.scheme == "moments" and dynamics.solvable


def sample_size(dynamics: Dynamics, resolution: Resolution) -> int:
    """The members behind the mean and covariance of forecasts, or 0 if those are computed.

    Measurements of a state that is not Gaussian need more than its two moments.
    """
    if dynamics.equations.measured and not is_exact(dynamics, resolution):
        return resolution.members
    return resolution.sample_size


def integrate(
    dynamics: Dynamics,
    parameters: Floats,
    starts: States,
    leads: Integers,
    *,
    resolution: Resolution,
    seed: int,
    needs: Needs = "covariance",
    hidden: bool = False,
) -> Forecasts:
    """Forecast the record's columns, and then the hidden variables if asked, at increasing leads.

    Noise depends on the seed, the date and the member alone: every trial meets the same noise,
    and a forecast is the same whichever other starts and leads go with it. The parameters and the
    starts may be taped.
    """
    equations, given = dynamics.equations, (dynamics, parameters, starts, leads)
    options: dict[str, Any] = {"seed": seed, "hidden": hidden}
    if resolution.sample_size and equations.measured:
        states = advance(*given, resolution=resolution, seed=seed)
        return measured(states, dynamics, parameters, needs=needs, **options)
    if resolution.sample_size:
        return advance(*given, resolution=resolution, needs=needs, **options)

    def by_members() -> Forecasts:
        substeps = 2 * max(resolution.substeps, default_substeps(dynamics, parameters))
        fine = Resolution("heun", min(substeps, limits.SUBSTEPS), resolution.members)
        return integrate(*given, resolution=fine, needs=needs, **options)

    if is_exact(dynamics, resolution):
        mean, covariance = exact_forecasts(*given, resolution.substeps, hidden)
        found = _forecasts(
            dynamics, starts, leads, equations.columns + equations.hidden * hidden, mean
        )
        found = replace(found, covariance=None if needs == "mean" else covariance)
    elif sample_size(dynamics, resolution):
        return by_members()
    else:
        found = advance(
            *given,
            resolution=resolution,
            needs="mean" if needs == "mean" else "covariance",
            **options,
        )
    # Members are whole paths, and so always come from an ensemble.
    return replace(found, members=by_members().members) if needs == "members" else found


def advance(
    dynamics: Dynamics,
    parameters: Floats,
    starts: States,
    leads: Integers,
    *,
    resolution: Resolution,
    seed: int,
    needs: Needs = "members",
    hidden: bool = True,
) -> Forecasts:
    """Forecast the state alone, with no measurement."""
    names = dynamics.equations.variables if hidden else dynamics.equations.observed
    scheme = SCHEMES[resolution.scheme]
    shape, size = (len(starts.steps), len(leads), len(names)), resolution.members
    task = Task(
        parameters=for_kernel(plain(parameters)),
        starts=States(
            for_kernel(starts.steps, np.int64), *(for_kernel(plain(e)) for e in starts[1:])
        ),
        grid=dynamics.grid(starts.steps, int(leads[-1]), resolution.substeps, scheme.reads_at),
        leads=for_kernel(leads, np.int64),
        size=size,
        seed=seed,
        mean=np.empty(shape),
        covariance=np.empty((*shape, 0 if needs == "mean" else len(names))),
        members=np.empty((*shape, size * (needs == "members")), dynamics.magnitudes.precision),
    )
    scheme.run(dynamics, task, None)

    def pull(by_mean: Floats, by_covariance: Floats, by_members: Floats) -> list[Floats]:
        found = list(map(np.zeros_like, (task.parameters, *task.starts[1:])))
        slopes = task._replace(
            parameters=found[0],
            starts=States(task.starts.steps, *found[1:]),
            mean=by_mean,
            covariance=by_covariance if by_covariance.size else np.zeros((*shape, len(names))),
            members=by_members,
        )
        scheme.run(dynamics, task, slopes)
        return found

    results = task.mean, task.covariance, task.members
    mean, covariance, members = recorded(results, (parameters, *starts[1:]), pull)
    return replace(
        _forecasts(dynamics, starts, leads, names, mean),
        covariance=None if needs == "mean" else covariance,
        members=members.swapaxes(2, 3) if needs == "members" else None,
        ensemble_size=resolution.sample_size,
    )


def _forecasts(
    dynamics: Dynamics, starts: States, leads: Integers, columns: tuple[str, ...], mean: Floats
) -> Forecasts:
    return Forecasts(
        name="",
        columns=columns,
        clock=dynamics.clock,
        starts=starts.steps,
        leads=leads,
        mean=mean,
        antithetic=True,
    )
