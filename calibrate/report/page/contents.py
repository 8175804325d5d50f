"""What the page holds, in order, with its captions."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from calibrate.report.choices import featured, fitted, recommended
from calibrate.report.figures import (
    arrays,
    climate,
    conditions,
    events,
    examples,
    fit,
    horizons,
    months,
    outcomes,
    search,
    skill,
    starts,
    uncertainty,
)
from calibrate.report.page.parts import Part
from calibrate.report.text import comparison, estimates, event_tables, tables, trust
from calibrate.report.text.arrays import of_each_series, summarized
from calibrate.report.text.cells import Table
from calibrate.study.results import Results


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]
    introduction: str = ""


def _comparisons(*, folds: bool) -> list[Part]:
    difference = (
        "Each is the first forecast's score less the second's, on the same starts. It is called "
        "better or worse only if its interval leaves out zero."
    )
    pairs = partial(comparison.pairs_table, folds=folds)
    return [
        Part(
            "Scores",
            "All forecasts on the same starts.",
            partial(comparison.standings_table, folds=folds),
        ),
        Part(
            "Against the best baseline",
            "Mean scores over the leads within the horizon, less those of the baseline. Lower is "
            "better.",
            partial(comparison.assessments_table, folds=folds),
        ),
        Part("Against the baselines", difference, partial(comparison.baselines_table, folds=folds)),
        Part("Against each other", f"In real time. {difference}", partial(pairs, lookahead=False)),
        Part(
            "Against each other, with look-ahead",
            f"These are set only against their own kind. {difference}",
            partial(pairs, lookahead=True),
        ),
    ]


def _precedents(results: Results) -> Table:
    return tables.precedents(results).cases_table()


def _fit_of_precedents(results: Results) -> Table:
    return tables.precedents(results).fit_table()


_HORIZONS = Part(
    "Horizons",
    "Bars are 95% intervals, and a vertical line marks the regression.",
    horizons.horizon_figure,
)

_SKILL = (
    Part(
        "Correlation and RMSE",
        "Shading is the 95% interval of the curve in the same colour.",
        skill.skill_figure,
    ),
    Part("Each column alone", "Pearson's correlation of the anomalies.", skill.columns_figure),
    Part(
        "Systematic errors",
        "An amplitude ratio below 1 means weakened forecasts, which correlation cannot see.",
        skill.amplitude_figure,
    ),
    Part(
        "Information measures",
        "More mutual information is better, and less of the rest. Relative entropy shows lost "
        "amplitude.",
        skill.information_figure,
    ),
    Part(
        "Forecast and outcome",
        "A distribution narrower than the grey one of the outcomes means lost amplitude.",
        outcomes.series_figure,
    ),
)

_CONDITIONS = (
    Part(
        "Strong and weak events",
        "Only a selection at the start is open to a forecaster.",
        conditions.strength_figure,
    ),
    Part("Seasons", "With fewer starts, these curves are less certain.", conditions.season_figure),
    Part(
        "Start month and lead",
        "Each cell holds one start a year, so trust only the pattern. A barrier, as ENSO has in "
        "spring, is a slanting edge: skill falls at the same time of year, whatever the start.",
        months.month_figure,
    ),
    Part("Phases", "Skill by MJO phase, and the share of strong events.", tables.phases_table),
    Part("Years", "A year holds few events, so much of this is chance.", conditions.year_figure),
)

_FOLDS = (
    Part("Folds", "Horizons beyond the last lead are drawn at it.", conditions.folds_figure),
    *_comparisons(folds=True),
)

_RELIABILITY = (
    Part(
        "Coverage",
        "The share of outcomes that fell within each forecast's own regions. The spread is at "
        "fault if a share is clearly off, by over 10 points of 50% or 5 points of 90%.",
        trust.coverage_table,
    ),
    Part(
        "Spread against error",
        "An honest spread follows the dotted lines. Lower log scores are better.",
        skill.spread_figure,
    ),
    Part(
        "Rank histograms",
        "A U shape means too little spread, a dome too much, and a slope a bias.",
        outcomes.rank_figure,
    ),
)

_EVENTS = (
    Part(
        "Skill for each event",
        "A difference is that of the scores on the same starts, and lower is better.",
        event_tables.event_skill_table,
    ),
    Part(
        "Event skill by lead",
        "Shading is the 95% interval. A forecast without paths has no curve for an event that "
        "spans several steps.",
        events.event_skill_figure,
    ),
    Part(
        "Reliability diagrams",
        "An event that is given 30% should follow 30% of the time. A curve that is flatter than "
        "the diagonal means too much confidence.",
        events.reliability_figure,
    ),
    Part("Event skill of every forecast", "", event_tables.all_event_skills_table, folded=True),
    Part("Event scores against the others", "", event_tables.event_differences_table, folded=True),
)

_EXAMPLES = (
    Part("Plumes", "The outcome should mostly stay within the bands.", examples.plume_figure),
    Part(
        "Paths",
        "The small dots on the observed path are at the leads of the ellipses.",
        examples.phase_figure,
    ),
    Part(
        "Precedents",
        "The training cases that weigh most in one forecast of the relevance baseline.",
        _precedents,
    ),
    Part(
        "Fit of that forecast",
        "Fit is agreement among the relevant cases plus the influence of outliers.",
        _fit_of_precedents,
    ),
)

_STARTS = (
    Part(
        "The record and its SSA reconstructions",
        "Forecasts start from the reconstruction, and are scored against the record.",
        starts.record_figure,
    ),
    Part(
        "Hidden variables",
        "The filter's mean, with one standard deviation either side.",
        starts.hidden_figure,
    ),
)

_FIT = (
    (
        "The fit of {}",
        "What the model expected of each value, given the rows before it. The parameters were "
        "fitted to these same values, so this is not skill.",
        fit.fit_figure,
    ),
    (
        "Hidden states of {}",
        "A filtered state uses the rows up to its own. A smoothed one uses later rows too. Both "
        "take the parameters as known.",
        fit.states_figure,
    ),
    (
        "Residuals of {}",
        "If the model is right, they show no pattern, 95% of them and of their autocorrelations "
        "stay in the shading, and their quantiles follow the line.",
        fit.residual_figure,
    ),
)

_MODEL = (
    Part(
        "Climate",
        "A tuned model need not reproduce the record's climate.",
        climate.free_run_figure,
    ),
    Part(
        "Predictability",
        "Forecasts against the model's own climate. Component 1 is the most predictable mix of "
        "the columns.",
        climate.predictability_figure,
    ),
    Part(
        "Growth of uncertainty",
        "The deviations of the members, and their strongest correlations.",
        uncertainty.covariance_figure,
    ),
    Part(
        "Marginal and conditional 50% ellipses",
        "The smaller the shaded ellipse, the more the other pair tells about this one.",
        uncertainty.ellipse_figure,
    ),
)


def sections(results: Results) -> list[Section]:
    """The sections in order. The first has no heading, and follows the verdict."""
    rankings = [
        Part("Likelihood", "", partial(estimates.ranking_table, ranking=each))
        for each in results.rankings
    ]
    fits = [
        Part(title.format(name), caption, partial(figure, strategy=name))
        for name in fitted(results)
        for title, caption, figure in _FIT
    ]
    caution = tables.CONFIRMED_SCORES if tables.scored_apart(results) else ""
    strategies = Part("Strategies", caution, tables.strategies_table)
    return [
        Section("", [_HORIZONS, *rankings]),
        Section("Parameters", [strategies, *_parameters(results)]),
        Section("Comparison", _comparisons(folds=False) if results.cases else []),
        Section("The fit", fits),
        Section("Skill by lead", _SKILL),
        Section("When it works", _CONDITIONS),
        Section("Cross-validation", _FOLDS, "The tables are over the pooled folds."),
        Section("Reliability", _RELIABILITY),
        Section("Probabilities of events", _EVENTS),
        Section(
            "Example forecasts",
            _EXAMPLES,
            "The examples are fairly strong starts from across the validation period, chosen "
            "without a look at the outcome.",
        ),
        Section("Start values", _STARTS),
        Section(
            "The model alone",
            _MODEL,
            "This is how the model behaves in its own world. It is not verified skill.",
        ),
        Section("The search", _search(results)),
    ]


def _parameters(results: Results) -> list[Part]:
    """The strategies side by side, and then a table for each. All but the best are folded."""
    ordered = dict.fromkeys([recommended(results), *fitted(results), *results.strategies])
    names = [name for name in ordered if name in results.strategies]
    intervals = "Each interval allows for changes in the other parameters."
    pictured = (
        "A matrix is red where positive and blue where negative. An entry has no number if its 95% "
        "interval holds zero. Bars are 95% intervals."
    )
    each_alone = []
    for name in names:
        caption, folded = (
            intervals if results.calibration(name).uncertainty else "",
            name != names[0],
        )
        table = partial(estimates.estimates_table, name=name)
        each_alone.append(Part(f"Parameters of {name}", caption, table, folded))
        by_series = partial(estimates.series_table, name=name)
        each_alone.append(Part(f"Each series of {name}", "", by_series, folded=True))
        if shown := summarized(fit := results.calibration(name)):
            figure = partial(arrays.arrays_figure, strategy=name)
            title, caption = f"Arrays of {name}", pictured
            if shown == of_each_series(fit):
                title, caption = f"Values by series of {name}", "Bars are 95% intervals."
            each_alone.append(Part(title, caption, figure, folded))
    if len(names) < 2:
        return each_alone
    return [Part("All strategies", "", estimates.parameters_table), *each_alone]


def _search(results: Results) -> list[Part]:
    parts = [
        Part(
            "Search",
            "The worst trials are off the axis. A vertical line begins a finer stage.",
            search.history_figure,
        ),
        Part(
            "Correlations of the estimates",
            "Near 1 or -1, the data fixes a combination of the two better than either alone.",
            search.correlations_figure,
        ),
    ]
    searched = [name for name, tuned in results.strategies.items() if tuned.profiles]
    profiled = [name for name in searched if name in (recommended(results), featured(results))]
    if searched and not profiled:
        profiled = [searched[0]]
    for name in profiled:
        if results.calibration(name).uncertainty:
            caption = "One parameter moves, and the others are tuned again to make up for it."
        else:
            caption = "One parameter moves and the others stay."
        profiles = partial(search.profile_figure, strategy=name)
        parts.append(Part(f"Profiles of {name}", caption, profiles))
    return parts
