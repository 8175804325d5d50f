"""A model laid over its data: its process, its filter and the parameters to search."""

from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.filters import (
    FILTERS,
    FilterSettings,
    Request,
    Series,
    Starts,
    choose_filter,
    filter_along,
)
from calibrate.fitting.settings import EnsembleSettings, FitSettings
from calibrate.fitting.space import Training, space_of
from calibrate.fitting.split import Split
from calibrate.fitting.vetting import LoadedModel, Setup
from calibrate.forecast.forecaster import startable
from calibrate.model import ParameterSpace
from calibrate.process import Magnitudes, Process, SchemeName, Timeline, precision_for
from calibrate.record import Record
from calibrate.record.series import during
from calibrate.score import Score

_STEPS_FOR_PRECISION = 2_000
_SKEWED_SUBSTEPS = 16  # where noise follows its own variable, a step is far from Gaussian


def set_up(
    model: LoadedModel,
    score: Score | None,
    settings: FitSettings,
    split: Split,
    scaled: Record,
    dt: float | None,
) -> Setup:
    """`scaled` is the record in the model's units, or of several series their training part.

    With no `score`, it is for a likelihood.
    """
    equations, pinned = model.equations, settings.ensemble or EnsembleSettings()
    first, training = scaled.parts[0], scaled if scaled.series else scaled.within(split.training)
    magnitudes = Magnitudes.of(training.values[:, : len(equations.observed)])
    process = replace(Process.on(equations, first.clock, dt), magnitudes=magnitudes)
    if equations.transition and (pinned.scheme or pinned.substeps):
        raise InputError(
            "a transition's steps are the model, so it takes no scheme or substeps from ensemble. "
            "Set substeps in the Model, and give this strategy ensemble = {}."
        )
    if pinned.discrete:
        process = replace(process, scheme="euler", substeps=pinned.substeps or 1, discrete=True)
    timeline = process.along(first)
    if equations.inputs:
        for part, used in zip(scaled.parts, training.parts, strict=True):
            begin = part.first if equations.initial else used.first
            process.along(part).require_inputs(range(begin, used.span.stop))
        if later := split.validation:
            reached = range(later.start, later.stop + int(split.leads[-1]))
            for part in during(split.record, reached).parts:
                process.along(part).require_inputs(part.span)

    series = [name for name, part in training.series.items() if np.isfinite(part.values).any()]
    _check_effects(model, score, series)
    given = _for_guesses(model, process, scaled, training)
    searched = space_of(model.declared, settings.parameters, given, series)
    space = searched.of_model
    filtered = split.before_validation if equations.initial else training
    gaps = any(_has_gaps(each.values, len(equations.observed)) for each in filtered.parts)
    chosen = choose_filter(
        process,
        timeline,
        space,
        likelihood=score is None,
        gaps=gaps,
        series=[Series(process.along(part), part) for part in scaled.parts],
        effects=searched.effects,
        name=settings.filter,
    )
    process = process.by(_scheme(process, pinned, chosen, score))
    from_origin = first.within(range(first.first, training.parts[0].span.stop))
    sample = Series(timeline, from_origin if equations.initial else training.parts[0])
    if equations.hidden:
        sizes = _with_hidden_sizes(process, space, chosen, sample, likelihood=score is None)
        process = replace(process, magnitudes=sizes)
    substeps = pinned.substeps or _substeps(process, timeline, space, chosen, score)
    return Setup(
        model, process.with_substeps(substeps), timeline, searched, training.values, chosen
    )


def _check_effects(model: LoadedModel, score: Score | None, series: list[str]) -> None:
    for name, parameter in model.declared.parameters.items():
        if parameter.per_series == "random" and len(series) < 2:
            raise InputError(
                f"{name} is a random effect, which differs between series, and the record has only "
                "one. Name the column that tells them apart in series, or leave out per_series."
            )
        if parameter.per_series == "random" and score:
            raise InputError(
                f'{name} is a random effect, which needs score = "likelihood". For a forecast '
                'score, use per_series="free".'
            )


def _for_guesses(
    model: LoadedModel, process: Process, scaled: Record, training: Record
) -> Training | None:
    if not any(callable(each.guess) for each in model.declared.parameters.values()):
        return None
    pairs = zip(scaled.parts, training.parts, strict=True)
    moments = np.concatenate([process.along(part).now(used.steps) for part, used in pairs])
    layout = process.equations.layout._replace(runs=0)
    return Training(training.values, process.dt, layout.now(moments.T))


def _has_gaps(values: Floats, observed: int) -> bool:
    rows = np.flatnonzero(np.isfinite(values).any(axis=1))
    return len(rows) > 0 and not np.isfinite(values[rows[0] : rows[-1] + 1, :observed]).all()


def _scheme(
    process: Process, pinned: EnsembleSettings, chosen: FilterSettings, score: Score | None
) -> SchemeName:
    """The pinned one, or else one with members only where they are needed or asked for."""
    if chosen.name == "ode" and not pinned.scheme:
        return "rosenbrock"
    if score is None and FILTERS[chosen.name].sampled:
        return "euler" if pinned.scheme == "euler" else "heun"
    wants_members = pinned.members or (score and score.needs == "members")
    solved = process.equations.linear_gaussian and not wants_members
    return pinned.scheme or ("moments" if solved else "heun")


def _substeps(
    process: Process,
    timeline: Timeline,
    space: ParameterSpace,
    chosen: FilterSettings,
    score: Score | None,
) -> int:
    equations, substeps = process.equations, process.following(timeline, space.middle).substeps
    if score is None and FILTERS[chosen.name].sampled and equations.self_scaling_noise:
        return max(substeps, _SKEWED_SUBSTEPS)
    if score is None and process.exact and equations.changes_with_time:
        return 2
    return substeps


def _with_hidden_sizes(
    process: Process,
    space: ParameterSpace,
    chosen: FilterSettings,
    sample: Series,
    *,
    likelihood: bool,
) -> Magnitudes:
    """The magnitudes with the hidden variables' sizes, as the filter finds them mid-range."""
    equations, sizes, d = process.equations, process.magnitudes, len(process.equations.observed)
    middle, record = space.middle[None], sample.record
    if likelihood or equations.measured or equations.initial:
        source = filter_along(process, chosen, [sample])
        mean, covariance = (each[0, 0] for each in source.initial_state(middle))
        if source.takes_diffuse and source.first_rows.unknown.any():
            step = source.first_rows.steps[0]
            row = sample._replace(record=record.within(range(step, step + 1)))
            mean = filter_along(process, chosen, [row]).run(middle, Request("states")).mean[0, 0]
        centre = np.nan_to_num(mean[d:])
        deviation = np.fmax(np.sqrt(covariance.diagonal()[d:].clip(0)), np.abs(centre) / 10)
        deviation[~(deviation > 0)] = 1
        centres = (*sizes.centre, *centre.tolist())
        return Magnitudes(centres, (*sizes.deviation, *deviation.tolist()), "float64")
    steps = record.steps[startable(equations, record.values)][:_STEPS_FOR_PRECISION]
    if sizes.precision == "float64" or not len(steps):
        return sizes
    following = process.following(sample.timeline, space.middle)
    states = Starts(following, chosen, sample, steps).states(space.middle, 0)
    uncertainty = np.sqrt(np.median(states.covariance, axis=0).diagonal().clip(0))
    return replace(sizes, precision=precision_for(states.mean[:, d:], uncertainty))
