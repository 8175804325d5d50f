from types import SimpleNamespace

import numpy as np
import pytest

from calibrate.filters import Request, Series, filter_along
from calibrate.filters.innovations import expectations, pairs_of
from calibrate.process import Process


@pytest.fixture(scope="session")
def run_filter():
    """Runs a filter along a record, and gives what it keeps with no axis of members."""

    def run(equations, parameters, record, settings, keep="states", dt=None):
        process, vector = Process.on(equations, record.clock, dt), equations.vector(parameters)
        timeline = process.along(record)
        process = process.following(timeline, vector)
        source = filter_along(process, settings, [Series(timeline, record)])
        if keep != "pairs":
            found = source.run(vector[None], Request(keep))
            return found._make(None if each is None else np.array(each[0]) for each in found)
        pairs = pairs_of(source, vector, 0)
        return SimpleNamespace(**pairs._asdict(), expected=expectations(source, vector, pairs, 0))

    return run
