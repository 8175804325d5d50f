"""How a user's mistake is reported."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake that the user can mend. The message names the file, the place and the cure."""


def suggestion(unknown: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = {name.lower(): name for name in known}
    if nearest := difflib.get_close_matches(unknown.lower(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}." if names else "None is defined."
