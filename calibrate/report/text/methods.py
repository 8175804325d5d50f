"""A paragraph on how a run was made, for the methods section of a paper."""

import calendar
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import calibrate
from calibrate.filters import FILTERS, FilterSettings
from calibrate.forecast import Calibration
from calibrate.report.choices import contenders
from calibrate.report.selection import opened
from calibrate.report.text.cells import counted, listed
from calibrate.report.text.remarks import failed_checks
from calibrate.study.results import Results
from calibrate.verification import BASELINES
from calibrate.verification.bootstrap import RESAMPLES
from calibrate.verification.summary import SCORE_NAMES, describe_lead

_SCORES = SCORE_NAMES | {
    "information_criterion": "information criterion of Chen and Majda (2015)",
    "energy_score": "energy score",
    "correlation": "correlation",
}
_SCHEMES = {"heun": "Heun", "euler": "Euler-Maruyama"}
_BASELINES = {
    "regression": "a linear regression on the last two known steps",
    "relevance": "a relevance-weighted regression",
    "guidance": "the guidance as given",
    "blend": "a blend (a ridge regression on the guidance, its previous run and the record)",
}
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


def methods_paragraph(results: Results | str | Path) -> str:
    """Describe how a run was made, in a paragraph that can be pasted into a paper.

    It covers the data, each strategy's model and score, any look-ahead, the intervals, the
    verification and the versions of the software. It leaves the models' equations to you.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.

    Returns
    -------
    str
        Plain text on one line.

    Examples
    --------
    >>> print(report.methods_paragraph("runs/nile"))
    """
    results = opened(results)
    fits = {name: results.calibration(name) for name in results.strategies}
    verified = [name for name in fits if name in contenders(results)]

    def each(describe: Callable[[Calibration], str], names: Iterable[str] = fits) -> Iterator[str]:
        """Each distinct sentence once, naming the strategies unless it is true of all."""
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(describe(fits[name]), []).append(name)
        for sentence, group in groups.items():
            if sentence and len(group) < len(fits):
                sentence = f"For {_named(group)}, {sentence[0].lower()}{sentence[1:]}"
            yield sentence

    sentences = [
        *each(_data),
        *_other_data(results),
        *chain(*map(each, (_sources, _targets, _known_inputs, _delay, _index))),
        *chain(*map(each, (_model, _guidance, _units, _estimation, _leads, _descents))),
        *chain(*map(each, (_starts, _smoothing, _filter, _confirmation, _intervals))),
        *_checks(results),
        *_ranking(results),
        *each(_ensemble, [e for e in fits if e in verified or fits[e].score.leads]),
        *each(_spread, verified),
        *_verification(results),
        *_software(fits.values()),
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _named(strategies: list[str]) -> str:
    return f"{'strategies' if len(strategies) > 1 else 'strategy'} {listed(strategies)}"


def _data(fit: Calibration) -> str:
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


def _other_data(results: Results) -> Iterator[str]:
    """What the calibrations do not say of the data."""
    if not results.strategies:
        kind = "synthetic " if results.record.synthetic else ""
        yield f"The outcomes came from a {kind}record of {listed(results.record.columns)}"
    given = [name for name in contenders(results) if name not in results.strategies]
    for name in given:
        marks = [each for each in results.cases if each.name == name]
        kind = "synthetic forecasts" if any(each.synthetic for each in marks) else "forecasts"
        text = f"The {kind} named {name} were taken as given"
        if all(each.lookahead for each in marks):
            text += ", and had seen later data (look-ahead)"
        yield text


def _guidance(fit: Calibration) -> str:
    if not (used := fit.data.guidance):
        return ""
    return (
        f"The model also read another model's forecasts ({used.name}) as guidance, of which "
        f"{used.runs:,} began in the training period"
    )


def _model(fit: Calibration) -> str:
    free, fixed = len(fit.ranges), len(fit.parameters) - len(fit.ranges)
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
    aim = aim if score.leads else f"maximum likelihood, on {counted(score.starts, 'value')}"
    return f"The parameters were estimated within bounds by {aim}" if fit.ranges else ""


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


def _checks(results: Results) -> Iterator[str]:
    checked = failed_checks(results)
    if checked:
        yield (
            "The one-step residuals were checked for autocorrelation, coverage, distribution and "
            "outliers"
        )
    if passed := [name for name, failed in checked.items() if not failed]:
        yield f"Those of {_named(passed)} passed"
    for name, failed in checked.items():
        if failed:
            yield f"Those of strategy {name} failed: {', and '.join(failed)}"


def _ranking(results: Results) -> Iterator[str]:
    if any(len(each.fits) > 1 for each in results.rankings):
        yield "Likelihood fits to the same values were ranked by AIC, on the rows that all score"


def _ensemble(fit: Calibration) -> str:
    ensemble = fit.ensemble
    if fit.process.exact:
        return "The forecast distribution came from the exact solution of the linear equations"
    if ensemble.scheme == "rosenbrock":
        return "The equations were solved by a Rosenbrock method with error control"
    if not fit.process.sample_size(ensemble.members):
        return "Forecast means and covariances came from moment equations, with a Gaussian closure"
    scheme = _SCHEMES.get(ensemble.scheme, ensemble.scheme)
    return (
        f"Forecasts were ensembles of {ensemble.members:,} members, integrated by the {scheme} "
        f"scheme with {counted(ensemble.substeps, 'substep')} in each {fit.data.clock.noun}"
    )


def _spread(fit: Calibration) -> str:
    text = "The spread that was verified is that of the forecasts' errors in the training period"
    return text if fit.spread == "errors" else ""


def _verification(results: Results) -> Iterator[str]:
    if results.folds:
        yield (
            f"In a cross-validation within the training period, each strategy was tuned anew for "
            f"each of {len(results.folds)} folds"
        )
    if not results.cases:
        text = "There was no validation period"
        yield text if results.folds else f"{text}, so no skill is claimed"
        return
    found = results.comparison
    names = [each.name for each in results.cases]
    baselines = [_BASELINES.get(name, name) for name in BASELINES if name in names]
    yield (
        f"Forecasts of {listed(found.columns)} were compared on {counted(found.starts, 'start')} "
        f"from {found.first_start} to {found.last_start}, at leads of up to "
        f"{describe_lead(found, found.last_lead)}"
    )
    if twice := [name for name in contenders(results) if names.count(name) > 1]:
        yield f"We verified {_named(twice)} both with look-ahead and in real time"
    if baselines:
        yield f"The baselines were {listed(baselines)}"
        yield from (note[:-1] for note in results.notes if note.startswith("The baselines are"))
    if all(each.lookahead for each in results.cases if each.name not in BASELINES):
        yield "None of these results is real-time skill"
    elif any(each.lookahead for each in results.cases if each.name in BASELINES):
        yield "The baselines had seen later data"
    yield f"The horizon is where correlation (measured about {found.centre}) falls below 0.5"
    if all(math.isnan(each.horizon.low) for each in found.forecasts):
        yield "The starts were too few for intervals on the horizon"
    else:
        yield (
            "The 95% intervals of horizons and paired differences come from a circular block "
            f"bootstrap of the starts ({RESAMPLES:,} resamples, blocks of at least "
            f"{describe_lead(found, found.block)}), and leave out the uncertainty of the parameters"
        )
    if found.assessments:
        yield (
            "Each forecast was judged by its mean scores over the leads within its own horizon or "
            "the baselines', whichever is longer"
        )
    if found.recommended and len(contenders(results)) > 1:
        yield f"The choice of {found.recommended} was made on these same starts"


def _software(fits: Iterable[Calibration]) -> Iterator[str]:
    """The versions that tuning recorded, which need not be those that write this."""
    used: dict[str, list[int]] = {}
    tuned = set()
    for fit in fits:
        libraries = [f"{name} {v}" for name, v in fit.versions.items() if name != "calibrate"]
        tuned.add(version := fit.versions.get("calibrate", "of an unknown version"))
        text = f"calibrate {version}"
        if libraries:
            text += f" with {listed(libraries)}"
        used.setdefault(text, []).append(fit.seed)
    for text, seeds in used.items():
        yield f"Tuning used {text} (seed {listed([str(seed) for seed in dict.fromkeys(seeds)])})"
    if tuned != {calibrate.__version__}:
        yield f"The results were evaluated with calibrate {calibrate.__version__}"
