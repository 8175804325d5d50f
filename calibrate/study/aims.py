"""What a strategy's search aims at: a score of its forecasts, or its likelihood."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from calibrate.arrays import Integers, complete
from calibrate.data import Record, Scaling
from calibrate.ensemble import Resolution, SchemeName, default_substeps
from calibrate.errors import InputError
from calibrate.filters import StartMethod, run_filter
from calibrate.forecast import Forecaster, in_months
from calibrate.objectives import ForecastScore, Likelihood
from calibrate.objectives.likelihood import PARTICLES, Series
from calibrate.study.catalogue import LIKELIHOOD, LoadedScore, probe
from calibrate.study.fingerprint import files_read_by
from calibrate.study.settings import EnsembleSettings
from calibrate.study.split import Split
from calibrate.study.vetting import Setup

_FEWEST_MEMBERS, _MOST_MEMBERS = 128, 2048
_MEASURED_MEMBERS = 512  # a fair score takes all spread as sampled, and a measurement's is exact
_CHEAP_TRIAL = 600_000  # member-steps, which take less time than the bookkeeping of a trial
_STARTS_PER_COLUMN = 10
_SKEWED_SUBSTEPS = 16  # where noise follows its own variable, a step is far from Gaussian


class Ground(NamedTuple):
    """A model on a study's data. `scaling` gives the units of the model."""

    setup: Setup
    split: Split
    scaling: Scaling
    start: StartMethod
    ensemble: EnsembleSettings
    seed: int

    def scheme(self, *, needs_members: bool = False) -> SchemeName:
        """The study's scheme. Unless it asks for an ensemble, a linear model is solved exactly."""
        exact = self.setup.dynamics.solvable and not (needs_members or self.ensemble.members)
        return self.ensemble.scheme or ("moments" if exact else "heun")


class Aim(NamedTuple):
    """An objective, whether it responds to the spread, and its part of the fingerprint.

    For a forecast score, `validation` is the same on the validation period, for profiles alone,
    unless that has too few starts. `left_out` counts the training starts that are lost to gaps.
    A score is `bundled` unless the user wrote it.
    """

    name: str
    objective: ForecastScore | Likelihood
    sees_spread: bool
    fingerprint: dict[str, Any]
    validation: ForecastScore | None = None
    left_out: int = 0
    bundled: bool = True


def forecast_aim(ground: Ground, score: LoadedScore, at_leads: tuple[int, ...]) -> Aim:
    setup, split, scaling, start, ensemble, seed = ground
    if split.record.series:
        raise InputError('several series are fitted by their likelihood. Set score = "likelihood".')
    scaled, columns = scaling.applied_to(split.record), len(split.record.columns)
    whole = start.with_future(scaled) if start.lookahead else start.real_time(scaled)
    series = (
        whole if start.lookahead else start.real_time(scaling.applied_to(split.before_validation))
    )
    leads, least = np.array(at_leads), _STARTS_PER_COLUMN * len(split.targets)
    to_score = Scaling.identity(columns) if scaling == split.standard else _inverse(split.standard)

    def cases(series: Record, truth: Record, starts: Integers) -> tuple[dict[str, Any], int]:
        """The fields of a score from these starts, and the fewest cases at any of its leads."""
        forecaster = Forecaster(
            setup.dynamics, series, setup.filter, to_score, split.delay, targets=split.places
        )
        usable = forecaster.can_start(starts) & complete(truth.at(starts + leads[:, None]))
        fields = {"forecaster": forecaster, "truth": split.scaling.applied_to(truth)}
        return fields | {"steps": starts[usable.any(axis=0)]}, int(usable.sum(axis=1).min())

    candidates = split.starts(split.training[: -leads[-1]], guided=bool(setup.equations.runs))
    later = split.starts(split.validation)
    training, count = cases(series, split.scored.within(split.training), candidates)
    validation, later_count = cases(whole, split.outcomes, later)
    if split.validation and not validation["forecaster"].can_start(later).any():
        raise InputError(
            "gaps or data.months leave no start in data.validation. Choose another period."
        )
    if count < least:
        guided = " A guided model starts only with a run." * bool(setup.equations.runs)
        raise InputError(_too_few_starts(count, len(candidates), least) + guided)

    middle, starts = setup.space.middle, len(training["steps"])
    scheme = ground.scheme(needs_members=score.score.needs == "members")
    substeps = ensemble.substeps or default_substeps(setup.dynamics, middle, scheme)
    fewest = _MEASURED_MEMBERS if setup.equations.measured else _FEWEST_MEMBERS
    members = ensemble.members or max(_affordable(starts * int(leads[-1]) * substeps), fewest)
    objective = ForecastScore(
        space=setup.space,
        **training,
        leads=leads,
        score=score.score,
        resolution=Resolution(scheme, substeps, members),
        seed=seed,
        pinned=frozenset(ensemble.model_dump(exclude_none=True)),
    )
    outcomes = objective.truth.at(objective.steps + leads[0])
    outcomes = outcomes[complete(outcomes)]
    probed, widened = (probe(score.score, outcomes, spread) for spread in (1, 3))
    fingerprint: dict[str, Any] = {
        "score": [
            score.source_sha256 or score.name,
            f"{probed:.4g}",
            {key: value for key, value in vars(score.score).items() if key != "function"},
        ],
        "score inputs": score.inputs_sha256
        and [score.inputs_sha256, *files_read_by(lambda: probe(score.score, outcomes))],
    }
    if len(split.targets) < columns:  # so that other studies keep their stored trials
        fingerprint["targets"] = split.places
    return Aim(
        name=score.name,
        objective=objective,
        sees_spread=score.score.needs != "mean" and not math.isclose(probed, widened),
        fingerprint=fingerprint,
        validation=replace(objective, **validation) if later_count >= least else None,
        left_out=len(candidates) - starts,
        bundled=not score.source_sha256,
    )


def likelihood_aim(ground: Ground, named_filter: str | None) -> Aim:
    """The likelihood of the training rows. With `initial`, the filter runs from the origin."""
    setup, split, scaling, _, ensemble, seed = ground
    equations, middle = setup.equations, setup.space.middle
    if equations.deterministic and equations.observed:
        raise InputError(
            f"with no diffusion, the exactly observed {equations.observed[0]} has no likelihood. "
            "Make it hidden, and its column measured with noise."
        )
    record = scaling.applied_to(
        split.before_validation if equations.initial else split.record.within(split.training)
    )
    series = []
    for name, part in (record.series or {"": record}).items():
        steps = part.steps if name else part.steps[part.steps >= split.training.start]
        counted = np.isin(part.steps, in_months(steps, part.clock, split.months))
        dynamics = setup.dynamics.along(part) if name else setup.dynamics
        if np.isfinite(part.values[counted]).any():
            series.append(Series(name, dynamics, part, counted))
    if not series:
        raise InputError("data.months leaves no value in data.training. Choose other months.")

    # With nothing hidden, particles only bridge one row to the next.
    particles = ensemble.members or (PARTICLES if equations.hidden else PARTICLES // 4)
    scheme: Any = "euler" if ensemble.scheme == "euler" else "heun"
    settings = replace(setup.filter, scheme=scheme, particles=particles)
    substeps = run_filter(setup.dynamics, middle, series[0].record, settings).substeps
    if settings.name == "particle" and equations.self_scaling_noise:
        substeps = max(substeps, _SKEWED_SUBSTEPS)
    pins = {"substeps": ensemble.substeps, "particles": ensemble.members, "name": named_filter}
    objective = Likelihood(
        space=setup.space,
        series=tuple(series),
        units=scaling.deviation,
        resolution=replace(settings, substeps=ensemble.substeps or substeps),
        seed=seed,
        pinned=frozenset(key for key, value in pins.items() if value),
    )
    if (scored := objective.scored_values) < max(len(setup.space.ranges), 1):
        raise InputError(
            f"the likelihood has only {scored} values to score, for {len(setup.space.ranges)} "
            "parameters. Give more data, or fix some parameters."
        )
    return Aim(LIKELIHOOD, objective, True, {"score": LIKELIHOOD, "score inputs": ""})


def _inverse(scaling: Scaling) -> Scaling:
    mean, deviation = np.array([scaling.mean, scaling.deviation])
    return Scaling(tuple(-mean / deviation), tuple(1 / deviation))


def _too_few_starts(count: int, candidates: int, least: int) -> str:
    cure = "Lengthen the period, or shorten the leads."
    if candidates >= least:
        cure = (
            "Gaps take the others. If the record skips days by nature, as trading days do, set "
            'steps = "rows" in [data].'
        )
    return (
        f"only {count} starts have their start value and every lead within data.training, and "
        f'{least} are needed. {cure} Or use score = "likelihood", which takes every value there is.'
    )


def _affordable(steps_per_member: int) -> int:
    """As many members as cost little. At 128, sampling moves estimates by 0.2 standard errors."""
    return 2 ** max(min(_CHEAP_TRIAL // steps_per_member, _MOST_MEMBERS).bit_length() - 1, 0)
