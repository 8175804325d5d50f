"""Tables of a run's strategies, their parameters, their skill by phase and their precedents."""

from calibrate import mjo
from calibrate.arrays import complete
from calibrate.data import Scaling
from calibrate.inference.profiles import Profile
from calibrate.measures import amplitude, mjo_phase
from calibrate.report import choices
from calibrate.report.cells import Heading, Row, Table, number, significant
from calibrate.report.relevance import Precedents
from calibrate.study.results import Results

CONFIRMED_SCORES = (
    "Confirmed scores are from training, and compare only for the same score and leads."
)


def strategies_table(results: Results) -> Table:
    rows = []
    for name, tuned in results.strategies.items():
        calibration = tuned.calibration
        start, score = calibration.start, calibration.score
        confirmed = "diverges" if score.confirmed is None else number(score.confirmed, 3)
        cells = [
            *(name, calibration.model),
            "raw" if start.method == "raw" else f"SSA, {start.modes} of {start.window} modes",
            *(score.name, ", ".join(map(str, score.leads))),
            *(f"{score.trials:,}", confirmed + " (not converged)" * (not score.converged)),
        ]
        rows.append(Row(cells, name, calibration.tuned_with_lookahead))
    headings = ["Strategy", "Model", "Start", "Score", "Leads", "Trials", "Confirmed score"]
    return Table(headings, rows, left=5)


def parameters_table(results: Results, name: str) -> Table:
    calibration = results.calibration(name)
    profiles = {each.parameter: each for each in results.strategies[name].profiles}

    def span(*values: float) -> str:
        return f"{significant(min(values), 3)} to {significant(max(values), 3)}"

    rows = []
    for parameter, value in calibration.parameters.items():
        bounds, profile = calibration.ranges.get(parameter), profiles.get(parameter)
        findings = ["fixed"] * (bounds is None)
        if profile:
            findings.append(_finding(profile))
        findings += ["on a bound"] * (parameter in calibration.on_bound)
        cells = [parameter, ", ".join(findings), significant(value, 3)]
        cells.append(span(profile.low, profile.high) if profile else "")
        cells.append(span(bounds.low, bounds.high) if bounds else "")
        values = [fold[name].calibration.parameters[parameter] for fold in results.folds]
        rows.append(Row([*cells, span(*values) if values and bounds else ""]))
    first = Heading("Parameter", f"parameters of {name}")
    headings = first, Heading("Finding"), "Value", Heading("About as good"), Heading("Searched")
    folds = "Across folds" if results.folds else Heading(None)
    note = f"Rates are per {calibration.time_unit}."
    standardized = calibration.scaling != Scaling.identity(len(calibration.columns))
    note += " The model sees standardized columns." if standardized else " Units are the data's."
    note += " Tuned with look-ahead." * calibration.tuned_with_lookahead
    return Table([*headings, folds], rows, left=2, note=note)


def phases_table(results: Results) -> Table:
    name, skill, lead = choices.featured(results), results.skill, results.lead
    forecasts = choices.versions(results, name)
    if not (pair := mjo.components(forecasts[0].columns)):
        raise choices.NotApplicable("Phases are defined for an MJO index alone.")
    skill = skill[(skill["forecast"] == name) & (skill["lead"] == lead)]
    cases = forecasts[0].select(leads=[lead])
    known = cases.known[:, 0]
    ends = {
        "start": ("start_phase_{}", cases.initial[known]),
        "end (uses the outcome)": ("end_phase_{}_uses_outcome", cases.observed[known, 0]),
    }
    rows = []
    for end, (pattern, states) in ends.items():
        for score, label in ("correlation", "Correlation"), ("rmse", "RMSE"):
            for each in forecasts:
                values = skill[skill["lookahead"] == each.lookahead].set_index("subset")[score]
                cells = [number(values.get(pattern.format(phase))) for phase in range(1, 9)]
                rows.append(Row([label, end, *cells], lookahead=each.lookahead))
        states = states[complete(states)][:, pair]
        strong, phases = amplitude(states) > results.strong, mjo_phase(states)
        groups = (strong[phases == phase] for phase in range(1, 9))
        shares = [f"{group.mean():.0%}" if group.size else "" for group in groups]
        rows.append(Row(["Strong events", end, *shares]))
    note = f"{choices.subject(results, name)}, at lead {lead}."
    return Table(["", "Phase at the", *"12345678"], rows, 2, note)


def precedents(results: Results) -> Precedents:
    """Those of an example start. Merged runs have the first one's baselines and training period."""
    first = choices.calibration_of(results, choices.contenders(results)[0])
    (start,) = choices.example_starts(results, choices.recommended(results), 1)
    return Precedents.of(first, results.record, start, results.lead)


def _finding(profile: Profile) -> str:
    if profile.tied:
        others = (name for name in profile.tied if name != profile.parameter)
        return f"determined only together with {', '.join(others)}"
    if not profile.constrained:
        return "not constrained"
    if profile.low <= profile.values[0]:
        return "constrained from above"
    return "constrained from below" if profile.high >= profile.values[-1] else "constrained"
