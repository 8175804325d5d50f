"""Saving results in a run folder, and opening them again."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from calibrate.errors import InputError, naming
from calibrate.files import csv_text, replacing
from calibrate.io.records.write import encoded_times
from calibrate.mjo import CONVENTIONS
from calibrate.parallel import Workers
from calibrate.record import Clock, Guidance, Record, Scaling
from calibrate.schema import Schema, checked, parse_json
from calibrate.study.best import BEST, Best
from calibrate.study.folder import EVENTS, FOLD_SKILL, FOLDS, MANIFEST, REPORT, RESULTS, SKILL
from calibrate.study.groups import Group, read_groups, write_groups
from calibrate.study.migration import upgraded_results
from calibrate.study.results import Results, Tuned
from calibrate.verification import Cases, skill_table
from calibrate.verification.baselines import GUIDED
from calibrate.verification.cases import Centre
from calibrate.verification.events.stored import event_fields, event_variables
from calibrate.verification.rounding import rounded
from calibrate.waiting import waiting

_FORMAT_1 = "results.npz"
_SHARED = ("name", "lead", "strong", "notes", "strategies", "folds")
_LABELS = ("name", "lookahead", "synthetic", "antithetic", "ranked_among", "diverged", "delay")


class _Contents(Schema):
    format: Literal[3] = 3
    name: str
    lead: int
    strong: float
    notes: tuple[str, ...]
    strategies: dict[str, Tuned]
    folds: tuple[dict[str, Tuned], ...]
    records: dict[str, dict[str, Any]]
    cases: dict[str, int]


@waiting("scoring and saving")
def save_results(results: Results, folder: Path, workers: Workers | None = None) -> Results:
    """Return the results as they were stored, so that opening them gives the very same numbers.

    Wherever this is stopped, the files in the folder tell of the same results. The others are
    made from results.nc, so the old ones go before it is replaced and the new ones after.
    """
    workers = workers or Workers(1)
    folds = [replace(each, ranks=None) for each in results.fold_cases]
    stored = workers.each(rounded, [*results.cases, *folds])
    count = len(results.cases)
    results = replace(results, cases=tuple(stored[:count]), fold_cases=tuple(stored[count:]))
    best = Best(strategies={name: each.calibration for name, each in results.strategies.items()})
    with ExitStack() as stack:  # whose drafts take their places in the reverse order
        tables = _tables(results)
        drafts = {e: stack.enter_context(replacing(folder / e)) for e in (*tables, BEST, RESULTS)}

        def write(name: str, text: str) -> None:
            with naming(folder / name):
                drafts[name].write_bytes(text.encode())

        def write_table(name: str) -> None:
            write(name, csv_text(tables[name]()))

        write(BEST, best.to_json(folder))
        forecasts = partial(write_groups, _groups(results, folder), drafts[RESULTS])
        copies = [partial(write_table, name) for name in tables]
        results.work_out(workers, "comparison", forecasts, *copies, "fold_comparison")
        for name in BEST, SKILL, EVENTS, FOLDS, FOLD_SKILL, REPORT:
            (folder / name).unlink(missing_ok=True)
    with suppress(OSError, zipfile.BadZipFile):
        with zipfile.ZipFile(folder / _FORMAT_1) as old:
            ours = "contents.npy" in old.namelist()
        if ours:
            (folder / _FORMAT_1).unlink()
    return results


def _tables(results: Results) -> dict[str, Callable[[], Any]]:
    """What makes each CSV file, with the slowest first."""
    tables: dict[str, Callable[[], Any]] = {}
    if results.cases:
        tables |= {EVENTS: lambda: results.events, SKILL: lambda: results.skill}
    if folds := results.fold_cases:
        tables[FOLD_SKILL] = partial(
            skill_table, folds, strong=results.strong, detail=False, conventions=CONVENTIONS
        )
        tables[FOLDS] = lambda: results.fold_table
    return tables


@waiting("opening the run")
def open_results(folder: Path) -> Results:
    path = _finished(folder, RESULTS, _FORMAT_1)
    try:
        arrays = _read_netcdf(path) if path.name == RESULTS else _read_npz(path)
        content = parse_json(arrays[""]["contents"].tobytes(), path)
        contents = checked(_Contents, upgraded_results(content, path), str(path), folder=folder)
        fields = {key: getattr(contents, key) for key in _SHARED}
        for key, heading in contents.records.items():
            fields[key] = Record.from_stored(arrays[""][key], heading)
        if runs := arrays.get("guidance/0"):
            fields["record"] = replace(fields["record"], guidance=_guidance(runs))
        for key, count in contents.cases.items():
            fields[key] = tuple(_cases(arrays[f"{key}/{index}"]) for index in range(count))
        return _apart_from_baselines(Results(**fields, folder=folder))
    except (InputError, PermissionError):
        raise
    except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} is damaged. Run the same tune command to write it again."
        ) from None


def _apart_from_baselines(results: Results) -> Results:
    """Format 1 let a strategy have a name that is now a baseline's."""
    if not (names := {name: f"{name} (strategy)" for name in GUIDED if name in results.strategies}):
        return results

    def strategies(tuned: dict[str, Tuned]) -> dict[str, Tuned]:
        return {names.get(name, name): each for name, each in tuned.items()}

    def cases(group: tuple[Cases, ...]) -> tuple[Cases, ...]:
        return tuple(replace(each, name=names.get(each.name, each.name)) for each in group)

    return replace(
        results,
        strategies=strategies(results.strategies),
        folds=tuple(map(strategies, results.folds)),
        cases=cases(results.cases),
        fold_cases=cases(results.fold_cases),
    )


def _finished(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    if (folder / MANIFEST).is_file():
        raise InputError(
            f"The run in {folder} is not finished. Run the same tune command to resume it."
        )
    raise InputError(
        f"{folder} is not a run folder. `calibrate tune` makes one, by default in runs/."
    )


def _groups(results: Results, folder: Path) -> Iterator[tuple[str, Group]]:
    """The records at the root, beside the rest as JSON, and a group for each forecast."""
    records = {"record": results.record}
    if results.outside:
        records["outside"] = results.outside
    groups = {"cases": results.cases, "fold_cases": results.fold_cases}
    root, headings = dict[str, Any](), {}
    for key, record in records.items():
        headings[key], time, column = record.to_stored(), f"{key}_time", f"{key}_column"
        root[time] = time, *encoded_times(record.steps, record.clock)
        root[column], root[key] = (column, record.columns), ((time, column), record.values)
    contents = _Contents(
        **{key: getattr(results, key) for key in _SHARED},
        records=headings,
        cases={key: len(group) for key, group in groups.items()},
    )
    root["contents"] = "json_byte", np.frombuffer(contents.to_json(folder).encode(), np.uint8)
    yield "", Group(root, {})
    for key, group in groups.items():
        for index, cases in enumerate(group):
            yield f"{key}/{index}", _group_of(cases)
    if guidance := results.record.guidance:
        yield "guidance/0", _guidance_group(guidance, results.record.clock)


def _group_of(cases: Cases) -> Group:
    centre, columns = cases.centre, cases.columns
    variables: dict[str, Any] = {"record": (("step", "outcome_column"), cases.record.values)}
    if centre:
        variables["centre"] = ("hindsight", "centre_step", "centre_column"), centre.curves
    row, column = np.tril_indices(len(columns))
    for key, values in cases.arrays.items():
        axes = cases.AXES[key]
        if key == "covariance":
            axes, values = ("start", "lead", "pair"), values[..., row, column]
        repeated = values.ndim > 1 and (values == values[0]).all()
        variables[key] = (axes[1:], values[0]) if repeated else (axes, values)
    pairs = [f"{columns[j]} {columns[i]}" for i, j in zip(row, column, strict=True)]
    variables |= _coordinates(cases, cases.clock) | {"pair": ("pair", pairs)}
    if laps := cases.clock.laps:
        names = np.array(laps.names)[(cases.starts - laps.first) // laps.length]
        variables["series"] = "start", names
    description = {key: getattr(cases, key) for key in _LABELS} | {
        "columns": columns,
        "scaling": [cases.scaling.mean, cases.scaling.deviation],
        "centre": centre and [centre.description, centre.columns, centre.first],
        "clock": cases.clock.stored(),
        "record": [cases.record.columns, cases.record.first],
    }
    text = json.dumps(description, default=np.generic.item)
    attributes = {"name": cases.name, "lookahead": int(cases.lookahead), "description": text}
    return Group(variables | event_variables(cases), attributes)


def _coordinates(forecasts: Cases | Guidance, clock: Clock) -> dict[str, Any]:
    return {
        "start": ("start", *encoded_times(forecasts.starts, clock)),
        "lead": ("lead", forecasts.leads),
        "column": ("column", forecasts.columns),
    }


def _cases(arrays: dict[str, Any]) -> Cases:
    fields = json.loads(str(arrays["description"]))
    fields.setdefault("ranked_among", fields.pop("members", 0))  # its name in format 1
    (columns, first), clock = fields["record"], Clock(**fields["clock"])
    record = Record(arrays["record"], tuple(columns), first, clock, synthetic=fields["synthetic"])
    if fields.get("centre"):
        text, names, begin = fields["centre"]
        fields["centre"] = Centre(text, tuple(names), begin, arrays["centre"])
    fields |= {"clock": clock, "record": record, "columns": tuple(fields["columns"])}
    fields["scaling"] = Scaling(*map(tuple, fields["scaling"]))
    sizes = {axis: len(arrays[f"{axis}s"]) for axis in ("start", "lead")}
    sizes["column"] = len(fields["columns"])
    arrays = {"ensemble_sizes": 0} | arrays  # which format 1 did not store
    for key in Cases.AXES.keys() & arrays.keys():
        fields[key] = np.broadcast_to(arrays[key], [sizes[axis] for axis in Cases.AXES[key]])
    return Cases(**fields, **event_fields(arrays))


def _guidance_group(guidance: Guidance, clock: Clock) -> Group:
    axes = "start", "lead", "column"
    variables = {"mean": (axes, guidance.mean), "spread": (axes, guidance.spread)}
    steps = {"starts": ("start", guidance.starts)}
    return Group(
        variables | steps | _coordinates(guidance, clock),
        {"name": guidance.name, "members": guidance.members},
    )


def _guidance(arrays: dict[str, Any]) -> Guidance:
    starts, leads, mean, spread = (arrays[key] for key in ("starts", "lead", "mean", "spread"))
    return Guidance(
        str(arrays["name"]),
        tuple(arrays["column"]),
        starts,
        leads,
        mean,
        spread,
        int(arrays["members"]),
    )


def _read_netcdf(path: Path) -> dict[str, dict[str, Any]]:
    """Each group's arrays and attributes, with whole covariance matrices."""
    found = read_groups(path)
    for arrays in found.values():
        if "covariance" in arrays:
            i, j = np.sort(np.indices([len(arrays["column"])] * 2), axis=0)
            arrays["covariance"] = arrays["covariance"][..., j * (j + 1) // 2 + i]
    return found


def _read_npz(path: Path) -> dict[str, dict[str, Any]]:
    """Each group's arrays in format 1, where they have names such as "cases.0.mean"."""
    found: dict[str, dict[str, Any]] = {}
    with np.load(path, allow_pickle=False) as file:
        for name, values in file.items():
            *group, key = name.split(".")
            found.setdefault("/".join(group), {})[key] = values
    return found
