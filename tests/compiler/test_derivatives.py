"""Each rule of differentiation against central differences."""

import numpy as np
import pytest
from scipy import special

from calibrate.compiler import Program, apply
from calibrate.compiler.derivative import RULES, backwards
from calibrate.compiler.expression import OPERATIONS
from calibrate.compiler.tape import pullback
from calibrate.measures import log_score
from calibrate.process.linear import gathered, product

RANDOM = np.random.default_rng(0)


def differences(function, values):
    steps = 1e-6 * np.eye(values.size).reshape(-1, *values.shape)
    return np.reshape(
        [(function(values + h) - function(values - h)) / 2e-6 for h in steps], values.shape
    )


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_of_a_program(operation):
    values = np.array([0.3, 0.8, -0.4][: len(RULES[operation])]) + (operation == "arccosh")
    program = Program.trace(lambda x: [apply(operation, *x)], len(values))
    gradient = Program.trace(lambda x: backwards(program, [2.0], [x], [0])[0], len(values))
    exact = 2 * differences(lambda x: apply(operation, *x), values)
    np.testing.assert_allclose(gradient(values).astype(float), exact, rtol=1e-7, atol=1e-9)


def test_a_branch_that_is_not_taken_spoils_no_gradient():
    def guarded(x):
        return [apply("where", x[0] > 0, x[1] * np.log(x[0]), x[0] * x[1])]

    gradient = Program.trace(lambda x: backwards(Program.trace(guarded, 2), [1.0], [x], [0])[0], 2)
    assert gradient([-2.0, 3.0]).tolist() == [3, -2]
    _, pull = pullback(lambda x: [np.where(x > 0, x * np.log(x), 2 * x)], np.array([1.0]))
    assert pull(np.ones(1))[0] == 1


FUNCTIONS = [
    lambda a: np.maximum(a, a[0]) + np.minimum(0.5, a) * np.hypot(a, 1) - np.logaddexp(a, a.T[0]),
    lambda a: special.erf(a) * special.ndtr(+a) + np.square(a.clip(0.3, 0.8)),
    lambda a: a[[0, 0, 2], 1:] * a[a[:, 0] > 0, :1].sum() + a[..., None][::-1, 1],
    lambda a: np.concatenate([a[[0, 2]], a[np.array([-1, 2]), :1], a[[1, 2], [2, 2]][:, None]], -1),
    lambda a: np.concatenate([a, np.ones((1, 3)), a[:1]]) @ np.stack([*a], axis=1),
    lambda a: np.pad(np.diag(a.diagonal()), 1).ravel()[:18] + np.append(np.tile(a[0], 3), a),
    lambda a: a.max(axis=0) + a.min() * a.mean(1, keepdims=True) + np.sort(a, 0),
    lambda a: a.std(axis=0, ddof=1) + np.var(a) + np.cov(a.T) + np.corrcoef(a[0], a[1])[0, 1],
    lambda a: np.linalg.solve(a, a[0] ** 2) * np.linalg.det(a) + np.linalg.norm(a, axis=1),
    lambda a: np.einsum("ij,...j->...i", a, a[:2]) + a[0] @ a + np.dot(a, a[1]) + np.trace(a),
    lambda a: np.nanmean(np.where(np.eye(3), np.nan, a), axis=0) + np.outer(a[0], a[1]).mT,
    lambda a: np.broadcast_to(a[0], (2, 3)).reshape(3, 2).swapaxes(0, 1) * np.moveaxis(a, 0, 1)[0],
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_numpy_on_the_tape(function):
    values = RANDOM.uniform(0.1, 1, (3, 3)) + np.eye(3)
    (result,), pull = pullback(lambda a: [function(a)], values)
    np.testing.assert_allclose(result, function(values), rtol=1e-12)
    weights = RANDOM.standard_normal(result.shape)
    exact = differences(lambda a: np.sum(weights * function(a)), values)
    np.testing.assert_allclose(pull(weights)[0], exact, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("shared", [False, True])
def test_the_log_score_leaves_out_a_case_that_has_none(shared):
    observed = RANDOM.standard_normal((4, 3))
    observed[1, 2] = np.nan

    def score(values):
        mean, roots = values[:, 0], values[0, 1:] if shared else values[:, 1:]
        return np.nanmean(log_score(mean, roots @ roots.mT + np.eye(3), observed))

    values = RANDOM.standard_normal((4, 4, 3))
    _, pull = pullback(lambda each: [score(each)], values)
    np.testing.assert_allclose(pull(1.0)[0], differences(score, values), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("cases", [3, 70])  # a long stack is multiplied in another way
def test_stacks_of_matrices(cases):
    index, fixed = RANDOM.integers(0, 5, (cases, 2)), RANDOM.standard_normal((1, 2, 3, 2))

    def ours(a):
        return product(product(gathered(a, index), fixed), a[0])

    values, weights = RANDOM.standard_normal((5, 2, 3)), RANDOM.standard_normal((cases, 2, 2, 3))
    (result,), pull = pullback(lambda a: [ours(a)], values)
    np.testing.assert_allclose(result, values[index] @ fixed @ values[0], atol=1e-12)
    exact = differences(lambda a: np.sum(weights * (a[index] @ fixed @ a[0])), values)
    np.testing.assert_allclose(pull(weights)[0], exact, rtol=1e-6, atol=1e-6)
