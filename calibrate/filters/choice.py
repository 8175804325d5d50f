"""The filter that a model's arithmetic calls for."""

from calibrate.arrays import Floats
from calibrate.data import Record
from calibrate.ensemble import Dynamics
from calibrate.errors import InputError
from calibrate.filters.base import Filter, FilterName, FilterSettings
from calibrate.filters.conditional_gaussian import ConditionalGaussian
from calibrate.filters.cubature import Cubature
from calibrate.filters.kalman import Kalman
from calibrate.filters.ode import Ode
from calibrate.filters.particle import Particle
from calibrate.filters.stationary import diffuse_variables
from calibrate.model import ParameterSpace

# A model gets the first that applies to it and suits it.
FILTERS: dict[FilterName, type[Filter]] = {
    "none": Filter,
    "conditional_gaussian": ConditionalGaussian,
    "kalman": Kalman,
    "ode": Ode,
    "cubature": Cubature,
    "particle": Particle,
}


def choose_filter(
    dynamics: Dynamics, space: ParameterSpace, *, likelihood: bool, name: FilterName | None = None
) -> FilterSettings:
    """The filter named or else the best, for a `likelihood` or for the starts of forecasts."""
    if name and not FILTERS[name].applies(dynamics):
        raise InputError(
            f"The {FILTERS[name].title} needs {FILTERS[name].requires}. Leave out `filter`, and "
            "one is chosen that fits the model."
        )
    name = name or next(
        name
        for name, kind in FILTERS.items()
        if kind.applies(dynamics) and kind.suits(dynamics, space.middle, likelihood)
    )
    # By the first forecast, exact observations have made a filter forget how it began.
    matters = likelihood or dynamics.equations.measured or name == "kalman"
    return FilterSettings(name, diffuse=diffuse_variables(dynamics, space) if matters else ())


def run_filter(
    dynamics: Dynamics, parameters: Floats, record: Record, settings: FilterSettings, seed: int = 0
) -> Filter:
    """The filter with these settings, set up on one series."""
    return FILTERS[settings.name](dynamics, parameters, record, settings, seed)
