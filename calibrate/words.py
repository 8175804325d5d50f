"""Lists and counts in plain English."""

from collections.abc import Sequence


def listed(words: Sequence[str]) -> str:
    """Words joined as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 day" and "1,200 days"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
