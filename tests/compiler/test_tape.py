"""Each form of a call on the tape gives NumPy's value and the true gradient, or is refused.

The forms are written as text, so that a failure shows which one it is.
"""

import re
import string

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import special

from calibrate.compiler.tape import FUNCTIONS, NoDerivative, pullback

SEEDS = st.integers(0, 2**32 - 1)
SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, max_side=3)


def written(form):
    return eval(f"lambda a, b=None: {form}", {"np": np, "pd": pd, "special": special})


def drawn(seed, *shapes):
    """Values from 0.1 to 0.9, of which no two are near enough for a difference to cross a kink."""
    random = np.random.default_rng(seed)
    sizes = [int(np.prod(shape)) for shape in shapes]
    values = np.linspace(0.1, 0.89, sum(sizes)) + random.uniform(0, 1e-3, sum(sizes))
    parts = np.split(random.permutation(values), np.cumsum(sizes))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]


def assert_exact(function, *values):
    expected = function(*values)
    (result,), pull = pullback(lambda *taped: [function(*taped)], *values)
    assert np.shape(result) == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=1e-10, atol=1e-13)
    random = np.random.default_rng(0)
    adjoint = random.standard_normal(np.shape(expected))
    for k, gradient in enumerate(pull(adjoint)):
        assert gradient.shape == values[k].shape
        step = 1e-6 * random.standard_normal(values[k].shape)
        up, down = (function(*values[:k], values[k] + h, *values[k + 1 :]) for h in (step, -step))
        difference = np.sum(adjoint * (1.0 * up - down)) / 2
        np.testing.assert_allclose(np.sum(gradient * step), difference, rtol=1e-5, atol=1e-12)


# Forms of a with the shape (2, 3, 3), and of b with the shape (3, 3).
EXACT = """
    np.shape(a)[0] * np.ndim(a) * np.size(a, 1) * a.astype(np.result_type(a, b))
    np.zeros_like(a) + np.ones_like(a, shape=3) * np.sign(a - 0.5) * np.floor(3 * a) * b
    a * np.isfinite(a) + np.isnan(a) + np.isinf(a) + np.all(a) + np.any(a, axis=0, keepdims=True)
    a * np.greater(a, b) + np.greater_equal(a, b) + np.less(a, b) + np.less_equal(a, b)
    a * np.not_equal(a, b) + np.equal(a, b) + np.argmax(a) + np.argmin(a, 0) + np.count_nonzero(a)
    np.full_like(a, 2) * a; np.full_like(a, b[0, 0]); np.full_like(a, fill_value=b[0], shape=(4, 3))
    np.add(a, b, order="F")
    np.subtract([1, 2, 3], b); np.multiply(a, (1, 2, 3)); np.divide(a, range(1, 4))
    np.power(a, b); a ** [0, 1, 2]; 2**a; a ** (b > 0.5); (a - 0.5) ** 3; a**-2
    np.negative(a); np.positive(a); np.absolute(a - b); np.square(a); np.sqrt(a); np.cbrt(-a)
    np.exp(a); np.expm1(a); np.log(a); np.log2(a); np.log10(a); np.log1p(a); np.logaddexp(a, b)
    np.sin(a); np.cos(a); np.tan(a); np.sinh(a); np.cosh(a); np.tanh(a); np.arctan2(a, -b)
    np.arcsin(a); np.arccos(a); np.arctan(a); np.arcsinh(a); np.arccosh(1 + a); np.arctanh(a)
    special.erf(a); special.ndtr(a); special.expm1(a); special.log1p(a); special.cbrt(a)
    np.maximum(a, b); np.minimum(a, [0.5]); np.maximum(a, a); np.hypot(a, b)
    np.hypot(a - a, 0 * b); np.hypot(np.maximum(a - 0.5, 0), 0); np.maximum(a - 0.5, 0) ** 0.5
    (0 * a) ** np.arange(3); np.linalg.norm(0 * a); np.std(np.full_like(a, b[0, 0])[0, 0, :2])
    np.where(a > b, a, b); np.where(a, 1, 0) * b; np.where([1, 0, 1], a, [1, 2, 3])
    np.where(a > 0.5, np.log(a - 0.5), b)
    np.clip(a, 0.3, 0.7); np.clip(a, None, b); np.clip(0.5, b, a); a.clip(min=0.3); a.clip(max=b)
    np.clip(a, a_min=0.7, a_max=0.3); np.clip(a, a_min=b, a_max=None)
    np.nan_to_num(np.log(a - 0.5)); np.nan_to_num(a / [0, 1, 1], nan=2, posinf=3, neginf=4)
    np.nansum(np.log(a - 0.5), 1); np.nanmean(a * [np.nan, 1, 1], axis=(0, 2), keepdims=True)
    np.nansum(np.max(a + np.where(np.eye(3)[0], np.nan, 0), 0))
    np.sum(a); a.sum((0, -1)); np.mean(a, axis=1, keepdims=True); a.mean(()); a[0, 0, 0].sum()
    np.max(a, 0); np.min(a, axis=(1, 2), keepdims=True); np.max(np.stack([b, b]))
    np.var(a); a.var(1, ddof=1); np.std(a, axis=(0, 2), keepdims=True)
    np.sort(a); np.sort(a, axis=0); np.sort(a, None); np.take_along_axis(a, np.argsort(-a, 1), 1)
    np.reshape(a, (6, 3)); np.reshape(a, (6, 3), "F"); a.reshape(3, 6, order="F"); a.T.reshape(-1)
    np.ravel(a); np.ravel(a, "F"); a.T.ravel(order="F"); np.copy(a, "F").ravel(); a.copy()
    np.squeeze(a[:1, :1], axis=1); np.expand_dims(a, axis=(0, 2)); np.atleast_1d(a.sum())
    np.atleast_2d(b[0]); np.atleast_2d(a, b[0])[1]; np.atleast_1d(1, b)[1]
    np.transpose(a, axes=(1, 0, 2)); a.transpose(2, 0, 1); a.transpose((2, 0, 1)); a.transpose()
    np.swapaxes(a, axis1=0, axis2=1); a.mT; np.moveaxis(a, (0, 1), (2, 0)); np.flip(a, axis=1)
    np.broadcast_to(b, shape=(2, 3, 3)); np.tile(b, (2, 1, 2)); np.repeat(a, [0, 2, 1], axis=1)
    np.roll(a, 2); np.roll(a, shift=1, axis=2); np.take(a, [1, 1, -1]); a.take((0, 0), axis=1)
    np.diag(b, k=1); np.diag(b[0], -1); np.diagonal(a, 1, 1, 2); np.linalg.diagonal(a, offset=1)
    np.tril(a, -1); np.triu(b[0], k=1); np.pad(b, pad_width=((1, 0), (0, 2)))
    np.stack([b, b, np.eye(3)], axis=-1); np.stack(a, 1); np.hstack([b[0], 1, b[0, 0]])
    np.vstack([b, [1, 2, 3]]); np.column_stack([b, b[0]]); np.concatenate(a, axis=-1)
    np.concatenate([a, b, [1]], axis=None); np.append(a, 2); np.append(b, values=a[0], axis=1)
    a[:, (0, 0, 1)]; a[:, range(-3, 3)]; a[:, pd.Index([1, 1])]; a[[0, 1], :, [2, 2]]
    a[a > 0.5]; a[:, b > 0.5]; a[np.array(1)]; a[[True, False], [0, 1]]; a[:, [-1, 2]]; a[[]]
    sum(a); max(b[0]); np.stack([*a[0]][::-1])
    np.matmul(a, b); b[0] @ a; a @ b[0]; b[0] @ b[1]; [1, 2, 3] @ a; a @ [[1], [2], [3]]
    np.dot(a, a); np.dot(b, a); np.dot(b[0], a); a.dot(b); np.dot(a, 2); np.dot([[1, 2, 3]], a)
    np.outer(a, b); np.outer([1, 2], b)
    np.trace(a); a.trace(1, axis1=1, axis2=2); np.linalg.trace(a); np.linalg.trace(a, offset=-1)
    np.einsum("ij,jk", b, a[0]); np.einsum("kii", a); np.einsum("ba", b); np.einsum("ij -> i", b)
    np.einsum("i...j,i...j->...", a, b[:2])
    np.einsum("...ij,...j->...i", a, b[:2], optimize=True)
    np.linalg.inv(a + 3 * np.eye(3)); np.linalg.det(a - 3 * np.eye(3))
    np.linalg.slogdet(a - 3 * np.eye(3))[1]; np.linalg.solve(a + 3 * np.eye(3), b)
    np.linalg.solve(a + 3 * np.eye(3), b[0]); np.linalg.solve([[2, 1], [0, 1]], b[:2])
    np.linalg.solve(b + 3 * np.eye(3), a); np.linalg.solve(b + 3 * np.eye(3), [1, 2, 3])
    np.linalg.norm(a); np.linalg.norm(a, axis=(1, 2), keepdims=True)
    np.cov(b[0]); np.cov(b, a[0], False); np.cov(b[0], y=[1, 2, 4], bias=True); np.cov(b, ddof=2)
    np.corrcoef(b[0]); np.corrcoef(b[0], b[1]); np.corrcoef(a.reshape(6, 3), rowvar=False)
"""
REFUSED = """
    np.abs(a, out=a); np.add(a, b, a); np.add(a, b, out=np.zeros((2, 3, 3))); np.add.reduce(a)
    np.divide(a, b, where=b > 0.5); np.multiply(a, b, dtype=np.float32); np.multiply.outer(a, b)
    np.matmul(a, a, axes=[(2, 1), (1, 2), (1, 2)]); np.dot(b, b, np.zeros((3, 3)))
    np.clip(a, 0, 1, a); np.clip(a, 0, 1, out=a); np.nan_to_num(a, False); np.any(a, 0, out=b)
    np.nan_to_num(a, copy=False); np.take(b, [0], 0, np.zeros((1, 3))); np.take(b, 9, mode="clip")
    np.stack([b], 0, np.zeros((1, 3, 3))); np.vstack([b], dtype=int, casting="unsafe")
    np.concatenate([b], out=b); np.pad(b, 1, "edge"); np.pad(b, 1, constant_values=2)
    np.sum(a, where=b > 0.5); np.sum(a, 0, int); np.max(a, initial=0.5); np.mean(a, 0, out=b)
    np.var(a, where=b > 0.5); np.std(a, mean=0); np.nansum(a, initial=1); np.trace(a, dtype=int)
    np.cov(b, aweights=[1, 2, 3]); np.linalg.norm(b, 2); np.linalg.norm(b, ord=1, axis=0)
    np.ravel(a.T, "K"); a.T.reshape(-1, order="A"); np.full_like(a, b[0, 0], int); np.where(a)
    np.einsum(b, [0, 1]); np.einsum("ij->j", b, out=np.zeros(3)); np.median(a)
    np.emath.sqrt(-a); np.emath.log(a); np.emath.power(a, 2); np.linalg.outer(b[0], b[1])
    np.abs(np.exp(1j * a)); b @ (1j * np.eye(3)); a.astype(int); a.astype(complex)
    b[0] - pd.Series([1, np.nan, 3]); b * np.ma.masked_equal(np.eye(3), 0)
    np.vstack([b, np.ma.masked_equal(np.eye(3), 0)])
    np.asarray(a); float(b[0, 0]); a.sort(); np.array([b[0, 0], 1]); b * [b[0, 0], 1, 2]
"""


def forms(text):
    return re.split(r"\s*[;\n]\s*", text.strip())


@pytest.mark.parametrize("form", forms(EXACT))
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
@np.errstate(all="ignore")
def test_a_supported_form_is_exact(form, layout):
    for seed in range(3):
        assert_exact(written(form), *map(layout, drawn(seed, (2, 3, 3), (3, 3))))


def test_every_rule_has_a_form_above():
    called = set(re.findall(r"(?:np\.|(?=special))([\w.]+)\(", EXACT))
    assert FUNCTIONS.keys() - called == {"getitem"}


@pytest.mark.parametrize("form", forms(REFUSED))
def test_any_other_form_is_refused(form):
    with pytest.raises(NoDerivative):
        pullback(lambda a, b: [written(form)(a, b)], *drawn(0, (2, 3, 3), (3, 3)))


def test_augmented_assignment():
    def updated(a, b):
        total = a * 2
        total -= a**2
        total *= b
        total **= 2
        total /= b
        total += 1
        return total

    assert_exact(updated, *drawn(0, (2, 3), (3,)))


@given(arrays.mutually_broadcastable_shapes(num_shapes=2, max_side=3), SEEDS)
def test_any_broadcast(shapes, seed):
    function = written("np.where(a > b, a**b, np.hypot(a, b)) / np.maximum(a, b)")
    assert_exact(function, *drawn(seed, *shapes.input_shapes))


@given(arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=3), SEEDS)
def test_any_matrix_product(shapes, seed):
    values = drawn(seed, *shapes.input_shapes)
    assert_exact(np.matmul, *values)
    assert_exact(np.dot, *values)


@given(arrays.array_shapes(max_dims=3, max_side=4), st.data(), SEEDS)
def test_any_index(shape, data, seed):
    def along(size):
        entries = st.lists(st.integers(-size, size - 1), min_size=3, max_size=3)
        kinds = entries.map(tuple), entries.map(sorted), entries.map(np.array)
        return st.one_of(st.slices(size), st.integers(-size, size - 1), *kinds)

    index = data.draw(
        arrays.basic_indices(shape, allow_newaxis=True) | st.tuples(*map(along, shape))
    )
    assert_exact(lambda a: a[index] * a[index].sum(), *drawn(seed, shape))


@pytest.mark.parametrize("reduce", [np.sum, np.mean, np.max, np.min, np.var, np.std, np.nanmean])
@given(shape=SHAPES, data=st.data(), keepdims=st.booleans(), seed=SEEDS)
def test_any_reduction(reduce, shape, data, keepdims, seed):
    axis = data.draw(st.none() | arrays.valid_tuple_axes(len(shape)))
    assert_exact(lambda a: reduce(a, axis, keepdims=keepdims), *drawn(seed, shape))


@given(SEEDS)
def test_any_einsum(seed):
    random = np.random.default_rng(seed)
    sizes = dict(zip(string.ascii_lowercase, (2, 3, 2, 1), strict=False))
    for _ in range(20):
        parts, shapes = [], []
        for _ in range(random.integers(1, 4)):
            letters = list(random.choice(list(sizes), random.integers(4)))
            own = {letter: random.choice([size, size, 1]) for letter, size in sizes.items()}
            shape, at = [own[letter] for letter in letters], random.integers(len(letters) + 1)
            if random.random() < 0.5:
                letters.insert(at, "...")
                shape[at:at] = [2, 3][random.integers(3) :]
            parts.append("".join(letters))
            shapes.append(shape)
        formula = ",".join(parts)
        if random.random() < 0.7:
            kept = [letter for letter in sizes if letter in formula and random.random() < 0.5]
            formula += "->" + "".join(random.permutation([*kept, "..."]))
        assert_exact(lambda *each, f=formula: np.einsum(f, *each), *drawn(seed, *shapes))
