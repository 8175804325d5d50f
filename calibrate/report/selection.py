"""Results narrowed to the forecasts and the subset of cases that a figure is asked to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from calibrate.errors import InputError, suggestion
from calibrate.mjo import CONVENTIONS
from calibrate.study.results import Results
from calibrate.study.results_file import open_results
from calibrate.verification import Cases, Comparison
from calibrate.verification.skill import subset_masks

Run: TypeAlias = Results | str | Path
Names: TypeAlias = str | Sequence[str] | None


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


def select(
    run: Run, forecasts: Names = None, subset: str | None = None, strategy: str | None = None
) -> Results:
    """A run's results, narrowed as a figure's keywords ask. A `strategy` excludes `forecasts`."""
    results = opened(run)
    if subset is not None and subset != "all":
        results = _within_subset(results, subset)
    if forecasts is None:
        return results
    if not (names := _names(forecasts, strategy)):
        raise InputError("Name at least one forecast to draw.")
    return _with_forecasts(results, names)


def one_forecast(strategy: str | None, forecasts: Names) -> str | None:
    """The name that either argument gives to a figure of a single forecast."""
    if forecasts is None:
        return strategy
    if len(names := _names(forecasts, strategy)) != 1:
        raise InputError(f"This figure draws one forecast, and {len(names)} are named.")
    return names[0]


def _names(forecasts: Names, strategy: str | None) -> list[str]:
    if strategy is not None:
        raise InputError("Give either a strategy or forecasts, not both.")
    return list(dict.fromkeys(map(str, np.ravel(np.array(forecasts, dtype=object)))))


def opened(results: Any) -> Results:
    if isinstance(results, str | Path):
        return open_results(Path(results))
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


def _with_forecasts(results: Results, names: Sequence[str]) -> Selection:
    names = [known_name(results, name) for name in names]
    content = {each.name: getattr(results, each.name) for each in fields(Results) if each.init}
    for key in "cases", "fold_cases":
        content[key] = tuple(each for name in names for each in content[key] if each.name == name)
    content["strategies"] = {e: results.strategies[e] for e in names if e in results.strategies}
    return Selection(**content, whole=results)


def _within_subset(results: Results, subset: str) -> Results:
    """The results of only those cases that count in a subset of skill.csv."""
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
