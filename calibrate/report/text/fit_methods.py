"""The sentences of the methods paragraph on one calibration. Each is empty if it does not apply."""

import calendar
from dataclasses import replace
from pathlib import Path

from calibrate.filters import FILTERS, FilterSettings
from calibrate.forecast import Calibration
from calibrate.verification.summary import SCORE_NAMES
from calibrate.words import counted, listed

_SCORES = SCORE_NAMES | {
    "information_criterion": "information criterion of Chen and Majda (2015)",
    "energy_score": "energy score",
    "correlation": "correlation",
}
_SCHEMES = {"heun": "Heun", "euler": "Euler-Maruyama"}
_INTERVALS = {
    "Hessian and profiles": (
        "Standard errors come from the Hessian of the log-likelihood, and 95% intervals from the "
        "profile likelihood"
    ),
    "Hessian": "Standard errors and Wald 95% intervals come from the Hessian of the log-likelihood",
    "sandwich and profiles": (
        "Standard errors are sandwich estimates over blocks of starts, and 95% intervals come from "
        "profiles of the score, scaled to match them (Chandler and Bate 2007)"
    ),
    "sandwich": (
        "Standard errors and Wald 95% intervals come from a sandwich estimate over blocks of starts"
    ),
}


def of_record(fit: Calibration) -> str:
    data, columns = fit.data, listed(fit.columns)
    source = f"a synthetic record of {columns}" if data.synthetic else f"{columns} from {data.name}"
    if data.options.sources and not data.synthetic:
        source = f"{columns}, with {data.name} as the main file"
    text = f"We used {source}"
    if data.options.series:
        text += f", in separate series by {data.options.series}"
    if inputs := list(data.options.inputs):
        text += f", with the {'inputs' if len(inputs) > 1 else 'input'} {listed(inputs)}"
    text += f", and trained on {' to '.join(data.training)}"
    if data.months:
        text += f", in {listed([calendar.month_name[month] for month in data.months])} only"
    return text


def _sources(fit: Calibration) -> str:
    taken = []
    for source in fit.data.options.sources:
        text = f"{listed(source.columns)} from {Path(source.path).name}"
        if source.delay:
            text += f" with a delay of {source.delay} of its steps"
        if source.less_trailing_mean:
            text += f" less the trailing mean of {source.less_trailing_mean} steps"
        taken.append(text)
    return f"We took {listed(taken)}" if taken else ""


def _targets(fit: Calibration) -> str:
    others = [each for each in fit.columns if each not in fit.targets]
    return f"We forecast {listed(fit.targets)}, with the help of {listed(others)}" if others else ""


def _known_inputs(fit: Calibration) -> str:
    known = [name for name, each in fit.data.options.inputs.items() if each.ahead == "known"]
    return f"The future values of {listed(known)} were taken as known" if known else ""


def _delay(fit: Calibration) -> str:
    late = counted(fit.data.delay, fit.data.clock.noun)
    return f"Each value was taken as known {late} after its date" if fit.data.delay else ""


def _guidance(fit: Calibration) -> str:
    if not (used := fit.data.guidance):
        return ""
    return (
        f"The model also read another model's forecasts ({used.name}) as guidance, of which "
        f"{used.runs:,} began in the training period"
    )


def _model(fit: Calibration) -> str:
    free, fixed = len(fit.ranges), len(fit.estimates) - len(fit.ranges)
    count = counted(free, "free parameter")
    if fixed:
        count += f" and {fixed} held fixed"
    return f"The model was {fit.model}, with {count if free else 'all parameters fixed'}"


def _units(fit: Calibration) -> str:
    if set(fit.scaling.deviation) == {1}:
        return ""
    return "The model saw values standardized by their training mean and standard deviation"


def _estimation(fit: Calibration) -> str:
    score = fit.score
    aim = f"{score.direction[:-1]}ing the {_SCORES.get(score.name, f'score {score.name}')}"
    if not score.leads:
        aim = "the posterior's mode" if fit.priors else "maximum likelihood"
        aim += f", on {counted(score.starts, 'value')}"
    return f"The parameters were estimated within bounds by {aim}" if fit.ranges else ""


def _priors(fit: Calibration) -> str:
    parts = []
    for prior in fit.priors.given:
        law = f"{prior.distribution}({', '.join(f'{each:g}' for each in prior.arguments)})"
        parts.append(f"{prior.parameters[0].partition('[')[0]} had the prior {law}")
    for name, group in fit.priors.shrinkage.items():
        parts.append(
            f"the {counted(len(group.parameters), 'parameter')} of the group {name} had a Gaussian "
            f"prior about zero, of width {group.width:.2g}"
        )
    text = f"As priors, {listed(parts)}" if parts else ""
    if fit.priors.shrinkage:
        text += ". Each width maximized the marginal likelihood of the training data (MacKay 1992)"
    return text


def _series(fit: Calibration) -> str:
    parts, effects = [], fit.space.effects if fit.per_series else []
    if free := [name for name in fit.per_series if name not in effects]:
        parts.append(f"had a value of its own for {listed(free)}")
    if effects:
        parts.append(
            f"had random effects in {listed(effects)}, which were integrated out by adaptive "
            f"quadrature with {fit.filter.nodes} nodes for each"
        )
    return f"Each series {' and '.join(parts)}" if parts else ""


def _descents(fit: Calibration) -> str:
    if (score := fit.score).descents < 2:
        return ""
    return f"Of {score.descents} local descents, {score.descents_at_best} reached the best optimum"


def _leads(fit: Calibration) -> str:
    leads, step = fit.score.leads, fit.data.clock.noun
    if not (leads and fit.ranges):
        return ""
    if len(leads) == 1:
        at = f"taken at a lead of {counted(leads[0], step)}"
    else:
        at = f"averaged over leads of {listed(list(map(str, leads)))} {step}s"
    return f"The score was {at}, on {counted(fit.score.starts, 'start')}"


def _starts(fit: Calibration) -> str:
    if (start := fit.start).method != "ssa":
        return ""
    return (
        f"Start values came from the {counted(start.modes, 'leading mode')} of a singular spectrum "
        f"analysis (SSA) with a window of {counted(start.window, fit.data.clock.noun)}"
    )


def _smoothing(fit: Calibration) -> str:
    if fit.future_starts:
        return "The SSA that was used in tuning also saw data from after each start (look-ahead)"
    if fit.start.method == "ssa":
        return "The SSA was fitted on the training period, and smoothed with past values alone"
    return ""


def _index(fit: Calibration) -> str:
    return "The record itself holds later data (look-ahead)" if fit.index_holds_future else ""


def _filter(fit: Calibration) -> str:
    if fit.filter.name == "none":
        return ""
    title = FILTERS[fit.filter.name].title
    if not fit.score.leads:
        size = f", with {fit.filter.particles:,} particles" if fit.filter.name == "particle" else ""
        return f"The likelihood was computed by the {title}{size}"
    return f"Hidden variables were estimated by the {title}" if fit.equations.hidden else ""


def _confirmation(fit: Calibration) -> str:
    check = fit.score.confirmed_with
    if not fit.score.converged:
        return "The search did not converge" if fit.ranges else "The score was not confirmed"
    if isinstance(check, FilterSettings) and check.name == "particle":
        return "The likelihood was confirmed by repeated runs of a particle filter with fresh noise"
    if fit.by_likelihood and check == replace(fit.filter, substeps=fit.process.substeps):
        return ""  # It had no step to refine.
    noun = "final score" if fit.score.leads else "likelihood"
    return f"The {noun} was confirmed by a separate, finer integration"


def _intervals(fit: Calibration) -> str:
    if not fit.uncertainty:
        return "The parameters have no intervals" if fit.ranges else ""
    method, _, widening = (fit.uncertainty_method or "").partition(", ")
    text = _INTERVALS.get(method, "")
    if fit.overdispersion:
        text += f". Both were widened for an overdispersion of {fit.overdispersion:.2g}"
    elif widening:
        text += f". The intervals were {widening}"
    return text


def of_ensemble(fit: Calibration) -> str:
    ensemble = fit.ensemble
    if fit.process.exact:
        return "The forecast distribution came from the exact solution of the linear equations"
    if ensemble.scheme == "rosenbrock":
        return "The equations were solved by a Rosenbrock method with error control"
    if not fit.process.sample_size(ensemble.members):
        return "Forecast means and covariances came from moment equations, with a Gaussian closure"
    if fit.equations.transition:
        return (
            f"Forecasts were ensembles of {ensemble.members:,} members, each of which took "
            f"{counted(ensemble.substeps, 'transition')} in each {fit.data.clock.noun}"
        )
    scheme = _SCHEMES.get(ensemble.scheme, ensemble.scheme)
    return (
        f"Forecasts were ensembles of {ensemble.members:,} members, integrated by the {scheme} "
        f"scheme with {counted(ensemble.substeps, 'substep')} in each {fit.data.clock.noun}"
    )


def of_spread(fit: Calibration) -> str:
    text = "The spread that was verified is that of the forecasts' errors in the training period"
    return text if fit.spread == "errors" else ""


# What follows the record, in the order in which it is told.
DETAILS = (
    *(_sources, _targets, _known_inputs, _delay, _index),
    *(_model, _guidance, _units, _estimation, _priors, _series, _leads, _descents),
    *(_starts, _smoothing, _filter, _confirmation, _intervals),
)
