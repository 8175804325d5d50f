"""Tables of a run's strategies, their skill by phase and their precedents."""

from calibrate import mjo
from calibrate.arrays import complete
from calibrate.measures import amplitude, mjo_phase
from calibrate.report import choices
from calibrate.report.cells import Row, Table, number
from calibrate.report.relevance import Precedents
from calibrate.study.results import NotApplicable, Results

CONFIRMED_SCORES = (
    "Confirmed scores are from training, and compare only for the same score and leads."
)


def scored_apart(results: Results) -> bool:
    """Whether forecast scores are shown beside others, which calls for that caution."""
    tunings = results.strategies.values()
    return len(tunings) > 1 and not all(each.opening for each in tunings)


def strategies_table(results: Results) -> Table:
    rows = []
    for name, tuned in results.strategies.items():
        calibration = tuned.calibration
        start, score = calibration.start, calibration.score
        confirmed = "diverges" if score.confirmed is None else number(score.confirmed, 3)
        starts = "raw" if start.method == "raw" else f"SSA, {start.modes} of {start.window} modes"
        cells = [
            *(name, calibration.model),
            "" if tuned.opening else starts,
            *(score.name, ", ".join(map(str, score.leads))),
            *(f"{score.trials:,}", confirmed + " (not converged)" * (not score.converged)),
        ]
        rows.append(Row(cells, name, calibration.tuned_with_lookahead))
    headings = ["Strategy", "Model", "Start", "Score", "Leads", "Trials", "Confirmed score"]
    return Table(headings, rows, left=5).without_blanks()


def phases_table(results: Results) -> Table:
    name, skill, lead = choices.featured(results), results.skill, results.lead
    forecasts = choices.versions(results, name)
    if not (pair := mjo.components(forecasts[0].columns)):
        raise NotApplicable("Phases are defined for an MJO index alone.")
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
    (start,) = choices.example_starts(results, choices.recommended(results), 1)
    first = choices.calibration_of(results, choices.contenders(results)[0])
    return Precedents.of(first, results.record, start, results.lead)
