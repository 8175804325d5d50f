"""Results narrowed to the forecasts and the subset of cases that a figure is asked to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibrate.errors import InputError, suggestion
from calibrate.mjo import CONVENTIONS
from calibrate.study.results import Results
from calibrate.verification import Cases, Comparison
from calibrate.verification.skill import subset_masks


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(Results):
    """Some forecasts of the `whole`, with the colours and the scores that they have there."""

    whole: Results

    @cached_property
    def skill(self) -> pd.DataFrame:
        return self.whole.skill

    @cached_property
    def events(self) -> pd.DataFrame:
        return self.whole.events

    @cached_property
    def comparison(self) -> Comparison:
        found, names = self.whole.comparison, [each.name for each in self.verified]
        return replace(
            found,
            forecasts=tuple(each for each in found.forecasts if each.name in names),
            recommended=found.recommended if found.recommended in names else None,
            leader=found.leader if found.leader in names else None,
        )


def opened(results: Any) -> Results:
    if isinstance(results, str | Path):
        return Results.open(results)
    if not isinstance(results, Results):
        raise InputError(
            "Give what tune, verify or compare returned, or the path of a run folder, not a "
            f"{type(results).__name__}."
        )
    return results


def known_name(results: Results, name: str) -> str:
    names = list(dict.fromkeys([*(each.name for each in results.cases), *results.strategies]))
    if name not in names:
        raise InputError(f"{results.name} has no forecast {name!r}. {suggestion(name, names)}")
    return name


def with_forecasts(results: Results, names: Sequence[str]) -> Selection:
    names = [known_name(results, name) for name in names]
    content = {each.name: getattr(results, each.name) for each in fields(Results) if each.init}
    for key in "cases", "fold_cases":
        content[key] = tuple(each for name in names for each in content[key] if each.name == name)
    content["strategies"] = {e: results.strategies[e] for e in names if e in results.strategies}
    return Selection(**content, whole=results)


def within_subset(results: Results, subset: str) -> Results:
    """The results of the cases alone that count in that subset of skill.csv."""
    cases = tuple(_within(each, subset, results.strong) for each in results.verified)
    return replace(results, cases=cases)


def _within(cases: Cases, subset: str, strong: float) -> Cases:
    by_start, by_end = subset_masks(cases, strong, True, CONVENTIONS)
    if subset in by_start:
        cases = cases.take(by_start[subset][cases.starts - cases.record.first])
    elif subset in by_end:
        kept = by_end[subset][cases.valid - cases.record.first]
        cases = replace(cases, mean=np.where(kept[..., None], cases.mean, np.nan))
    else:
        names = [*by_start, *by_end]
        raise InputError(f"There is no subset {subset!r}. {suggestion(subset, names)}")
    if not cases.known.any():
        raise InputError(f"{cases.name} has no case in the subset {subset}. Choose another.")
    return cases
