"""Tuned parameters with all else that a forecast needs besides the data: what `export` writes."""

import math
from html import escape
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    Field,
    model_validator,
)

from calibrate.arrays import Floats
from calibrate.errors import InputError, suggestion
from calibrate.files import write_text
from calibrate.filters import FILTERS, FilterSettings, StartMethod
from calibrate.forecast.forecaster import Forecaster
from calibrate.forecast.intervals import Interval
from calibrate.forecast.migration import upgraded
from calibrate.forecast.provenance import ModelFile, Provenance, ScoreResult
from calibrate.forecast.requirements import check_guidance
from calibrate.forecast.scatter import draws_wanted, scattered, with_effects
from calibrate.forecast.spread import PastErrors
from calibrate.lazy import pd
from calibrate.model import Equations, ParameterSpace, Range
from calibrate.model.priors import Priors
from calibrate.model.space import Derived, Variation, in_series
from calibrate.process import Magnitudes, Process, Resolution, Timeline
from calibrate.record import Clock, Record, Scaling
from calibrate.schema import Schema, checked, read_json

_BOUND_MARGIN = 0.02
_FEW_VALUES = 32  # for each parameter


class Calibration(Schema):
    """A model with its tuned parameters, and all else that a forecast needs besides the data.

    `export` and `Results.calibration` return one, and in a notebook it shows as a table. It carries
    its equations as plain arithmetic, so opening or using one runs no code from it. Every key of
    its JSON file is an attribute, and these are the main ones.

    Attributes
    ----------
    strategy, model : str
        The names of the strategy and of its model.
    parameters : dict
        The value of each parameter. The entries of an array have names such as `A[0,1]`, and the
        value in one series a name such as `ka[3]`.
    derived : dict
        The value of each of the model's derived quantities.
    uncertainty : dict
        For each of those that is not fixed, its `standard_error` and the `low` and `high` ends of
        its 95% interval. An end is None where the data sets no limit, and the standard error is
        None on a bound. The dict is empty unless the search finished.
    table : DataFrame
        All three, with a row for each parameter and each derived quantity.
    priors : object
        Its `widths` are those that were chosen for the groups that `shrink`.
    uncertainty_method : str or None
        How those intervals were found.
    correlation : dict
        The correlation between two estimates, as `correlation[NAME][NAME]`.
    unidentified : list of lists of str
        Each entry is one parameter that the data does not limit, or several of which the data fixes
        only a combination.
    other_optima : list of dict
        Distinct parameters that fit about as well. The intervals cover them.
    overdispersion : float or None
        By how many times the data's variance clearly exceeds the model's. The intervals have then
        been widened.
    on_bound : list of str
        The parameters that ended within 2% of an end of their range, and whose interval reaches it.
    ranges : dict
        The `low`, `high` and `log` of each parameter that was searched.
    score : object
        Its `name` and `leads` tell what was tuned. `confirmed` is the value to quote, and
        `converged` says whether the search finished and its value was confirmed.
    log_likelihood, aic : float or None
        The log-likelihood and Akaike's criterion, for a strategy that was tuned by its likelihood.
        The first leaves out any priors. The second counts a parameter with a prior only by the
        data's share in its precision, and each group's width as one more.
    lookahead : bool
        Whether tuning used later data, through the starts or through the record itself.
    spread : {"model", "errors"}
        Where a forecast's spread comes from. It is the model's own if tuning tested that in real
        time. Otherwise it is that of the real-time errors over the training period.
    shaped : bool
        Whether members that have the spread of those errors keep the shape of the model's own.
        Otherwise they are Gaussian.
    draws : list of dict
        Sets of parameters that are about as plausible as the estimates, over which a forecast is
        averaged. There are none if the record was so long that they would change nothing.
    columns, targets : tuple of str
        The data's columns that the model reads, and those of them that it forecasts.
    events : dict
        The events that the study named, each with its definition. Forecasts give their
        probabilities.
    strong : float
        The amplitude above which an event counts as strong.
    process : object
        The model as the fit stepped it, and as every use of the calibration does.
    time_unit : str
        The unit of time in which the rates are given.
    cautions : list of str
        What to say beside anything that is made from it, such as that its data was synthetic.

    Examples
    --------
    >>> fit = nile.calibration()
    >>> {name: round(value) for name, value in fit.parameters.items()}
    {'sigma': 38, 'tau': 123}
    >>> fit.score.converged, fit.on_bound
    (True, [])
    """

    format: Literal[3] = 3
    strategy: str
    model: str
    parameters: dict[str, float]
    derived: dict[str, float | None] = {}
    uncertainty: dict[str, Interval] = {}
    uncertainty_method: str | None = None
    unidentified: list[list[str]] = []
    other_optima: list[dict[str, float]] = []
    overdispersion: float | None = None
    score: ScoreResult
    log_likelihood: float | None = None
    aic: float | None = None
    lookahead: bool
    spread: Literal["model", "errors"]
    ranges: dict[str, Range]
    priors: Priors = Priors()
    per_series: dict[str, Variation] = {}
    series: tuple[str, ...] = ()
    time_unit: str
    dt: Annotated[float, Field(gt=0)]
    ensemble: Resolution
    filter: FilterSettings
    seed: Annotated[int, Field(ge=0)]
    versions: dict[str, str]
    data: Provenance
    scaling: Scaling
    magnitudes: Magnitudes
    model_file: ModelFile | None = None
    correlation: dict[str, dict[str, float]] = {}
    start: StartMethod
    equations: Equations
    derivation: Derived | None = None
    errors: PastErrors = PastErrors()
    shaped: bool = False
    events: dict[str, str] = {}
    strong: float = 1.0
    scatter: dict[str, list[float]] = {}
    own_scatter: dict[str, list[float]] = {}
    _replicate: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, content: Any) -> Any:
        return upgraded(content) if isinstance(content, dict) else content

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        equations = self.equations
        self.for_series(next(iter(self.series), None)).vector  # noqa: B018 - It refuses a wrong name.
        if not self.priors.parameters <= self.ranges.keys():
            raise ValueError("a prior is not of a searched parameter")
        per_column: list[Any] = [self.columns, self.scaling.mean, self.scaling.deviation]
        per_column += [self.start.weights] if self.start.method == "ssa" else []
        per_column += [self.start.centre] if self.start.centre else []
        erring = len(self.errors.covariance[0]) if self.errors else len(self.target_places)
        if not set(self.targets) <= set(self.columns) or erring != len(self.target_places):
            raise ValueError("the targets do not match the columns, or the past errors")
        if any(len(each) != len(equations.columns) for each in per_column) or len(
            self.magnitudes.centre
        ) not in (len(equations.observed), equations.size):
            raise ValueError("the columns do not match the model's observed variables")
        if not FILTERS[self.filter.name].applies(
            self.process, self.process.timeline(self.data.clock)
        ):
            raise ValueError("the filter does not fit the model")
        if self.scatter and (
            self.scatter.keys() != self.ranges.keys() or len({*map(len, self.scatter.values())}) > 1
        ):
            raise ValueError("the scatter does not match the ranges")
        if bool(equations.runs) != bool(self.data.guidance):
            raise ValueError("the guidance does not fit the model")
        if min(self.scaling.deviation) <= 0 or self.data.clock.length <= 0:
            raise ValueError("deviations and the length of a step must be positive")
        if any(len(weights) != self.start.window for weights in self.start.weights):
            raise ValueError("the SSA weights do not match their window")
        return self

    def _repr_html_(self) -> str:
        score = self.score
        noun = f"{score.name} at leads {', '.join(map(str, score.leads))}"
        value = "diverges" if score.confirmed is None else f"{score.confirmed:.6g}"
        sentences = [
            f"Trained on {', '.join(self.columns)} from {' to '.join(self.data.training)}.",
            f"Confirmed {'log-likelihood' if self.by_likelihood else noun}: {value}.",
            f"Rates are per {self.time_unit}, and the intervals are of 95%.",
            *self.cautions,
        ]
        title, text = (
            escape(f"Strategy {self.strategy} ({self.model})"),
            escape(" ".join(sentences)),
        )
        table = self.table.to_html(na_rep="", float_format="{:.4g}".format)
        return f"<div><p><b>{title}</b></p><p>{text}</p>{table}</div>"

    @property
    def table(self) -> "pd.DataFrame":
        rows = {name: {"estimate": value} for name, value in self.reported.items()}
        for name in self.uncertainty:
            rows[name].update(self.interval(name))
        columns = ["estimate", *Interval.model_fields]
        return pd.DataFrame(rows.values(), list(rows), columns, float)

    @property
    def reported(self) -> dict[str, float]:
        """The parameters, and then the derived quantities."""
        return self.parameters | {k: math.nan if e is None else e for k, e in self.derived.items()}

    def interval(self, name: str) -> Interval:
        """As it is shown, with no standard error that its ends belie."""
        return self.uncertainty[name].checked(self.reported[name], self.ranges.get(name))

    @property
    def effects(self) -> list[str]:
        """The parameters that are random effects."""
        return [name for name, kind in self.per_series.items() if kind != "free"]

    @property
    def estimates(self) -> dict[str, float]:
        """The parameters without each series' random effects, which are integrated out."""
        own = {in_series(name, each) for name in self.effects for each in self.series}
        return {name: value for name, value in self.parameters.items() if name not in own}

    @property
    def space(self) -> ParameterSpace:
        """The one that its search moved in."""
        fixed = {name: value for name, value in self.estimates.items() if name not in self.ranges}
        given = self.priors, self.per_series, self.series, self.derivation
        return ParameterSpace(tuple(self.estimates), self.ranges, fixed, {}, *given)

    @property
    def effective_parameters(self) -> float | None:
        """The number of parameters that its AIC counts."""
        if self.aic is None or self.log_likelihood is None:
            return None
        return round(self.aic / 2 + self.log_likelihood, 6)

    def for_series(self, name: str | None) -> Self:
        """The calibration whose model has the values of one series, which may be a new one."""
        if not self.per_series:
            return self
        if name not in self.series and "free" in self.per_series.values():
            free = next(key for key, kind in self.per_series.items() if kind == "free")
            problem = "so name one with --replicate" if name is None else f"and none for {name!r}"
            raise InputError(
                f"{free} has a value for each series that was fitted, {problem}. "
                + suggestion(name or "", self.series)
            )
        found = self.model_copy()
        found._replicate = name if name in self.series else None
        return found

    @property
    def columns(self) -> tuple[str, ...]:
        return self.data.options.columns or ()

    @property
    def targets(self) -> tuple[str, ...]:
        """The columns that its forecasts give."""
        return self.data.targets or self.columns

    @property
    def target_places(self) -> tuple[int, ...]:
        return tuple(k for k, name in enumerate(self.columns) if name in self.targets)

    def targets_in(self, record: Record) -> Record:
        """A record cut to the targets, whatever it calls them."""
        return (
            record.only([record.columns[k] for k in self.target_places])
            if self.data.targets
            else record
        )

    # The stored keys are all called `lookahead`, and mean three different things.

    @property
    def future_starts(self) -> bool:
        """Whether it was tuned from start values that were smoothed with later steps."""
        return self.start.lookahead

    @property
    def index_holds_future(self) -> bool:
        return self.data.lookahead

    @property
    def tuned_with_lookahead(self) -> bool:
        """Whether tuning saw later data in either way."""
        return self.lookahead

    @property
    def by_likelihood(self) -> bool:
        return not self.score.leads

    @property
    def vector(self) -> Floats:
        """The model's parameters. A random effect is at its centre, unless it is `for_series`."""
        if not self.per_series:
            return self.equations.vector(self.parameters)
        own = self._replicate
        names = {key: key if own is None else in_series(key, own) for key in self.per_series}
        wanted = self.equations.parameters
        try:
            return np.array([self.parameters[names.get(key, key)] for key in wanted])
        except KeyError as error:
            raise InputError(f"Give a value for {error.args[0]}.") from None

    @property
    def draws(self) -> list[dict[str, float]]:
        return self.with_effects(scattered(self))

    def with_effects(self, draws: list[dict[str, float]]) -> list[dict[str, float]]:
        """Draws of the shared parameters, joined by those of its series' random effects."""
        return with_effects(self, self._replicate, draws)

    @property
    def draws_needed(self) -> int:
        """How many draws of the shared parameters a forecast should be averaged over."""
        return draws_wanted(self) if self.ranges.keys() & self.uncertainty.keys() else 0

    @property
    def owes_much_to_draws(self) -> bool:
        """Whether its record was so short that a validation must include them."""
        count = len(self.ranges) + len(self.effects) * len(self.series)
        return bool(draws_wanted(self)) and self.score.starts <= _FEW_VALUES * count

    @property
    def floors(self) -> list[float | None]:
        """For each target, the least value that it can have."""
        supports, zeros = self.equations.supports, self.scaling.mean
        return [None if supports[k] == "real" else zeros[k] for k in self.target_places]

    @property
    def on_bound(self) -> list[str]:
        """The searched parameters that ended within 2% of an end that their interval reaches."""

        def held(name: str, position: float) -> bool:
            interval = self.uncertainty.get(name)
            closed = interval and (interval.low if position < 0.5 else interval.high) is not None
            return abs(position - 0.5) > 0.5 - _BOUND_MARGIN and not closed

        return [
            key for key, e in self.ranges.items() if held(key, e.position(self.parameters[key]))
        ]

    @property
    def marks(self) -> dict[str, bool]:
        """The columns that a table made from this calibration must carry."""
        marks = {"lookahead": self.tuned_with_lookahead, "synthetic": self.data.synthetic}
        return {name: True for name, applies in marks.items() if applies}

    @property
    def cautions(self) -> list[str]:
        """What to say beside anything that is made from this calibration."""
        cautions = [
            (
                self.index_holds_future,
                "Look-ahead: the index holds later data. This is not real time.",
            ),
            (
                self.future_starts,
                "The parameters were tuned with look-ahead starts, unused here.",
            ),
            (self.data.synthetic, "The parameters were tuned on synthetic data."),
            (not self.score.converged, "The search for these parameters did not converge."),
        ]
        return [caution for applies, caution in cautions if applies]

    @property
    def cautions_for_model(self) -> list[str]:
        """What to say beside the model's own behaviour, as opposed to its forecasts."""
        untested = "The size of the model's noise has not passed a test in real time."
        return [*self.cautions, untested] if self.spread == "errors" else self.cautions

    @property
    def process(self) -> Process:
        return Process(self.equations, self.dt, magnitudes=self.magnitudes).at(self.ensemble)

    def along(self, record: Record) -> Timeline:
        """The model's time, inputs and guidance along a series in the data's units."""
        check_guidance(self.equations, scaled := self.scaling.applied_to(record))
        return self.process.along(scaled)

    def training(self, clock: Clock) -> range:
        first, last = map(clock.step, self.data.training)
        return range(first, last + 1)

    def forecaster(self, record: Record, *, future_starts: bool = False) -> Forecaster:
        """It gives forecasts in the data's units: in real time, unless from `future_starts`."""
        scaled = self.scaling.applied_to(record)
        series = self.start.with_future(scaled) if future_starts else self.start.real_time(scaled)
        return Forecaster(
            self.process,
            self.along(record),
            series,
            self.filter,
            self.scaling,
            self.data.delay,
            targets=self.target_places,
        )

    def save(self, path: str | Path) -> None:
        """Write the calibration as JSON, which `predict` and `Calibration.load` read.

        Parameters
        ----------
        path : str or Path
            The file to write. An existing one is replaced whole.

        Examples
        --------
        >>> nile.calibration().save("nile.json")
        """
        write_text(Path(path), self.to_json(Path(path).parent))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a calibration from its JSON file.

        Parameters
        ----------
        path : str or Path
            A file that `export` or `save` wrote.

        Returns
        -------
        Calibration
            The calibration, as it was saved.

        Raises
        ------
        InputError
            If the file of its model is at hand, and has been edited since the parameters were
            tuned.

        Examples
        --------
        >>> Calibration.load("fit.json").strategy
        'real-time'
        """
        path = Path(path)
        if path.is_dir() or "strategies" in (content := read_json(path)):
            folder = path if path.is_dir() else path.parent
            raise InputError(
                f"{path} holds a whole run. Export one strategy first: "
                f"calibrate export {folder} --strategy NAME -o FILE.json"
            )
        calibration = checked(cls, content, str(path), path.parent)
        if stored := calibration.model_file:
            places = (path.parent / Path(stored.path).name, Path(stored.path))
            files = [file for file in places if file.is_file()]
            if files and not any(map(stored.is_still, files)):
                raise InputError(
                    f"{path}: the model file {files[0]} has changed since these parameters were "
                    "tuned. Restore the file, or tune again."
                )
        return calibration
