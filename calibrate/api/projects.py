"""Starting a project, and checking its parts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, suggestion
from calibrate.files import write_text
from calibrate.model import Model
from calibrate.objectives import Likelihood
from calibrate.study import bundled, load_model, load_study, make_plans
from calibrate.study.catalogue import LIKELIHOOD, Kind, summary
from calibrate.study.conformance import Finding, check_model, on_its_own

_STARTER = Path(__file__).with_name("starter")
_STARTER_FILES = ("study.toml", "model.py", "score.py")


def catalogue() -> dict[str, dict[str, str]]:
    """The bundled models, scores and studies: each name with a line about it."""
    kinds: tuple[Kind, ...] = "models", "scoring", "studies"
    found = {kind: {name: summary(path) for name, path in bundled(kind).items()} for kind in kinds}
    found["scoring"][LIKELIHOOD] = "The likelihood of the record, by a filter that fits the model."
    return {kind: dict(sorted(entries.items())) for kind, entries in found.items()}


def init(folder: str | Path) -> list[Path]:
    """Write a commented, working study with its model and score. Nothing is overwritten."""
    targets = [Path(folder, name) for name in _STARTER_FILES]
    for target in targets:
        if target.exists() or target.is_symlink():
            raise InputError(
                f"{target} exists already, and nothing was written. Name a new folder."
            )
    for target in targets:
        write_text(target, (_STARTER / target.name).read_text(encoding="utf-8"))
    return targets


def check(
    subject: Model | str | Path | Mapping[str, Any], data: Any = None, *, strict: bool = True
) -> list[Finding]:
    """Try a model, or each strategy of a study. If `strict`, a failure raises InputError."""
    if isinstance(subject, Path):
        subject = str(subject)
    known = [*bundled("models"), *bundled("studies")]
    if isinstance(subject, str) and not Path(subject).suffix and subject not in known:
        raise InputError(f"Unknown model or study {subject!r}. {suggestion(subject, known)}")
    if isinstance(subject, Model) or (
        isinstance(subject, str) and (subject in bundled("models") or subject.endswith(".py"))
    ):
        findings = check_model(on_its_own(load_model(subject)))
    else:
        findings = []
        for strategy in make_plans(load_study(subject), data, vetted=False)[0].strategies:
            objective, name = strategy.aim.objective, f"strategy {strategy.name}"
            if isinstance(objective, Likelihood):
                cases, substeps = (
                    f"{objective.scored_values:,} values to score",
                    strategy.ground.ensemble.substeps,
                )
            else:
                left_out, substeps = strategy.aim.left_out, objective.resolution.substeps
                cases = f"{len(objective.steps):,} training starts, {left_out:,} left out for gaps"
            findings.append(Finding(name, "data and score", "ok", cases))
            found = check_model(strategy.ground.setup, substeps)
            findings += [finding._replace(subject=name) for finding in found]
    failures = [
        f"{each.subject}, {each.test}: {each.detail}"
        for each in findings
        if each.outcome == "failed"
    ]
    if strict and failures:
        raise InputError("\n".join(failures))
    return findings
