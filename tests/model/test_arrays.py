"""Parameters that are vectors or matrices, and guesses."""

import numpy as np
import pytest

from calibrate import InputError, Model, Now, Parameter
from calibrate.fitting.settings import ParameterSettings
from calibrate.fitting.space import Training, space_of

MODEL = Model(
    observed=("a", "b"),
    parameters={
        "A": Parameter(-2, 2, shape=(2, 2), guess=lambda values, dt: -np.eye(2) * len(values) * dt),
        "noise": Parameter(0.1, 3, log=True, shape=2, guess=1),
    },
    drift=lambda x, p, now: np.where(p.A > 0, p.A, 2 * p.A) @ x,
    diffusion=lambda x, p, now: p.noise,
)


def space(**settings):
    return space_of(
        MODEL,
        {key: ParameterSettings(**each) for key, each in settings.items()},
        Training(np.ones((5, 2)), 0.5, Now({})),
    )


def test_a_step_takes_whole_arrays():
    parameters = {"A": [[-1, 2], [0.5, 0]], "noise": [1, 3]}
    after = MODEL.step([[1.0], [10]], parameters, 0.25, [[1.0], [-1]])
    np.testing.assert_allclose(after[:, 0], [1 + 18 / 4 + 0.5, 10 + 0.5 / 4 - 1.5])


def test_a_study_sets_a_whole_array_and_then_single_entries():
    found = space(
        **{"A[0, 1]": {"high": 1}, "A": {"fixed": [[1, 2], [3, 4]]}, "noise[1]": {"guess": 2}}
    )
    assert found.fixed == {"A[0,0]": 1, "A[1,0]": 3, "A[1,1]": 4}
    assert (found.ranges["A[0,1]"].low, found.ranges["A[0,1]"].high) == (-2, 1)
    assert found.guesses == {"A[0,1]": 0, "noise[0]": 1, "noise[1]": 2}
    assert space().guesses["A[1,1]"] == -2  # the guess of -2.5 is kept within the range


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"A": {"fixed": [1, 2, 3]}}, r"array of shape \(2, 2\)"),
        ({"A[2,0]": {"fixed": 1}}, "unknown"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        space(**settings)


@pytest.mark.parametrize("shape", [0, (2, -1), 1.5, (40, 40)])
def test_a_shape_is_small_and_whole(shape):
    with pytest.raises(InputError):
        Parameter(0, 1, shape=shape)
