"""What a record in memory must hold for a model to run on it."""

import numpy as np

from calibrate.errors import InputError, suggestion
from calibrate.model import Equations
from calibrate.record import Moment, Record


def one_series(record: Record, name: str | None) -> Record:
    """The series of that name, which may be left out if there is only one."""
    if name is None and len(record.parts) == 1:
        return record.parts[0]
    if not record.series:
        raise InputError(f"{record.source} holds one series, with no name. Leave out --replicate.")
    if name is None or str(name) not in record.series:
        problem = "holds several series" if name is None else f"has no series {name!r}"
        raise InputError(
            f"{record.source} {problem}. Name one with --replicate. "
            + suggestion("" if name is None else str(name), record.series)
        )
    return record.series[str(name)]


def check_support(equations: Equations, record: Record) -> None:
    """Refuse a record, in the model's units, that the model could not give with any parameters."""
    if record.repeated and not equations.deterministic:
        raise InputError(
            f"{record.source} has several rows at each time. For a model with noise in its "
            "equations, it matters what they are. If they follow separate runs, add a column that "
            "names the run and set series to it. If they measure one run, give their mean, or a "
            "column for each."
        )
    for name, part in (record.series or {"": record}).items():
        for k, (values, support) in enumerate(zip(part.values.T, equations.supports, strict=True)):
            if support == "real":
                continue
            wrong, kind = values < 0, "a variable that is never negative"
            if k < len(equations.observed) and support == "count":
                wrong, kind = wrong | (values % 1 > 0), "a count, a whole number from 0 up"
            if k >= len(equations.observed):
                kind = equations.measured[k - len(equations.observed)].distribution
                wrong |= values % 1 > 0 if support == "count" else values == 0
                kind += ", a whole number from 0 up" if support == "count" else ", above 0"
            if wrong.any():
                row = int(wrong.argmax())
                where = part.clock.label(part.first + row) + (f" of series {name}" if name else "")
                raise InputError(
                    f"{part.source}: {part.columns[k]} is {values[row]:g} at {where}, but the "
                    f"model takes it as {kind}. Correct the value, or list it in missing."
                )


def check_origin(equations: Equations, record: Record, origin: Moment | None) -> None:
    """Refuse to guess when the model's time begins, if its series begin at different times."""
    if origin is None and equations.has_origin and len(times := sorted(record.first_times)) > 1:
        raise InputError(
            f"the series in {record.source} begin at different times, such as {times[0]} and "
            f"{times[-1]}, and it matters when the model's time begins. Give that time, as in "
            f'origin = 0. If each series begins anew at its first row, give origin = "first".'
        )


def check_guidance(equations: Equations, scaled: Record) -> None:
    """Refuse guidance that lacks something which the model reads. It would be taken as zero."""
    if not equations.runs:
        return
    if not (guidance := scaled.guidance):
        raise InputError("The model reads another model's runs. Name them with --guidance.")
    read = np.any([program.reads(2) for program in equations.programs], axis=0)
    runs = equations.layout.split(read)
    for what, values, used in (
        ("forecast", guidance.mean, [run.mean | run.rate for run in runs]),
        ("spread", guidance.spread, [run.spread for run in runs]),
    ):
        lacking = np.isnan(values).all(axis=1) & np.any(used, axis=0)
        if lacking.any():
            run, column = np.argwhere(lacking)[0]
            cure = "Give runs that have it" if lacking[:, column].all() else "Remove that run"
            raise InputError(
                f"The model reads the guidance's {what} of {scaled.columns[column]}, but the run "
                f"of {guidance.name} from {scaled.clock.label(guidance.starts[run])} gives none. "
                f"{cure}, or use a model that does without."
            )
