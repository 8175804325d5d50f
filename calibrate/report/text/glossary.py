"""The terms that a newcomer may not know. The page explains each where it first appears."""

import re

from calibrate.study.results import Results
from calibrate.verification import BASELINES

_TERMS = {
    "Look-ahead": (
        "means that data from after a forecast's start went into it, as when a series is smoothed "
        "with later values. No forecaster could do that, so such a score is not real-time skill."
    ),
    "SSA": (
        "is singular spectrum analysis. It smooths a series by keeping its few strongest patterns, "
        "or modes, within a moving window. In real time it uses the past alone. With look-ahead, "
        "the window also covers later values."
    ),
    "Climatology": (
        "is the baseline that forecasts the mean of the training period, with its annual cycle "
        "and trend if it has them."
    ),
    "Persistence": "is the baseline that forecasts the last known value.",
    "Regression": (
        "is the main baseline: a least-squares fit for each lead on the last two known steps, "
        "made on the training period."
    ),
    "Relevance": (
        "is a baseline like the regression, fitted only to the half of the training cases that "
        "are most like the start and most unusual."
    ),
    "Guidance": (
        "is another model's forecast, scored as it was given, with its ensemble's own spread."
    ),
    "Blend": (
        "is the baseline to beat where there is guidance: a regression for each lead on that "
        "forecast, its previous run and the record, fitted on the training period."
    ),
    "RMSE": "is the root mean squared error of the forecast's mean. Lower is better.",
    "Log score": (
        "judges a forecast's mean and spread together, by how improbable it made the outcome. "
        "Lower is better."
    ),
    "CRPS": "is the mean absolute error, extended to a whole distribution. Lower is better.",
    "AIC": "is Akaike's criterion, which rewards a high likelihood and charges for each parameter.",
}


class Glossary:
    """Hands out each explanation once. A baseline has one only if the run has that baseline."""

    def __init__(self, results: Results) -> None:
        absent = set(BASELINES) - {each.name for each in (*results.cases, *results.fold_cases)}
        self.unexplained = {term: e for term, e in _TERMS.items() if term.lower() not in absent}

    def new_in(self, *texts: str) -> dict[str, str]:
        """The terms that first appear in these texts, and any that their explanations bring in."""
        text = "\n".join(texts)
        terms = [e for e in self.unexplained if re.search(rf"(?i)(?<![\w-]){e}(?![\w-])", text)]
        found = {term: self.unexplained.pop(term) for term in terms}
        return found | (self.new_in(*found.values()) if found else {})
