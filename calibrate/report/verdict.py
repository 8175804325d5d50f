"""The answer of a run in plain sentences: verified skill if it has any, and the best fit."""

import math

from calibrate.report.cells import listed, number
from calibrate.report.choices import contenders
from calibrate.report.estimates import describe
from calibrate.report.summary import SYNTHETIC
from calibrate.study.ranking import Ranking
from calibrate.study.results import Results

_CLEAR = 2  # in AIC, the price of one parameter


def verdict(results: Results) -> list[str]:
    sentences = results.comparison.summary() if results.cases else [SYNTHETIC] * results.synthetic
    for ranking in results.rankings:
        sentences += _on_ranking(results, ranking)
    if len(results.rankings) > 1:
        sentences.append("Fits of different values are not ranked against each other.")
    unverified = [name for name in results.strategies if name not in contenders(results)]
    if results.cases:
        absent = f"No forecast skill is claimed for {listed(unverified)}, which had no validation."
        return sentences + [absent] * bool(unverified)

    for name, tuned in results.strategies.items():
        if not tuned.opening:
            calibration = tuned.calibration
            sentences.append(
                f"{name} is tuned on {listed(calibration.columns)} from "
                f"{' to '.join(calibration.data.training)}, by {calibration.score.name}"
                f"{', with look-ahead' * calibration.tuned_with_lookahead}."
            )
    claim = "There is no validation period, so no forecast skill is claimed"
    claim += " beyond the cross-validation." if results.folds else "."
    return [
        *sentences,
        claim + " To measure it, give data.validation." * (not results.record.series),
    ]


def _on_ranking(results: Results, ranking: Ranking) -> list[str]:
    data, fits = describe(ranking), [fit for fit in ranking.fits if fit.aic is not None]
    if not fits:
        return [f"No fit to {data} has a confirmed likelihood."]
    calibrations = {fit.name: results.calibration(fit.name) for fit in fits}
    unfinished = [name for name, each in calibrations.items() if not each.score.converged]
    best, *others = fits
    if not others:
        value = number(calibrations[best.name].log_likelihood).replace("\N{MINUS SIGN}", "-")
        caveat = ", but the search has not converged" * bool(unfinished)
        return [f"{best.name} is fitted to {data}, with a log-likelihood of {value}{caveat}."]

    def is_close(name: str, behind: float | None) -> bool:
        errors = (calibrations[each].score.error or 0 for each in (name, best.name))
        return (behind or 0) < _CLEAR + 4 * math.hypot(*errors)  # two errors, doubled in an AIC

    if close := [fit.name for fit in others if is_close(fit.name, fit.behind)]:
        sentences = [f"By AIC, {listed([best.name, *close])} fit {data} about equally well."]
    else:
        sentences = [
            f"{best.name} fits {data} best: its AIC is {others[0].behind:.1f} below that of "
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
