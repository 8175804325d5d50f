"""Which forecasts, starts and leads a figure shows when nobody says."""

from collections.abc import Sequence

import numpy as np

from calibrate.errors import InputError
from calibrate.forecast import Calibration
from calibrate.measures import amplitude
from calibrate.record import Moment
from calibrate.record.guidance import Guidance
from calibrate.report.selection import Selection, known_name
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import BASELINES, Cases
from calibrate.verification.baselines import GUIDED, REFERENCE

MOST_COLUMNS = 4
_MOST_CURVES = 4


def contenders(results: Results) -> list[str]:
    """The names of all forecasts but the baselines."""
    return list(dict.fromkeys(each.name for each in results.cases if each.name not in BASELINES))


def fitted(results: Results) -> list[str]:
    """The strategies whose fit is shown: likelihoods by rank, then those with no skill to show."""
    ranked = [fit.name for ranking in results.rankings for fit in ranking.fits]
    return ranked + [e for e in results.strategies if e not in ranked + contenders(results)]


def recommended(results: Results, strategy: str | None = None) -> str:
    """The strategy named, or else the one that the comparison recommends, or the best fit."""
    if strategy is None:
        return (results.comparison.recommended if results.cases else None) or featured(results)
    return known_name(results, strategy)


def example_strategy(results: Results, strategy: str | None = None) -> str:
    """The strategy for examples: the recommended one, unless that has no model to run."""
    name = recommended(results, strategy)
    if strategy is None and name not in results.strategies:
        return next((each for each in contenders(results) if each in results.strategies), name)
    return name


def featured(results: Results, strategy: str | None = None) -> str:
    """The strategy whose model is analysed: one with look-ahead, or else the recommended one.

    Among several, a nonlinear model goes first, then most leads in tuning, then the horizon.
    """
    if strategy is not None:
        return recommended(results, strategy)
    if not results.cases:
        return fitted(results)[0]
    names, comparison = contenders(results) or [results.cases[0].name], results.comparison

    def complexity(name: str) -> tuple[bool, int]:
        if name not in results.strategies:
            return False, 0
        calibration = results.calibration(name)
        return not calibration.equations.linear, len(calibration.score.leads)

    ranks = {
        each.name: (*complexity(each.name), np.nan_to_num(each.horizon.value))
        for each in comparison.forecasts
        if each.lookahead and each.name in names
    }
    if ranks:
        return max(ranks, key=ranks.__getitem__)
    order = [each for each in (comparison.recommended, comparison.leader, *names) if each]
    return next((each for each in order if each in results.strategies), order[0])


def subject(results: Results, name: str) -> str:
    """As in "Strategy 2 (nonlinear4d)", since a name alone may be just a number."""
    if name not in results.strategies:
        return name
    model = results.calibration(name).model
    return f"Strategy {name}" if model in name else f"Strategy {name} ({model})"


def spread_from_errors(results: Results, name: str) -> bool:
    """Whether a strategy's forecasts have the spread of its past errors, and not its model's."""
    return name in results.strategies and results.calibration(name).spread == "errors"


def versions(results: Results, name: str) -> list[Cases]:
    """A forecast in real time and then with look-ahead, as far as it has both."""
    found = [each for each in results.verified if each.name == name]
    if not found and name in results.strategies:
        raise NotApplicable(f"{name} has no validation period, so no forecast of it was verified.")
    return sorted(found, key=lambda each: each.lookahead)


def main_forecasts(results: Results, strategy: str | None = None) -> list[Cases]:
    """As many forecasts as a small panel holds, and the baselines that they are set against."""
    if isinstance(results, Selection):
        return list(results.verified)
    chosen = [each for name in contenders(results) for each in versions(results, name)]
    if strategy is not None or len(chosen) > _MOST_CURVES:
        chosen = versions(results, featured(results, strategy))
        chosen += versions(results, recommended(results, strategy))[:1]
    chosen += [each for name in (REFERENCE, *GUIDED) for each in versions(results, name)]
    return list(dict.fromkeys(chosen))


def calibration_of(results: Results, name: str) -> Calibration:
    """A strategy's calibration, ready to run on the results' record under the name shown."""
    if name not in results.strategies:
        raise NotApplicable(f"{name} is not a tuned strategy, and this needs its model.")
    require_one_series(results)
    calibration = results.calibration(name)
    own, shown = (
        [e.name for e in each.inputs] for each in (results.record_of(name), results.record)
    )
    if calibration.columns != results.record.columns or (
        calibration.equations.inputs and own != shown
    ):
        raise InputError(f"{name} was tuned on other columns. See the report of its own run.")
    runs, shown_runs = results.record_of(name).guidance, results.record.guidance
    if calibration.equations.runs and not _same_runs(runs, shown_runs):
        raise InputError(f"{name} was tuned with other guidance. See the report of its own run.")
    return calibration.model_copy(update={"strategy": name})


def require_one_series(results: Results) -> None:
    if results.record.series:
        raise NotApplicable(
            f"This follows a single series, and {results.name} has several. `predict` and "
            "`simulate` take one of them by its name."
        )


def _same_runs(one: Guidance | None, other: Guidance | None) -> bool:
    return one is other or bool(one and other and one.digest() == other.digest())


def example_starts(
    results: Results, name: str, count: int, dates: Sequence[Moment] | None = None
) -> list[int]:
    """The dates given, or a strong start from each of `count` parts of the period.

    Its amplitude is at the part's upper quartile. What came next plays no part in the choice.
    """
    require_one_series(results)
    if dates is not None:
        if not len(dates):
            raise InputError("Give at least one date.")
        return [results.record.clock.step(date) for date in dates]
    first, *others = versions(results, name)
    size = amplitude(first.scaling.apply(first.initial))
    usable = np.isfinite(size)
    if (verified := first.select(leads=results.lead).known.any(axis=1)).any():
        usable &= verified
    for other in others:
        usable &= np.isin(first.starts, other.starts)
    if not usable.any():
        raise InputError(f"{name} has no start to show.")
    parts = np.array_split(np.flatnonzero(usable), min(count, usable.sum()))
    return [int(first.starts[part[size[part].argsort()[3 * len(part) // 4]]]) for part in parts]


def excerpt(cases: Cases, steps: int) -> range:
    """The first steps of the validation period, few enough to be told apart."""
    first = int(cases.starts[0])
    return range(first, min(first + steps, int(cases.starts[-1]) + 1))


def chosen_lead(results: Results, lead: int | None) -> int:
    """The lead named, which must exist, or else that of the comparison."""
    lead = results.lead if lead is None else lead
    results.verified[0].lead_index(lead)
    return lead
