"""What a reader of a run's tables should also know."""

from contextlib import suppress

from calibrate.errors import InputError
from calibrate.filters import FILTERS
from calibrate.forecast import Calibration
from calibrate.report.choices import contenders, fitted
from calibrate.report.text.residuals import complaints, failures, residuals_of
from calibrate.study.results import Results
from calibrate.verification.summary import on_ensemble_sizes
from calibrate.words import listed

_MOST_SHOWN = 3  # parameters of another optimum
_MOST_NAMED = 8  # in any other remark


def remarks(results: Results) -> list[str]:
    """All that `needs_attention`, and then what a table of the parameters or the scores implies."""
    found = needs_attention(results)
    for name, tuned in results.strategies.items():
        if free := [first for first, *others in tuned.calibration.unidentified if not others]:
            found.append(f"The data sets no limit on {_some(free)} in {name}.")
        if on_bound := tuned.calibration.on_bound:
            found.append(f"{name} ended on a bound in {_some(on_bound)}.")
    verified = [name for name in results.strategies if name in contenders(results)]
    if untested := [name for name in verified if results.calibration(name).errors]:
        found.append(
            f"The spread of {', '.join(untested)} comes from forecast errors in training, "
            "since the model's own was not tuned in real time or does not fit those errors."
        )
    if results.cases:
        found += on_ensemble_sizes(results.comparison)
    return found


def needs_attention(results: Results) -> list[str]:
    """How the data was read, and what is wrong with a search, a fit or a forecast."""
    found = list(results.notes)
    for name, tuned in results.strategies.items():
        if not tuned.calibration.score.converged:
            found.append(f"{name} has not converged: {shortfall(tuned.calibration)}")
        found += [
            f"{_some(tied)} are not identified in {name}: the data determines them only in "
            "combination, so their single values mean nothing. Fix one of them in the study."
            for tied in tuned.calibration.unidentified
            if len(tied) > 1
        ]
        found += _on_optima(name, tuned.calibration)
        if ratio := tuned.calibration.overdispersion:
            found.append(
                f"The data varies {ratio:.2g} times as much as {name} says, so the intervals of "
                "its parameters have been widened. Give the model noise that allows for that."
            )
        if tuned.calibration.on_bound:
            found += _doubt_about_units(name, tuned.calibration)
        counts = {"training": tuned.training_left_out, "validation": tuned.validation_left_out}
        if lost := [f"{count:,} {period}" for period, count in counts.items() if count]:
            found.append(f"{name} left out {listed(lost)} starts for missing data.")
    found += misfits(results)
    if results.cases:
        found += results.comparison.faults
    for each in results.cases:
        if each.diverged:
            mode = " with look-ahead" if each.lookahead else ""
            found.append(
                f"{each.name} diverged from {each.diverged:,} validation starts{mode}. Climatology "
                "is scored in their place. `calibrate check` tries the model."
            )
    return found


def _some(parameters: list[str]) -> str:
    if len(parameters) <= _MOST_NAMED:
        return listed(parameters)
    return listed([*parameters[: _MOST_NAMED - 1], f"{len(parameters) - _MOST_NAMED + 1} more"])


def misfits(results: Results) -> list[str]:
    """A remark on each fit whose residuals fail their checks, or cannot be had."""
    found = []
    for name in fitted(results):
        try:
            track = results.track(name)
        except InputError as error:
            found.append(f"The residuals of {name} cannot be checked. {error}")
        else:
            found += complaints(track, residuals_of(track, results.scored(name)))
    return found


def failed_checks(results: Results) -> dict[str, list[str]]:
    """For each fit whose residuals can be checked, what the failed checks found, if any failed."""
    found = {}
    for name in fitted(results):
        with suppress(InputError):  # which `misfits` reports
            track = results.track(name)
            if columns := failures(track, residuals_of(track, results.scored(name))):
                found[name] = [f"for {k}, {'; '.join(v)}" for k, v in columns.items() if v]
    return found


def _on_optima(name: str, calibration: Calibration) -> list[str]:
    """Other optima that fit about as well, and a best one that was not reached twice."""
    found, score = [], calibration.score
    for other in calibration.other_optima:
        moves = {
            key: abs(bounds.position(other[key]) - bounds.position(calibration.parameters[key]))
            for key, bounds in calibration.ranges.items()
        }
        furthest = sorted(moves, key=lambda key: -moves[key])[:_MOST_SHOWN]
        values = listed([f"{key} = {other[key]:.3g}" for key in furthest])
        found.append(f"{name} fits about as well with {values}. Its intervals cover that optimum.")
    if score.converged and score.descents_at_best == 1 < score.descents:
        found.append(
            f"Only 1 of {score.descents} descents reached the optimum of {name}, so there may be a "
            "better one. Try more `descents`, or narrower ranges."
        )
    return found


def _doubt_about_units(name: str, calibration: Calibration) -> list[str]:
    """For a fit on a bound, the likeliest cause if its data is far from standardized."""
    if set(calibration.equations.supports) != {"real"}:
        return []  # counts and positive values cannot be standardized
    centre, deviation = calibration.magnitudes.centre, calibration.magnitudes.deviation
    exact = calibration.columns[: len(calibration.equations.observed)]
    for column, mean, size in zip(exact, centre, deviation, strict=False):
        if abs(mean) > size or not 1 / 3 < size < 3:
            return [
                f"{name} sees {column} in the data's units, with mean {mean:.4g} and deviation "
                f"{size:.4g}. If its model is written for standardized columns, give the Model "
                "standardize=True."
            ]
    return []


def shortfall(calibration: Calibration) -> str:
    """Why a search has not converged, and the cure."""
    score = calibration.score
    if score.ending == "trials":
        moving = "falling" if score.direction == "minimize" else "rising"
        return (
            f"its score was still {moving} after {score.trials:,} trials. Allow more, or leave out "
            "`trials` to search until it converges."
        )
    if score.ending == "plateau":
        return (
            "it ended on a plateau, where the parameters of the dynamics have no effect, as when "
            "the model predicts zero everywhere. Give them guesses, or narrower ranges."
        )
    if score.ending == "divergence":
        cause = (
            "that make the data impossible"
            if calibration.by_likelihood
            else "whose forecasts diverge"
        )
        return (
            f"it was stopped by parameters {cause}. Try the model with `calibrate "
            "check`, and guard its roots and logarithms with max(x, ...)."
        )
    digits = ".2f" if calibration.by_likelihood else ".4g"  # Likelihoods are large, and close.
    confirmed = "diverges" if score.confirmed is None else f"is {score.confirmed:{digits}}"
    cure = "Give [ensemble] more substeps or members."
    if calibration.by_likelihood:
        cure = _cure_for_likelihood(calibration)
    elif calibration.ensemble.scheme == "moments":
        cure = 'If the model is nonlinear, use scheme = "heun".'
    return f"the search saw {score.search:{digits}}, and the confirmed score {confirmed}. {cure}"


def _cure_for_likelihood(calibration: Calibration) -> str:
    """For each approximation that its filter makes, the way to lessen that."""
    kind, cures = FILTERS[calibration.filter.name], []
    steps = not calibration.process.discrete
    if calibration.effects:
        cures.append(
            "The integral over the random effects may not have settled. Choose a scale on which "
            "any value is possible, as the log odds are for a probability, or make them "
            'per_series="free".'
        )
    if kind.sampled:
        finer = "substeps or members" if steps else "members"
        cures.append(f"Give [ensemble] more {finer}, which are the filter's particles.")
    elif not kind.exact or calibration.filter.name == "forward":
        cures.append('Give the strategy filter = "particle".')
    elif steps and not calibration.effects:
        cures.append("Give [ensemble] more substeps.")
    return " ".join(cures)
