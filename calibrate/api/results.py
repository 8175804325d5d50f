"""A run's results as a user gets them: the study's numbers, with the report's words."""

from pathlib import Path
from typing import Any

from calibrate.forecast import Uncertainty
from calibrate.report.notebook import results_html
from calibrate.report.text.remarks import remarks
from calibrate.report.text.verdict import verdict
from calibrate.study import results as study
from calibrate.study.results_file import open_results


class Results(study.Results):
    """What `tune`, `verify` and `compare` return. In a notebook it shows as tables.

    Without a validation period no forecast is verified, and so `skill`, `events` and `comparison`
    raise `InputError`.

    Attributes
    ----------
    comparison : Comparison
        The horizons, the differences between the forecasts, and which one is recommended.
    skill : DataFrame
        The scores, with a row for each forecast, subset of the cases and lead, as in skill.csv.
    events : DataFrame
        The scores of the probabilities of events, as in events.csv.
    rankings : list
        The likelihood fits in the order of AIC, with one ranking for each set of data. Each entry
        of a ranking's `fits` has a `name`, an `aic` and how far it is `behind` the best.
    remarks : list of str
        What a reader should also know, such as that a parameter is on a bound.
    strategies : dict
        For each strategy, its `calibration`, and the `stages` and the `profiles` of its search.
    fold_table : DataFrame
        A row for each fold of the cross-validation and each strategy, as in cross_validation.csv.
    fold_comparison : Comparison or None
        The comparison over all folds, if the study has a cross-validation.
    cases : tuple of Cases
        The verified forecasts of the strategies, and then those of the baselines. A strategy with
        look-ahead is there twice, with and without it.
    record : Record
        The data.
    name : str
        The name of the study, or the names of what was verified or compared.
    lead : int
        The lead at which forecasts are compared.
    notes : tuple of str
        How the data was read, and how the baselines were fitted.
    synthetic : bool
        Whether any of the data was generated.
    folder : Path or None
        The run folder, if there is one.

    Examples
    --------
    >>> results.comparison.recommended
    'real-time'
    >>> scores = results.skill.query("subset == 'all' and lead == 10")
    >>> print(scores[["forecast", "lookahead", "correlation", "rmse"]])
    """

    def _repr_html_(self) -> str:
        return results_html(self)

    def summary(self) -> list[str]:
        r"""The answer of the run, in words.

        Returns
        -------
        list of str
            A few plain sentences, which say which forecast or fit is best, and by how much.

        Examples
        --------
        >>> print(*nile.summary(), sep="\n")
        level is fitted to volume from 1871 to 1970, with a log-likelihood of -632.55.
        The residuals of level pass their checks.
        There is no validation period, so no forecast skill is claimed. ...
        """
        return verdict(self)

    @property
    def remarks(self) -> list[str]:
        """What a reader of the tables should also know."""
        return remarks(self)

    def to_dict(self) -> dict[str, Any]:
        """The comparison and each strategy's outcome, as the option `--json` prints them.

        Returns
        -------
        dict
            Only values that strict JSON can hold. What is unknown is None.

        Examples
        --------
        >>> results.to_dict()["recommended"]
        'real-time'
        """
        shown = {
            "model",
            "parameters",
            "derived",
            "priors",
            "score",
            "lookahead",
            "log_likelihood",
            "aic",
            "filter",
        }
        shown |= {*Uncertainty._fields, "other_optima", "overdispersion"}
        strategies = {
            name: tuned.calibration.model_dump(mode="json", include=shown)
            | {"on_bound": tuned.calibration.on_bound}
            for name, tuned in self.strategies.items()
        }
        unverified = {"synthetic": self.synthetic, "forecasts": [], "recommended": None}
        folds = {"cross_validation": self.fold_comparison.to_dict()} if self.fold_comparison else {}
        return {
            "strategies": strategies,
            "rankings": [each.model_dump(mode="json") for each in self.rankings],
            **(self.comparison.to_dict() if self.cases else unverified),
            "summary": self.summary(),
            "remarks": self.remarks,
            **folds,
        }

    @staticmethod
    def open(folder: str | Path) -> "Results":
        """Read a finished run. Nothing in its folder is executed.

        Parameters
        ----------
        folder : str or Path
            The folder that `tune` wrote.

        Returns
        -------
        Results
            The same as `tune` returned.

        Examples
        --------
        >>> list(Results.open("runs/demo").strategies)
        ['1a', '1b', '2', 'real-time']
        """
        return with_words(open_results(Path(folder)))


def with_words(results: study.Results) -> Results:
    """The same results, with whatever has been worked out for them."""
    found = object.__new__(Results)
    vars(found).update(vars(results))
    return found
