"""All that a strategy's trials depend on, by which a run knows that its stored ones still hold."""

from dataclasses import asdict
from typing import Any

from calibrate.compiler import Program
from calibrate.fitting.forecast_score import ForecastScore
from calibrate.fitting.probe import probe
from calibrate.fitting.problem import LIKELIHOOD, Problem
from calibrate.model import Equations
from calibrate.study.hashing import files_read_by, sha256
from calibrate.study.settings import Settings

# Parts that are worked out from others, so that they may differ whenever one of those does.
_OF_OUTCOMES = {"data", "training period", "delay", "guidance", "targets", "leads", "start"}
_UNITS = {"standardization", "units of the score"}
_FOLLOWS = {
    "training period": {"delay"},
    "data": {"training period", "start"},
    "guidance": {"training period"},
    "guesses": {"data", "training period", "model", "parameter ranges", "standardization"},
    "units of the score": {"standardization"},
}


def changed_parts(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The parts of a stored fingerprint that have changed, without those that only follow."""
    before, follows = {"targets": None} | before, _FOLLOWS  # Targets are absent if all are.
    if _definition(before["score"]) == _definition(now["score"]):
        follows = follows | {"score": _OF_OUTCOMES | _UNITS}
    parts = [part for part in before if before[part] != now.get(part)]
    return [part for part in parts if follows.get(part, set()).isdisjoint(parts)]


def _definition(score: Any) -> Any:
    """A score's source and settings, without its value on the training data."""
    return score if score == LIKELIHOOD else score[::2]


def fingerprint(problem: Problem, study: Settings) -> dict[str, Any]:
    """Each key is what a message calls that part, if it has changed."""
    setup, split, pinned = problem.setup, problem.split, problem.pinned
    seen, space = (
        split.record if problem.start.lookahead else split.before_validation,
        setup.searched,
    )
    standardize, training = study.data.standardize, seen.span if seen.series else split.training
    found = {
        "data": [seen.digest(seen.span), seen.first, seen.clock.summary().fingerprint],
        "training period": [seen.clock.describe(training), split.months],
        "delay": split.delay,
        "inputs": [[each.name, each.ahead, each.between] for each in setup.timeline.inputs],
        "standardization": setup.model.declared.standardize if standardize is None else standardize,
        "units of the score": standardize is not False,
        "model": [model_digest(setup.equations), setup.process.dt],
        "parameter ranges": [
            {key: asdict(each) for key, each in space.ranges.items()},
            space.fixed,
        ],
        "guesses": sha256(" ".join(map("{:.3g}".format, space.guesses.values()))),
        **_of_score(problem),
        "leads": problem.settings.leads,
        "start": problem.settings.start.model_dump(),
        "filter": problem.settings.filter,
        "ensemble": pinned.model_dump() | {"scheme": pinned.scheme or "heun"},
        "sampler": study.search.sampler,
        "descents": study.search.descents,
        "seed": study.seed,
    }
    if space.priors:
        groups = {name: each.parameters for name, each in space.priors.shrinkage.items()}
        found["priors"] = sha256(repr([space.priors.given, groups]))
    if space.per_series:
        found["per_series"] = dict(space.per_series)
    if guidance := setup.timeline.guidance:
        found["guidance"] = guidance.issued_by(split.training[-1]).digest()
    return found


def model_digest(equations: Equations) -> str:
    """The hash of version 1 of a model's text, which stored runs hold and so must never change.

    A later feature adds to the text only for the models that use it.
    """

    def spelled(program: Program) -> str:
        return f"Program(inputs={program.inputs}, lines={program.lines}, outputs={program.outputs})"

    step = equations.transition
    additions = {
        "measured": [(e.name, e.distribution, spelled(e.arguments)) for e in equations.measured],
        "initial": equations.initial and spelled(equations.initial),
        "inputs": equations.inputs,
        "positive": equations.positive,
        "accumulated": equations.accumulated,
        "runs": equations.runs,
        "transition": step and (spelled(step.program), step.substeps),
    }
    return sha256(
        f"Equations(observed={equations.observed}, hidden={equations.hidden}, "
        f"parameters={equations.parameters}, time_unit={equations.time_unit!r}, "
        f"drift={spelled(equations.drift)}, diffusion={spelled(equations.diffusion)})"
        + "".join(f", {key}={value}" for key, value in additions.items() if value)
    )


def _of_score(problem: Problem) -> dict[str, Any]:
    loaded, objective, split = problem.score, problem.objective, problem.split
    if loaded is None or not isinstance(objective, ForecastScore):
        return {"score": LIKELIHOOD, "score inputs": ""}
    score, outcomes = loaded.score, objective.outcomes
    settings = {key: value for key, value in vars(score).items() if key != "function"}
    found: dict[str, Any] = {
        "score": [loaded.source_sha256 or loaded.name, f"{probe(score, outcomes):.4g}", settings],
        "score inputs": "",
    }
    if loaded.inputs_sha256:
        found["score inputs"] = [
            loaded.inputs_sha256,
            *files_read_by(lambda: probe(score, outcomes)),
        ]
    if len(split.targets) < len(split.record.columns):
        found["targets"] = split.places
    return found
