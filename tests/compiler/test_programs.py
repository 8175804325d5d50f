import numpy as np
import pytest

from calibrate.compiler import Program, apply, linalg
from calibrate.compiler.expression import OPERATIONS
from calibrate.compiler.loop import NOTHING, tabulate

A = np.array([0.3, -0.7, 0.0, 0.9, 2.0, -3.0, np.nan, 0.5])
B = np.array([0.3, 0.4, 1.0, -0.2, 0.5, 2.0, 1.0, 0.0])


def every_operation(x):
    arities = {name: getattr(function, "nin", 3) for name, function in OPERATIONS.items()}
    return [apply(name, *(x[0], x[1], 7.0)[:arity]) for name, arity in arities.items()]


def test_machine_code_agrees_with_numpy_on_scalars_and_lanes(on_lanes):
    expected = np.array(every_operation((A, B)))
    (lanes,) = on_lanes(every_operation, np.array([[A, B]], np.float32))
    np.testing.assert_allclose(lanes, expected, rtol=1e-5)
    program = Program.trace(lambda _, row: every_operation(row), 0, 2)
    (scalars,) = tabulate(program, NOTHING, np.column_stack([A, B]))
    np.testing.assert_allclose(scalars, expected.T, rtol=1e-13)


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: 0 * b + 1 * a - 0 + (0 - b) / 1 + (a - a),
        lambda a, b: a**3 + b**-2 + b**0.5 + a**0 + 2**a + b**1.7,
        lambda a, b: (a > b) * a + (a != b) * 2 + ((a < 1) & (b >= 1)) + ((a <= 0) | (b == 2)),
        lambda a, b: ((a > 0) ^ (b > 1)) + (True & (a > 1)) + (False | (b > 1)),
        lambda a, b: a % b + abs(a) + np.float64(2) * a + np.hypot(a, b),
    ],
)
def test_simplifying_changes_no_value(formula):
    program = Program.trace(lambda x: [formula(*x)], 2)
    for a, b in (-0.7, 0.4), (1.5, 2.0), (2.0, 2.0):
        assert program([a, b])[0] == pytest.approx(formula(a, b))


def test_repeated_work_is_recorded_once():
    program = Program.trace(lambda x: [x[0] * x[1] + 1, x[0] * x[1] + 1], 2)
    assert program.lines == ("multiply 0 1", "constant 1.0", "add 2 3")


@pytest.mark.parametrize("line", ["system 0", "add 0", "add 0 1", "add -1 0", "constant x", ""])
def test_a_stored_program_can_say_nothing_but_arithmetic(line):
    with pytest.raises(ValueError):
        Program((1,), (line,), (1,))


@pytest.mark.parametrize("rank", [4, 2])
def test_recorded_linear_algebra(rank):
    root = np.random.default_rng(rank).standard_normal((4, rank))
    matrix = root @ root.T

    def recorded(function, values):
        program = Program.trace(lambda x: function(x.reshape(4, 4)).ravel(), 16)
        return program(values.ravel()).astype(float).reshape(4, 4)

    factor = recorded(linalg.cholesky, matrix)
    np.testing.assert_allclose(factor @ factor.T, matrix, atol=1e-10)
    np.testing.assert_allclose(
        matrix @ recorded(linalg.pseudo_inverse, matrix) @ matrix, matrix, atol=1e-8
    )
    skewed = np.eye(4) + np.triu(matrix) / 10 - 0.05
    np.testing.assert_allclose(recorded(linalg.inverse, skewed), np.linalg.inv(skewed))
