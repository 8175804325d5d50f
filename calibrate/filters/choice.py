"""The filter that a model's arithmetic calls for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from calibrate.errors import InputError
from calibrate.filters.base import Filter, FilterName, FilterSettings, Series, Use
from calibrate.filters.conditional_gaussian import ConditionalGaussian
from calibrate.filters.cubature import Cubature
from calibrate.filters.forward import Forward, counts_for
from calibrate.filters.kalman import Kalman
from calibrate.filters.ode import Ode
from calibrate.filters.particle import Particle
from calibrate.filters.point_masses import refuse_blurred_masses, refuse_clipped_zeros
from calibrate.filters.stationary import diffuse_variables, is_chaotic, refuse_lawless_regimes
from calibrate.model import ParameterSpace
from calibrate.process import Process, Timeline

# A model gets the first that applies to it and suits it.
FILTERS: dict[FilterName, type[Filter]] = {
    "none": Filter,
    "conditional_gaussian": ConditionalGaussian,
    "kalman": Kalman,
    "ode": Ode,
    "forward": Forward,
    "cubature": Cubature,
    "particle": Particle,
}


def choose_filter(
    process: Process,
    timeline: Timeline,
    space: ParameterSpace,
    *,
    likelihood: bool,
    gaps: bool = False,
    series: Sequence[Series] = (),
    effects: Sequence[str] = (),
    name: FilterName | None = None,
) -> FilterSettings:
    """The filter named or else the best, for a `likelihood` or for the starts of forecasts."""
    if name and not FILTERS[name].applies(process, timeline):
        raise InputError(
            f"The {FILTERS[name].title} needs {FILTERS[name].requires}. Leave out `filter`, and "
            "one is chosen that fits the model."
        )
    refuse_lawless_regimes(process.equations, space)
    use = Use(space, likelihood, gaps, series, effects)
    name = name or next(
        name
        for name, kind in FILTERS.items()
        if kind.applies(process, timeline) and kind.suits(process, timeline, use)
    )
    if issubclass(FILTERS[name], Particle):
        refuse_blurred_masses(process.equations, gaps and likelihood)
    if likelihood and process.discrete:
        refuse_clipped_zeros(process.equations, use)
    # By the first forecast, exact observations have made a filter forget how it began.
    matters = likelihood or process.equations.measured or name == "kalman"
    diffuse = diffuse_variables(process, timeline, space) if matters else ()
    smooth = matters and not FILTERS[name].sampled and name != "conditional_gaussian"
    chaotic = bool(smooth) and is_chaotic(process, timeline, space)
    settings = FilterSettings(name, diffuse=diffuse, chaotic=chaotic)
    if name == "forward" and (counts := counts_for(process, timeline, use)):
        return replace(settings, counts=counts)
    return settings


def filter_along(process: Process, settings: FilterSettings, series: Iterable[Series]) -> Filter:
    """The filter with these settings, set up on some series."""
    if settings.substeps:
        process = process.with_substeps(settings.substeps)
    return FILTERS[settings.name](process, settings, tuple(series))
