"""The answer of a run in plain sentences: verified skill if it has any, and the best fit."""

import math

from calibrate.forecast import Calibration
from calibrate.record.series import shares_clock
from calibrate.report.choices import contenders
from calibrate.report.text.cells import number
from calibrate.report.text.estimates import describe
from calibrate.report.text.remarks import failed_checks
from calibrate.study.ranking import Place, Ranking
from calibrate.study.results import Results
from calibrate.verification.summary import SYNTHETIC
from calibrate.words import listed

_CLEAR = 2  # in AIC, the price of one parameter


def verdict(results: Results) -> list[str]:
    if results.cases:
        sentences = results.comparison.summary()
    else:
        sentences = [SYNTHETIC] if results.synthetic else []
    for ranking in results.rankings:
        sentences += _on_ranking(results, ranking)
    if len(results.rankings) > 1:
        sentences.append("Fits of different values are not ranked against each other.")
    if not results.cases:
        tuned = (
            name for name, each in results.strategies.items() if not each.calibration.by_likelihood
        )
        sentences += [_on_tuning(name, results.calibration(name)) for name in tuned]
    if passed := [name for name, failed in failed_checks(results).items() if not failed]:
        sentences.append(f"The residuals of {listed(passed)} pass their checks.")
    return [*sentences, *_on_folds(results), *_on_the_unverified(results)]


def _on_tuning(name: str, calibration: Calibration) -> str:
    mode = ", with look-ahead" if calibration.tuned_with_lookahead else ""
    return (
        f"{name} is tuned on {listed(calibration.columns)} from "
        f"{' to '.join(calibration.data.training)}, by {calibration.score.name}{mode}."
    )


def _on_folds(results: Results) -> list[str]:
    if (found := results.fold_comparison) is None:
        return []
    where = "The cross-validation within the training period"
    if found.recommended is None:
        return [f"{where} recommends no forecast."]
    best = next(e for e in found.forecasts if e.name == found.recommended and not e.lookahead)
    reach = found.describe_horizon(best.horizon)
    return [f"{where} recommends {best.name}, with a horizon of {reach}."]


def _on_the_unverified(results: Results) -> list[str]:
    if results.cases:
        names = [name for name in results.strategies if name not in contenders(results)]
        if not names:
            return []
        return [f"No forecast skill is claimed for {listed(names)}, which had no validation."]
    claim = "There is no validation period, so no forecast skill is claimed"
    claim += " beyond the cross-validation." if results.folds else "."
    if shares_clock(results.record):
        claim += " To measure it, give data.validation."
    return [claim]


def _on_ranking(results: Results, ranking: Ranking) -> list[str]:
    data = describe(ranking)
    if not (confirmed := [fit for fit in ranking.fits if fit.log_likelihood is not None]):
        return [f"No fit to {data} has a confirmed likelihood."]
    ranked = [fit for fit in confirmed if fit.aic is not None]
    sentences = _on_order(results, data, ranked or confirmed[:1])
    return sentences + [
        f"{fit.name} has no AIC, since allowing for its priors takes a search that has converged."
        for fit in confirmed
        if fit.aic is None
    ]


def _on_order(results: Results, data: str, fits: list[Place]) -> list[str]:
    calibrations = {fit.name: results.calibration(fit.name) for fit in fits}
    unfinished = [name for name, each in calibrations.items() if not each.score.converged]
    best, *others = fits
    if not others:
        value = number(calibrations[best.name].log_likelihood).replace("\N{MINUS SIGN}", "-")
        caveat = ", but the search has not converged" if unfinished else ""
        return [f"{best.name} is fitted to {data}, with a log-likelihood of {value}{caveat}."]

    def is_close(name: str, behind: float | None) -> bool:
        errors = (calibrations[each].score.error or 0 for each in (name, best.name))
        return (behind or 0) < _CLEAR + 4 * math.hypot(*errors)  # two errors, doubled in an AIC

    if close := [fit.name for fit in others if is_close(fit.name, fit.behind)]:
        sentences = [f"By AIC, {listed([best.name, *close])} fit {data} about equally well."]
    else:
        sentences = [
            f"{best.name} has the lowest AIC for {data}, {others[0].behind:.1f} below that of "
            f"{others[0].name}."
        ]
    if unfinished:
        sentences.append(f"The order may change, since {listed(unfinished)} did not converge.")
    if len({each.equations.supports.count("count") for each in calibrations.values()}) > 1:
        sentences.append(
            "Some of these models give probabilities of counts and others densities, which "
            "compare only where the spread is well above 1."
        )
    return sentences
