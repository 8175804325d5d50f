"""Starting a project, and checking its parts."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from calibrate.api.reading import record_from
from calibrate.errors import InputError, suggestion
from calibrate.files import write_text
from calibrate.fitting.likelihood import Likelihood
from calibrate.model import Model
from calibrate.record import Record
from calibrate.record.overview import cautions, end_rows, facts
from calibrate.study import bundled, load_model, load_study, make_plans
from calibrate.study.catalogue import LIKELIHOOD, Kind, summary
from calibrate.study.conformance import Finding, check_model, on_its_own

_STARTER = Path(__file__).with_name("starter")
_STARTER_FILES = ("study.toml", "model.py", "score.py")


def catalogue() -> dict[str, dict[str, str]]:
    """List the models, scores and studies that come with the package, and can be used by name.

    Returns
    -------
    dict
        Under each of "models", "scoring" and "studies", every name with a line about it.

    Examples
    --------
    >>> "demo" in calibrate.catalogue()["studies"]
    True
    """
    kinds: tuple[Kind, ...] = "models", "scoring", "studies"
    found = {kind: {name: summary(path) for name, path in bundled(kind).items()} for kind in kinds}
    found["scoring"][LIKELIHOOD] = "The likelihood of the record, by a filter that fits the model."
    return {kind: dict(sorted(entries.items())) for kind, entries in found.items()}


def init(folder: str | Path) -> list[Path]:
    """Write a small working project to start from: a study, a model and a score, with comments.

    Parameters
    ----------
    folder : str or Path
        Where to write them. If one of the files exists already, nothing is written.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> [path.name for path in calibrate.init("my-project")]
    ['study.toml', 'model.py', 'score.py']
    """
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
    subject: Any, data: Any = None, *, guidance: Any = None, strict: bool = True, **options: Any
) -> list[Finding]:
    """Try a model or a study before you tune it, or see how a data file is read.

    Parameters
    ----------
    subject : Model, dict, str, Path, DataFrame or Dataset
        A model, a study or data. A model or a study may also be given by its file or bundled name.
    data : path, DataFrame or Dataset, optional
        For a study, the data to use in place of its own.
    guidance : path, DataFrame or Dataset, optional
        For a study, the guidance to use in place of its own.
    strict : bool, optional
        Whether a failed test raises `InputError`, as it does by default. Data that cannot be read
        always raises it.
    **options
        For data, how to read it, such as `columns` or `missing`.

    Returns
    -------
    list of Finding
        Each has a `subject`, the name of a `test`, its `outcome` and a `detail` in words. The
        outcome is "ok", "warning" or "failed".

    Examples
    --------
    >>> findings = calibrate.check("linear2d")
    >>> {finding.outcome for finding in findings}
    {'ok'}
    >>> for finding in calibrate.check("data.csv", columns=["RMM1"]):
    ...     print(finding.test, finding.detail)
    """
    if (record := subject_record(subject, data, options)) is not None:
        found = [Finding(record.source, topic, "ok", text) for topic, text in facts(record)]
        found += [Finding(record.source, "note", "warning", text) for text in cautions(record)]
        return [*found, Finding(record.source, "rows", "ok", end_rows(record).to_string())]
    if isinstance(subject, Path):
        subject = str(subject)
    if isinstance(subject, Model) or (
        isinstance(subject, str) and (subject in bundled("models") or subject.endswith(".py"))
    ):
        findings = check_model(on_its_own(load_model(subject)))
    else:
        findings = []
        for problem in make_plans(load_study(subject), data, guidance, vetted=False)[0].problems:
            objective, name = problem.objective, f"strategy {problem.name}"
            if isinstance(objective, Likelihood):
                cases = f"{objective.scored_values:,} values to score"
            else:
                starts, left_out = len(objective.steps), problem.left_out
                cases = f"{starts:,} training starts, {left_out:,} left out for gaps"
            findings.append(Finding(name, "data and score", "ok", cases))
            found = check_model(problem.setup)
            findings += [finding._replace(subject=name) for finding in found]
    failures = [
        f"{each.subject}, {each.test}: {each.detail}"
        for each in findings
        if each.outcome == "failed"
    ]
    if strict and failures:
        raise InputError("\n".join(failures))
    return findings


def subject_record(subject: Any, data: Any, options: dict[str, Any]) -> Record | None:
    """The record if what is to be checked is data, and None if it is a model or a study."""
    if isinstance(subject, str | Path):
        known, suffix = [*bundled("models"), *bundled("studies")], Path(subject).suffix.lower()
        is_data = str(subject) not in known and suffix not in (".py", ".toml")
        if is_data and not suffix and not os.path.isfile(subject):  # noqa: PTH113 - for long names
            name = str(subject)
            raise InputError(f"Unknown model, study or file {name!r}. {suggestion(name, known)}")
    else:
        # A Dataset is a Mapping too.
        is_data = hasattr(subject, "data_vars") or not isinstance(subject, Model | Mapping)
    if not is_data:
        if options:
            raise InputError(
                f"The option {next(iter(options))} is for checking a data file. "
                "A study gives it in its [data] table."
            )
        return None
    if data is not None:
        raise InputError("To check a study on a data file, name the study first and give --data.")
    return record_from(subject, options)
