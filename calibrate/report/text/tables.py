"""Tables of a run's strategies, their skill by phase and their precedents."""

from calibrate.mjo import CONVENTIONS
from calibrate.report import choices
from calibrate.report.text.cells import Row, Table, number
from calibrate.report.text.relevance import Precedents
from calibrate.study.results import NotApplicable, Results

CONFIRMED_SCORES = (
    "Confirmed scores are from training, and compare only for the same score and leads."
)


def scored_apart(results: Results) -> bool:
    """Whether forecast scores are shown beside others, which calls for that caution."""
    tunings = results.strategies.values()
    return len(tunings) > 1 and not all(each.calibration.by_likelihood for each in tunings)


def strategies_table(results: Results) -> Table:
    rows = []
    for name, tuned in results.strategies.items():
        calibration = tuned.calibration
        start, score = calibration.start, calibration.score
        confirmed = "diverges" if score.confirmed is None else number(score.confirmed, 3)
        if not score.converged:
            confirmed += " (not converged)"
        starts = "raw" if start.method == "raw" else f"SSA, {start.modes} of {start.window} modes"
        cells = [
            *(name, calibration.model),
            "" if tuned.calibration.by_likelihood else starts,
            *(score.name, ", ".join(map(str, score.leads))),
            *(f"{score.trials:,}", confirmed),
        ]
        rows.append(Row(cells, name, calibration.tuned_with_lookahead))
    headings = ["Strategy", "Model", "Start", "Score", "Leads", "Trials", "Confirmed score"]
    return Table(headings, rows, left=5).without_blanks()


def phases_table(results: Results) -> Table:
    """Skill by the phase at the start and at the end, and the share of strong events in each."""
    name, skill, lead = choices.featured(results), results.skill, results.lead
    forecasts = choices.versions(results, name)
    cases = forecasts[0].select(leads=[lead])
    if not CONVENTIONS.plane(cases.columns):
        raise NotApplicable("Phases are defined for an MJO index alone.")
    skill = skill[(skill["forecast"] == name) & (skill["lead"] == lead)]
    phases, strong = CONVENTIONS.regimes(cases), CONVENTIONS.amplitudes(cases) > results.strong
    starts = cases.starts[cases.known[:, 0]] - cases.record.first
    ends = {
        "start": ("start_{}", starts - cases.delay),
        "end (uses the outcome)": ("end_{}_uses_outcome", starts + lead),
    }
    rows = []
    for end, (pattern, steps) in ends.items():
        for score, label in ("correlation", "Correlation"), ("rmse", "RMSE"):
            for each in forecasts:
                values = skill[skill["lookahead"] == each.lookahead].set_index("subset")[score]
                cells = [number(values.get(pattern.format(phase))) for phase in phases]
                rows.append(Row([label, end, *cells], lookahead=each.lookahead))
        groups = (strong[steps][within[steps]] for within in phases.values())
        shares = [f"{group.mean():.0%}" if group.size else "" for group in groups]
        rows.append(Row(["Strong events", end, *shares]))
    note = f"{choices.subject(results, name)}, at lead {lead}."
    return Table(["", "Phase at the", *(e.removeprefix("phase_") for e in phases)], rows, 2, note)


def precedents(results: Results) -> Precedents:
    """The precedents of an example start. Merged runs have the first one's training period."""
    (start,) = choices.example_starts(results, choices.recommended(results), 1)
    first = choices.calibration_of(results, choices.contenders(results)[0])
    return Precedents.of(first, results.record, start, results.lead)
