"""What a reader of a run's tables should also know."""

from calibrate.forecast import Calibration
from calibrate.study.results import Results


def remarks(results: Results) -> list[str]:
    found = list(results.notes)
    for name, tuned in results.strategies.items():
        if not tuned.calibration.score.converged:
            found.append(f"{name} has not converged: {_shortfall(tuned.calibration)}")
        for tied in dict.fromkeys(each.tied for each in tuned.profiles if each.tied):
            found.append(
                f"{name} determines {' and '.join(tied)} only in combination, so their single "
                "values mean nothing. Fix one of them in the study."
            )
        if on_bound := tuned.calibration.on_bound:
            found.append(f"{name} ended on a bound in {', '.join(on_bound)}.")
            found += _doubt_about_units(name, tuned.calibration)
        if tuned.training_left_out or tuned.validation_left_out:
            found.append(
                f"{name} left out {tuned.training_left_out:,} training and "
                f"{tuned.validation_left_out:,} validation starts for missing data."
            )
    untested = [name for name, each in results.strategies.items() if each.calibration.errors]
    if untested:
        found.append(
            f"The spread of {', '.join(untested)} comes from forecast errors in training, "
            "since the model's own was not tuned in real time or does not fit those errors."
        )
    found += results.comparison.remarks
    return found + [
        f"{each.name} diverged from {each.diverged:,} validation starts"
        f"{' with look-ahead' * each.lookahead}. Climatology is scored in their place. "
        "`calibrate check` tries the model."
        for each in results.cases
        if each.diverged
    ]


def _doubt_about_units(name: str, calibration: Calibration) -> list[str]:
    """For a fit on a bound, the likeliest cause if its data is far from standardized."""
    centre, deviation = calibration.magnitudes.centre, calibration.magnitudes.deviation
    for column, mean, size in zip(calibration.columns, centre, deviation, strict=False):
        if abs(mean) > size or not 1 / 3 < size < 3:
            return [
                f"{name} sees {column} in the data's units, with mean {mean:.4g} and deviation "
                f"{size:.4g}. If its model is written for standardized columns, give the Model "
                "standardize=True."
            ]
    return []


def _shortfall(calibration: Calibration) -> str:
    """Why a search has not converged, and the cure."""
    score = calibration.score
    if score.ending == "trials":
        moving = "falling" if score.direction == "minimize" else "rising"
        return (
            f"its score was still {moving} after {score.trials:,} trials. Allow more, or leave out "
            "`trials` to search until it converges."
        )
    if score.ending == "divergence":
        return (
            "it was stopped by parameters whose forecasts diverge. Try the model with `calibrate "
            "check`, and guard its roots and logarithms with max(x, ...)."
        )
    confirmed = "diverges" if score.confirmed is None else f"is {score.confirmed:.4g}"
    cure = "Give [ensemble] more substeps or members."
    if calibration.ensemble.scheme == "moments":
        cure = 'If the model is nonlinear, use scheme = "heun".'
    return f"the search saw {score.search:.4g}, and the confirmed score {confirmed}. {cure}"
