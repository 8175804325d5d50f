"""How a user's mistake is reported."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake that you can mend, such as a misspelt key or a file that cannot be read.

    It is a kind of `ValueError`. Its message names the file, the place and the cure.

    Parameters
    ----------
    problem : str
        What is wrong, and where.
    cure : str, optional
        What to do about it. It follows the problem in the message.

    Examples
    --------
    >>> try:
    ...     calibrate.Parameter(5, 1)
    ... except calibrate.InputError as error:
    ...     print(error)
    The range 5.0 to 1.0 is empty or endless: give low < high.
    """

    def __init__(self, problem: str, cure: str = "") -> None:
        super().__init__(f"{problem} {cure}" if cure else problem)
        self.problem, self.cure = problem, cure


@contextmanager
def with_cure(cure: str) -> Iterator[None]:
    """Give another cure where the usual one names options that the caller does not offer."""
    try:
        yield
    except InputError as error:
        raise InputError(error.problem, error.cure and cure) from None


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Make an `OSError` name its file, which one from `write` or `flush` does not."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # It is only a message, and would not show a name.
            raise OSError(errno.EIO, str(error), str(file)) from error
        if error.filename is None:
            error.filename = str(file)
        raise


def suggestion(unknown: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = {name.lower(): name for name in known}
    if nearest := difflib.get_close_matches(unknown.lower(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}." if names else "None is defined."
