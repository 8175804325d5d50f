import numpy as np
import pytest

from calibrate.compiler.loop import NOTHING, Loop, Order, Sizes
from calibrate.compiler.machine_code import Lanes


@pytest.fixture(scope="session")
def on_lanes():
    """Compiles a function of a row, and runs it on an array (rows, entries, lanes)."""
    loops = {}

    def run(function, rows):
        key = function, rows.dtype.name
        if key not in loops:
            stage = Sizes(0, 0).stage(lambda *given: function(given[-1]), (rows.shape[1], "lanes"))
            loops[key] = Loop(stage, lanes=Lanes(rows.shape[2], rows.dtype.name))
        results = np.empty((len(rows), *loops[key].written, rows.shape[2]), rows.dtype)
        state = np.empty((0, rows.shape[2]), rows.dtype)
        loops[key].bind(Order.of(len(rows)), state, NOTHING, NOTHING, [[rows, results]]).run(1)
        return results

    return run
