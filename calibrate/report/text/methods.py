"""A paragraph on how a run was made, for the methods section of a paper."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import calibrate
from calibrate.forecast import Calibration
from calibrate.report.choices import contenders
from calibrate.report.selection import opened
from calibrate.report.text import fit_methods
from calibrate.report.text.remarks import failed_checks
from calibrate.study.results import Results
from calibrate.verification import BASELINES
from calibrate.verification.bootstrap import RESAMPLES
from calibrate.verification.summary import describe_lead
from calibrate.words import counted, listed

_BASELINES = {
    "regression": "a linear regression on the last two known steps",
    "relevance": "a relevance-weighted regression",
    "guidance": "the guidance as given",
    "blend": "a blend (a ridge regression on the guidance, its previous run and the record)",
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
        *each(fit_methods.of_record),
        *_other_data(results),
        *chain(*map(each, fit_methods.DETAILS)),
        *_checks(results),
        *_ranking(results),
        *each(fit_methods.of_ensemble, [e for e in fits if e in verified or fits[e].score.leads]),
        *each(fit_methods.of_spread, verified),
        *_verification(results),
        *_software(fits.values()),
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _named(strategies: list[str]) -> str:
    return f"{'strategies' if len(strategies) > 1 else 'strategy'} {listed(strategies)}"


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
        within = ", fitted within each series" if results.record.series else ""
        yield f"The baselines were {listed(baselines)}{within}"
        yield from (note[:-1] for note in results.notes if note.startswith("The baselines are"))
    if all(each.lookahead for each in results.cases if each.name not in BASELINES):
        yield "None of these results is real-time skill"
    elif any(each.lookahead for each in results.cases if each.name in BASELINES):
        yield "The baselines had seen later data"
    yield f"The horizon is where correlation (measured about {found.centre}) falls below 0.5"
    if all(math.isnan(each.horizon.low) for each in found.forecasts):
        yield "The starts were too few for intervals on the horizon"
    else:
        starts = (
            "times of the starts, for all series at once" if results.record.series else "starts"
        )
        yield (
            "The 95% intervals of horizons and paired differences come from a circular block "
            f"bootstrap of the {starts} ({RESAMPLES:,} resamples, blocks of at least "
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
