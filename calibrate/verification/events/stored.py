"""A forecast's events and tallies as the variables of its group in results.nc."""

import json
from typing import Any

import numpy as np

from calibrate.verification.cases import Cases
from calibrate.verification.events.climatology import FittedEvent
from calibrate.verification.events.event import Event


def event_variables(cases: Cases) -> dict[str, Any]:
    """Events go by their numbers, since a name may be one that NetCDF cannot hold."""
    variables: dict[str, Any] = {}
    for k, event in enumerate(cases.events):
        for key in "levels", "frequencies":
            variables[f"{key}_{k}"] = (f"{key}_{k}_entry", f"{key}_{k}_step"), getattr(event, key)
        if (counts := cases.tallies.get(event.rule.name)) is not None and counts.size:
            variables[f"tally_{k}"] = (f"tally_{k}_entry", "start", f"tally_{k}_lead"), counts
    listed = [
        {"rule": each.rule.model_dump(), "training": each.training, "first": each.first}
        for each in cases.events
    ]
    text = np.frombuffer(json.dumps(listed).encode(), np.uint8)
    return variables | {"events": ("events_json_byte", text)} if listed else {}


def event_fields(arrays: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Cases` from those. A run from before there were events has none."""
    events, tallies = [], {}
    for k, each in enumerate(json.loads(arrays["events"].tobytes()) if "events" in arrays else ()):
        rule, curves = Event(**each["rule"]), (arrays[f"levels_{k}"], arrays[f"frequencies_{k}"])
        events.append(FittedEvent(rule, each["training"], each["first"], *curves))
        if f"tally_{k}" in arrays:
            tallies[rule.name] = arrays[f"tally_{k}"]
    return {"events": tuple(events), "tallies": tallies}
