"""Calibrations that earlier releases stored, as today's."""

import re
from typing import Any

from pydantic import TypeAdapter

from calibrate.model import Equations

_PROPER_SCORES = ("crps", "energy_score", "log_score")
_KEYWORD = rb"standardize *= *True"
# On a line of its own, after another argument, or before one.
_ADDITIONS = (rb"(?m)^[ \t]*%b,?[ \t]*(#.*)?\r?\n", rb",\s*%b", rb"%b, *")


def before_upgrade(model: bytes) -> list[bytes]:
    """A model file's text, and what it may have been before `standardize=True` was added.

    An export has its own scaling, so that keyword cannot change what it forecasts.
    """
    return [model, *(re.sub(place % _KEYWORD, b"", model, count=1) for place in _ADDITIONS)]


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """A stored calibration of any format, in the newest."""
    try:
        if content.get("format") == 1:
            content = _from_format_1(content)
        return _from_format_2(content) if content.get("format") == 2 else content
    except (ArithmeticError, AttributeError, KeyError, TypeError):
        raise ValueError("a part of this calibration is missing or damaged") from None


def without_scheme(resolution: dict[str, Any]) -> dict[str, Any]:
    """In format 2 a filter had a scheme of its own."""
    if "name" not in resolution:
        return resolution
    return {key: value for key, value in resolution.items() if key != "scheme"}


def _from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """No process was discrete, and the Kalman filter chose its own substeps."""
    settings, score = without_scheme(content["filter"]), content["score"]
    if settings["name"] == "kalman" and not settings.get("substeps"):
        varying = TypeAdapter(Equations).validate_python(content["equations"]).changes_with_time
        settings["substeps"] = 2 if varying else 1
    score = score | {"confirmed_with": without_scheme(score["confirmed_with"])}
    return content | {"format": 3, "filter": settings, "score": score}


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held no past errors, so a forecast measures them on the record that it is given."""
    score, data, scaling = content["score"], dict(content["data"]), content["scaling"]
    earned = score["name"] in _PROPER_SCORES and not content["lookahead"]
    ending = "converged" if score["converged"] else "confirmation"
    # "month" was the default, and was stated also for steps that are only numbered.
    numbered = data["clock"]["unit"] == "number" and content["dt"] == 1
    unit = "step" if numbered and content["time_unit"] == "month" else content["time_unit"]
    columns = zip(data.pop("training_mean"), scaling["mean"], scaling["deviation"], strict=True)
    centre = [(value - mean) / deviation for value, mean, deviation in columns]
    return content | {
        "magnitudes": {"centre": centre, "deviation": [1] * len(centre)},
        "filter": {"name": _filter_for(content["equations"])},
        "format": 2,
        "data": data,
        "score": score | {"ending": ending},
        "spread": "model" if earned else "errors",
        "time_unit": unit,
    }


def _filter_for(stored: Any) -> str:
    """Format 1 did not name its filter. Particles take the place of its ensemble Kalman filter."""
    equations = TypeAdapter(Equations).validate_python(stored)
    if not equations.hidden:
        return "none"
    return "conditional_gaussian" if equations.conditionally_gaussian else "particle"
