"""What the caller is waiting for. The command line shows that, and otherwise it goes unsaid."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias

Display: TypeAlias = Callable[[str], AbstractContextManager[object]]

_DISPLAY: ContextVar[Display] = ContextVar("display", default=nullcontext)


@contextmanager
def waiting(activity: str) -> Iterator[None]:
    """Mark work that may take seconds and prints nothing. It can also decorate a function.

    Of marks within one another, the outermost is shown.
    """
    with _DISPLAY.get()(activity), shown_by(nullcontext):
        yield


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Enter `display(activity)` for as long as each activity of this thread lasts."""
    token = _DISPLAY.set(display)
    try:
        yield
    finally:
        _DISPLAY.reset(token)
