"""The skill table. Every score of every subset and lead follows from one pass of sums."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Mask
from calibrate.measures.information import NEGLIGIBLE, criterion, information_from_moments
from calibrate.measures.pathwise import pathwise_scores, pathwise_terms, ratio
from calibrate.verification.cases import Cases
from calibrate.verification.conventions import GENERAL, Conventions
from calibrate.verification.events.probabilities import tercile_terms
from calibrate.verification.terms import COVERAGES, averaged_terms, scaled_pairs

_BASIC_SUBSETS = ("all", "strong", "weak")
_SEASONS = ("DJF", "MAM", "JJA", "SON")
_KEYS = ("forecast", "lookahead", "subset", "lead", "n")
_SCORES = (
    *("correlation", "rmse", "amplitude_ratio", "amplitude_error", "phase_error"),
    *("entropy", "relative_entropy", "mutual_information", "criterion"),
    *("spread", "crps", "log_score", *COVERAGES, "brier", "rps"),
)
_TERMS_AT_ONCE = 500_000


def skill_table(
    cases: Sequence[Cases],
    *,
    strong: float = 1.0,
    detail: bool = True,
    conventions: Conventions = GENERAL,
) -> pd.DataFrame:
    """Score forecasts at each lead, as skill.csv does.

    Each forecast is scored on its own cases. Pass them through `common` first to compare them.

    Parameters
    ----------
    cases : sequence of Cases
        The forecasts, each beside what happened.
    strong : float, optional
        The amplitude above which a start counts as strong.
    detail : bool, optional
        If false, the only subsets of the cases are `all`, `strong` and `weak`.
    conventions : Conventions, optional
        `calibrate.mjo.CONVENTIONS` adds the phases of an MJO index.

    Returns
    -------
    DataFrame
        A row for each forecast, subset and lead. What is undefined is NaN.

    Examples
    --------
    >>> table = skill_table(cases, detail=False).set_index(["forecast", "subset", "lead"])
    >>> print(table.loc[("regression", "all", 1), "correlation"].round(1))
    0.9
    """
    with np.errstate(invalid="ignore", over="ignore"):
        parts = [_rows(each, strong, detail, conventions) for each in cases if each.mean.size]
    by_column = dict.fromkeys(f"correlation_{name}" for each in cases for name in each.columns)
    synthetic = ["synthetic"] if any(each.synthetic for each in cases) else []
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return table.reindex(columns=[*_KEYS, *_SCORES, *by_column, *synthetic])


def subset_masks(
    cases: Cases, strong: float, detail: bool, conventions: Conventions
) -> tuple[dict[str, Mask], dict[str, Mask]]:
    """Masks over the record's steps: those for a case's start, and those for its verifying step."""
    record, size = cases.record, conventions.amplitudes(cases)
    regimes = conventions.regimes(cases) if detail else {}
    states = {"all": np.ones(len(size), bool), "strong": size > strong, "weak": size <= strong}
    states |= {f"start_{name}": mask for name, mask in regimes.items()}
    by_start = {name: np.roll(mask, cases.delay) for name, mask in states.items()}
    if not detail:
        return by_start, {}
    if record.clock.dated:
        years, months, _ = record.clock.year_month_day(record.steps)
        by_start |= {f"season_{name}": months % 12 // 3 == k for k, name in enumerate(_SEASONS)}
        started = np.unique(years[cases.starts - record.first])
        by_start |= {f"year_{year}": years == year for year in started}
    by_end = {f"end_{name}_uses_outcome": mask for name, mask in regimes.items()}
    return by_start, {"strong_at_end_uses_outcome": size > strong} | by_end


def _rows(cases: Cases, strong: float, detail: bool, conventions: Conventions) -> pd.DataFrame:
    by_start, by_end = subset_masks(cases, strong, detail, conventions)
    origin = _origin(cases)
    sums = _sums(cases, origin, by_start, by_end, conventions)
    scores = pathwise_scores(sums) | _means(sums) | _from_moments(sums, origin, cases.columns)
    if cases.name == "climatology":  # it has no anomalies of its own
        varying = ["relative_entropy", "mutual_information", "criterion"]
        for name in (*varying, *(f"correlation_{column}" for column in cases.columns)):
            scores[name] = np.full_like(scores[name], np.nan)
    names = np.array([*by_start, *by_end])
    shown = np.isin(names, _BASIC_SUBSETS) | sums["n"].any(axis=1)
    return pd.DataFrame(
        {
            "forecast": cases.name,
            "lookahead": cases.lookahead,
            "synthetic": cases.synthetic,
            "subset": np.repeat(names[shown], len(cases.leads)),
            "lead": np.tile(cases.leads, shown.sum()),
            "n": sums["n"][shown].ravel().astype(int),
            **{name: values[shown].ravel() for name, values in scores.items()},
        }
    )


def _origin(cases: Cases) -> Floats:
    """Each lead's first (observed, forecast), from which moments are measured without loss."""
    first, leads = cases.known.argmax(axis=0), np.arange(len(cases.leads))
    steps = cases.starts[first] + cases.leads
    pair = cases.observed_at(steps), cases.mean[first, leads]
    return np.hstack([(each - cases.centre_at(steps)) / cases.scaling.deviation for each in pair])


def _sums(
    cases: Cases,
    origin: Floats,
    by_start: dict[str, Mask],
    by_end: dict[str, Mask],
    conventions: Conventions,
) -> dict[str, Floats]:
    """Each term summed over the known cases of each subset, (subsets, leads)."""
    start_masks = np.array(list(by_start.values()))
    end_masks = np.reshape(list(by_end.values()), (-1, start_masks.shape[1]))
    end_masks = np.ascontiguousarray(end_masks.T, dtype=float)
    batch = max(_TERMS_AT_ONCE // (len(cases.leads) * (16 + origin.shape[1] ** 2)), 1)
    sums: dict[str, Floats] = {}
    known = cases.known
    for begin in range(0, len(cases.starts), batch):
        part = cases.take(slice(begin, begin + batch))
        present = np.asfortranarray(known[begin : begin + batch])
        terms = _terms(part, origin, present, conventions)
        stacked = np.array([term.T for term in terms.values()], dtype=float)
        if not present.all():
            stacked[:, ~present.T] = 0
        totals = np.zeros((len(terms), len(cases.leads), len(by_start) + len(by_end)))
        chosen = start_masks[:, part.starts - cases.record.first]
        occupied = np.flatnonzero(chosen.any(axis=1))
        totals[..., occupied] = np.tensordot(stacked, chosen[occupied].T.astype(float), axes=1)
        ends = end_masks.take(part.valid.T - cases.record.first, axis=0)
        totals[..., len(by_start) :] = (stacked.swapaxes(0, 1) @ ends).swapaxes(0, 1)
        for name, total in zip(terms, totals, strict=True):
            sums[name] = sums.get(name, 0) + total.T
    return sums


def _terms(
    cases: Cases, origin: Floats, known: Mask, conventions: Conventions
) -> dict[str, Floats]:
    forecast, observed = scaled_pairs(cases)
    terms = pathwise_terms(forecast, observed)
    averaged = averaged_terms(cases, forecast, observed) | tercile_terms(cases)
    for name, values in averaged.items():
        if (lacking := known & ~np.isfinite(values)).any():
            terms[f"lacking {name}"] = lacking.astype(float)
            values = np.where(lacking, 0, values)
        terms[f"mean {name}"] = values
    for name, values in conventions.terms(cases, forecast, observed).items():
        defined = np.isfinite(values)
        terms[f"mean {name}"], terms[f"count {name}"] = np.where(defined, values, 0), 1.0 * defined
    columns = [*np.moveaxis(observed, -1, 0), *np.moveaxis(forecast, -1, 0)]
    shifted = [column - zero for column, zero in zip(columns, origin.T, strict=True)]
    for i, column in enumerate(shifted):
        terms[f"moment {i}"] = column
        terms |= {f"moment {i} {j}": column * shifted[j] for j in range(i + 1)}
    return terms


def _means(sums: dict[str, Floats]) -> dict[str, Floats]:
    means = {}
    for name in [key.removeprefix("mean ") for key in sums if key.startswith("mean ")]:
        # A score that some cases lack would be flattered by leaving them out.
        count = np.where(sums.get(f"lacking {name}", 0), 0, sums.get(f"count {name}", sums["n"]))
        means[name] = ratio(sums[f"mean {name}"], count)
    if "variance" in means:
        means["spread"] = np.sqrt(means.pop("variance"))
    return means


def _from_moments(
    sums: dict[str, Floats], origin: Floats, columns: Sequence[str]
) -> dict[str, Floats]:
    d, n = len(columns), sums["n"][..., None]
    both = range(2 * d)
    means = ratio(np.stack([sums[f"moment {i}"] for i in both], axis=-1), n)
    products = np.array([[sums[f"moment {max(i, j)} {min(i, j)}"] for j in both] for i in both])
    products = np.moveaxis(products, (0, 1), (2, 3))
    scatter = products - n[..., None] * means[..., None] * means[..., None, :]
    varies = scatter.diagonal(0, 2, 3) > NEGLIGIBLE * products.diagonal(0, 2, 3)
    joint = ratio(scatter * (varies[..., None] & varies[..., None, :]), n[..., None] - 1)

    measures = information_from_moments(means + origin, joint)
    scores = dict(zip(("entropy", "relative_entropy", "mutual_information"), measures, strict=True))
    scores["criterion"] = criterion(*measures)
    deviations = np.sqrt(joint.diagonal(0, 2, 3))
    for i, name in enumerate(columns):
        norm = deviations[..., i] * deviations[..., d + i]
        scores[f"correlation_{name}"] = ratio(joint[..., i, d + i], norm)
    return scores
