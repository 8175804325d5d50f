"""The third argument of a model's functions, and how it lies in a vector of numbers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from calibrate.compiler import Symbols, Value
from calibrate.errors import suggestion

# What `now` holds before the inputs. It ends after `sin` for a model that reads nothing more.
CALENDAR = ("cos", "sin", "time")


class Named:
    """Values as attributes, with a helpful message for a name that is not among them."""

    _NOUN: str

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        hint = suggestion(name, vars(self))
        if name == "guidance" and isinstance(self, Now):
            hint = "To read the newest run of another model, give the Model guidance=1."
        if name == "dt" and isinstance(self, Now):
            hint = "Only a transition is told the length of its step."
        raise AttributeError(f"there is no {self._NOUN} {name!r}. {hint}")


class Now(Named):
    """The moment at which a model's function is asked, which it receives as `now`.

    Each of the model's `inputs` is also an attribute, under its own name.

    Parameters
    ----------
    values : dict
        The attributes by name. You need to give them only to call a function yourself.

    Attributes
    ----------
    cos, sin : float
        The annual cycle. They are 1 and 0 on 1 January.
    time : float
        The time since the origin, in the model's unit.
    dt : float
        For a transition, the length of its step in that unit.
    guidance : tuple of Run
        For a model with guidance, the latest runs of the other model, with the newest first.

    Examples
    --------
    A damping that is strongest in January, and an input named `rain`:

    >>> def drift(x: State, p: Parameters, now: Now):
    ...     return now.rain - (1 + 0.5 * now.cos) * x
    >>> drift(np.array([2.0]), Parameters({}), Now({"cos": 1.0, "rain": 5.0}))
    array([2.])
    """

    _NOUN = "input"


class Run(NamedTuple):
    """What one run of another model says of this moment, in the units of the model that reads it.

    Attributes
    ----------
    lead : float
        The time since the run's start. It is negative while a forecast catches up on a `delay`.
    covers : float
        1 from the run's first lead to its last, and 0 outside them or if there is no such run.
    mean : ndarray
        The run's mean for each of the data's columns. It follows a straight line between two
        leads, and keeps its nearest value outside them.
    rate : ndarray
        The slope of that mean, for each unit of time.
    spread : ndarray
        The standard deviation of the run's members, for each column.

    Examples
    --------
    This drift pulls the state towards the newest run, for as long as that run lasts.

    >>> def drift(x: State, p: Parameters, now: Now):
    ...     run = now.guidance[0]
    ...     return run.covers * p.pull * (run.mean - x)
    >>> run = Run(lead=3, covers=1, mean=np.ones(1), rate=np.zeros(1), spread=np.ones(1))
    >>> drift(np.zeros(1), Parameters({"pull": 0.5}), Now({"guidance": (run,)}))
    array([0.5])
    """

    lead: Value
    covers: Value
    mean: Symbols
    rate: Symbols
    spread: Symbols


class Layout(NamedTuple):
    """The vector holds the `CALENDAR`, the `inputs`, any `dt`, and the fields of each run."""

    inputs: tuple[str, ...]
    runs: int
    columns: int
    has_dt: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """Of the entries before the runs."""
        return (*CALENDAR, *self.inputs, "dt") if self.has_dt else (*CALENDAR, *self.inputs)

    @property
    def guided(self) -> int:
        """How many entries, at the end, belong to the runs."""
        return self.runs * (2 + 3 * self.columns)

    @property
    def size(self) -> int:
        return len(self.names) + self.guided

    def split(self, vector: Any, array: Callable[[Any], Any] = np.asarray) -> tuple[Run, ...]:
        """The runs in a vector, whose arrays are made by `array`."""
        rows = np.reshape(vector[len(vector) - self.guided :], (self.runs, 2 + 3 * self.columns))
        return tuple(Run(*row[:2], *map(array, np.split(row[2:], 3))) for row in rows)

    def now(
        self,
        vector: Sequence[Any] | Symbols,
        array: Callable[[Any], Any] = np.asarray,
        *,
        with_dt: bool = False,
    ) -> Now:
        names = self.names if with_dt else (*CALENDAR, *self.inputs)
        values = {"time": 0.0} | dict(zip(names, vector, strict=False))
        return Now(values | ({"guidance": self.split(vector, array)} if self.runs else {}))
