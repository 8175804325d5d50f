"""Events as a user writes them, such as "mean(Nino34, 3) > 0.5 for 5"."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from calibrate import limits
from calibrate.errors import InputError, suggestion
from calibrate.verification.events.event import TERCILES, Event

Wanted: TypeAlias = Mapping[str, str] | Sequence[str] | str | None
# For each name, what turns the condition that follows it into fields of an `Event`.
Quantities: TypeAlias = Mapping[str, Callable[[str], dict[str, Any]]]

_MOST_LEVELS = 19
_MOST_EVENTS = 50
_FORMS = (
    'Write it like "X > 1", "X < 10%", "X terciles", "X split at -0.5, 0.5", "mean(X, 7) > 1" or '
    '"X > 1 for 5 within 14". Steps are counted without a unit.'
)
_STEPS = r"\d{1,9}"
_CONDITION_AND_STEPS = re.compile(
    "(?P<condition>.*?)"
    + "".join(rf"(?: ?{word} (?P<{word}>{_STEPS}))?" for word in ("for", "within", "every")),
    re.IGNORECASE,
)
_LEVELS = re.compile(
    r"(?:(?P<sign>[<>]=?) ?(?P<level>[^ ,]+(?: ?%)?)|(?P<terciles>terciles)"
    r"|split at (?P<levels>.+))?",
    re.IGNORECASE,
)


def named(events: Wanted) -> dict[str, str]:
    """Each event's text by its name, from a mapping or from texts such as "warm: X > 1"."""
    given: Any = [events] if isinstance(events, str) else {} if events is None else events
    if not isinstance(given, Mapping | Sequence) or not all(
        isinstance(each, str)
        for each in ([*given, *given.values()] if isinstance(given, Mapping) else given)
    ):
        raise InputError('Give events as names with texts, such as {"warm": "X > 1"}.')
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        split = (text.partition(":") for text in given)
        pairs = [
            (name.strip(), text) if colon else (f"event_{number}", name)
            for number, (name, colon, text) in enumerate(split, start=1)
        ]
    if len(pairs) > _MOST_EVENTS:
        raise InputError(f"There are {len(pairs)} events. Name at most {_MOST_EVENTS}.")
    for name, _ in pairs:
        if not re.fullmatch(r"\w{1,40}", name):
            raise InputError(
                f"{name[:60]!r} cannot name an event, since it becomes a column's name. "
                "Use up to 40 letters, digits and underscores."
            )
        if sum(name == other for other, _ in pairs) > 1:
            raise InputError(f"Two events are named {name!r}. Give each its own name.")
    return dict(pairs)


def parse_events(
    texts: Mapping[str, str], columns: Sequence[str], quantities: Quantities
) -> list[Event]:
    """Events of these columns. A field may have `quantities` of its own beside them."""
    events, taken = [], dict[str, str]()
    for name, text in texts.items():
        try:
            events.append(_parse(name, text.strip(), columns, quantities))
        except InputError as error:
            raise InputError(f"The event {name}, {text.strip()[:80]!r}: {error}") from None
        for label in events[-1].shown.values():
            if taken.setdefault(label, name) != name:
                raise InputError(
                    f"The events {taken[label]} and {name} would both give probability_{label}. "
                    "Rename one."
                )
    return events


def _parse(name: str, text: str, columns: Sequence[str], quantities: Quantities) -> Event:
    word, mean_over, rest = _quantity(text, [*quantities, *columns])
    found = _CONDITION_AND_STEPS.fullmatch(" ".join(rest.split()))
    assert found
    if word in quantities:
        fields = quantities[word](found["condition"])
    else:
        fields = {"columns": (word,)} | level_fields(found["condition"])
    if (found["for"] or found["within"]) and not fields.get("wanted"):
        raise InputError("only what holds or does not hold can last. Use > or < with it.")
    lasting = int(found["for"] or 1)
    within, every = int(found["within"] or lasting), int(found["every"] or 1)
    if not all(1 <= steps <= limits.LEAD for steps in (mean_over, lasting, within, every)):
        raise InputError(f"give numbers of steps from 1 to {limits.LEAD:,}.")
    if within < lasting:
        raise InputError(f"{lasting} steps do not fit within {within}. Give at least as many.")
    fields |= {"mean_over": mean_over, "lasting": lasting, "within": within, "every": every}
    return Event(name=name, text=text, **fields)


def _quantity(text: str, names: Sequence[str]) -> tuple[str, int, str]:
    """The name that the text begins with, the steps of its mean, and the rest of the text."""
    # Known names are looked for, so that a column may be called anything.
    for flags in re.NOFLAG, re.IGNORECASE:
        for name in sorted(names, key=len, reverse=True):
            word = re.escape(name.strip())
            mean = rf"(?i:mean)\s*\(\s*{word}\s*,\s*({_STEPS})\s*\)"
            if found := re.match(rf"{mean}|{word}(?![^\s<>=])", text, flags):
                return name, int(found[1] or 1), text[found.end() :]
    word = re.split(r"[\s<>=,)]", re.sub(r"(?i)^mean\s*\(\s*", "", text))[0]
    if not word or word.lower() in map(str.lower, names):
        raise InputError(f"this is not understood. {_FORMS}")
    raise InputError(f"{word[:60]!r} is not a column that is forecast. {suggestion(word, names)}")


def level_fields(condition: str) -> dict[str, Any]:
    """The fields of an `Event` for a condition such as "> 1" or "terciles"."""
    if not (found := _LEVELS.fullmatch(condition)):
        raise InputError(f"{condition[:60]!r} is not understood. {_FORMS}")
    if found["terciles"]:
        return {"levels": TERCILES, "percentiles": True}
    if not (written := found["level"] or found["levels"]):
        raise InputError(f"it gives no level. {_FORMS}")
    words = [each.strip().replace("\N{MINUS SIGN}", "-") for each in written.split(",")]
    percent = {each.endswith("%") for each in words}
    try:
        levels = tuple(float(each.removesuffix("%")) for each in words)
    except ValueError:
        levels = (math.nan,)
    if not all(map(math.isfinite, levels)):
        raise InputError(f"{written[:60]!r} is not a level. Write numbers like 0.5 or 90%.")
    if len(percent) > 1 or list(levels) != sorted(set(levels)) or len(levels) > _MOST_LEVELS:
        raise InputError(f"give up to {_MOST_LEVELS} rising levels, all with % or all without.")
    if True in percent and not 0 < levels[0] <= levels[-1] < 100:
        raise InputError("give percentiles between 0% and 100%.")
    fields = {"levels": levels, "percentiles": True in percent}
    if sign := found["sign"]:
        fields |= {"inclusive": sign in (">=", "<"), "wanted": (int(sign[0] == ">"),)}
    return fields
