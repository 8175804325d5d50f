"""Exponentials, logarithms and powers of all lanes at once, to a few units in the last place.

LLVM would call the C library for one lane after another. These need only arithmetic and the bits
of a float, so they serve any processor, with or without fused multiply-adds. The polynomials are
plain Taylor series, and special values follow C.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self, TypeAlias

import numpy as np
from llvmlite import ir

Operand: TypeAlias = "Vector | float"


def _operator(instruction: str, *, reflected: bool = False) -> Callable[..., "Vector"]:
    def method(self: "Vector", other: Operand) -> "Vector":
        operands = (self.value, self.like(other).value)[:: -1 if reflected else 1]
        return self.like(getattr(self.builder, instruction)(*operands, flags=("contract",)))

    return method


@dataclass(frozen=True)
class Vector:
    """A vector of floats, on which arithmetic emits instructions."""

    builder: Any
    value: Any

    __add__, __radd__ = _operator("fadd"), _operator("fadd", reflected=True)
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", reflected=True)
    __mul__, __rmul__ = _operator("fmul"), _operator("fmul", reflected=True)
    __truediv__ = _operator("fdiv")

    @property
    def format(self) -> np.finfo:
        return np.finfo(np.float32 if self.value.type.element == ir.FloatType() else np.float64)

    def like(self, other: Any) -> Self:
        """A number, an LLVM vector or other lanes, as lanes of this kind."""
        if isinstance(other, int | float):
            other = self.value.type(float(other))
        return type(self)(self.builder, other.value if isinstance(other, Vector) else other)

    def where(self, relation: str, other: Operand, then: Operand, otherwise: Operand) -> Self:
        """One value where a comparison holds, as none does with NaN, and elsewhere the other."""
        holds = self.builder.fcmp_ordered(relation, self.value, self.like(other).value)
        return self.like(
            self.builder.select(holds, self.like(then).value, self.like(otherwise).value)
        )

    def on_bits(self, instruction: str, other: "Vector | int") -> Self:
        """An instruction for integers, done to the bits."""
        builder, kind = self.builder, self.value.type
        whole = ir.VectorType(ir.IntType(self.format.bits), kind.count)
        second = whole(other) if isinstance(other, int) else builder.bitcast(other.value, whole)
        result = getattr(builder, instruction)(builder.bitcast(self.value, whole), second)
        return self.like(builder.bitcast(result, kind))

    def __abs__(self) -> Self:
        return self.on_bits("and_", 2 ** (self.format.bits - 1) - 1)

    def times_sign(self, other: "Vector") -> Self:
        return self.on_bits("xor", other.on_bits("and_", self.like(-0.0)))

    def clipped(self, bound: float) -> Self:
        raised = self.where("<", -bound, -bound, self)
        return raised.where(">", bound, bound, raised)

    def head(self, parts: int) -> Self:
        """Its leading bits, so few that a product of `parts` such numbers is exact."""
        digits = self.format.nmant + 1
        return self.on_bits("and_", -(2 ** (digits - digits // parts)))


def exp(x: Vector) -> Vector:
    return _exp_of_sum(x.clipped(_exp_bound(x)))


def expm1(x: Vector) -> Vector:
    near = x.clipped(x.format.nmant)  # beyond which either the 1 or the exponential is lost
    n, rest = _reduced(near)
    result = _two_to(n) * rest + (_two_to(n) - 1)
    return x.where(">", near, exp(x), x.where("==", 0, x, result))


def tanh(x: Vector) -> Vector:
    rise = expm1((2 * abs(x)).clipped(x.format.nmant))
    return (rise / (rise + 2)).times_sign(x)


def log(x: Vector) -> Vector:
    (n, f), (high, low) = _factored(x), _ln2(x)
    s = f / (f + 2)  # so that ln(1 + f) is 2 atanh(s), and 2 s is f - s f
    return _log_or_special(x, n * high + (f - (s * (f - s * s * _atanh_series(s, 3)) - n * low)))


def log1p(x: Vector) -> Vector:
    total = 1 + x
    lost = x - (total - 1)
    mended = log(total) + abs(lost).where(">", 0, lost / total, 0)
    return x.where("==", 0, x, mended)


def power(x: Vector, y: Vector) -> Vector:
    """exp(y ln x), whose exponent is kept as a sum of two, since exp magnifies its error."""
    size, bound = abs(x), _exp_bound(x)
    high, low = _precise_log(size)
    rough, first = y * _log_or_special(size, high), y.head(2)
    result = _exp_of_sum(
        abs(rough).where("<", bound, first * high, rough.clipped(bound)),
        abs(rough).where("<", bound, (y - first) * high + y * low, 0),
    )
    result = size.where("==", 1, 1, result)
    signed = _if_whole(y * 0.5, result, result.times_sign(x))
    fractional = x.where("<", 0, size.where("==", math.inf, result, math.nan), result)
    return y.where("==", 0, 1, _if_whole(y, signed, fractional))


def uniform(key: Vector) -> Vector:
    """A float64's bits, mixed as in SplitMix64, as a number strictly between 0 and 1."""
    bits = key.on_bits("add", 0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = bits.on_bits("xor", bits.on_bits("lshr", shift)).on_bits("mul", factor)
    bits = bits.on_bits("xor", bits.on_bits("lshr", 31))
    return bits.on_bits("lshr", 12).on_bits("or_", key.like(1)) - (1 - 2**-53)


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    each.__name__: each for each in (exp, expm1, tanh, log, log1p, power, uniform)
}


def _exp_bound(x: Vector) -> float:
    """A size of argument at which exp has overflowed, or has underflowed to 0."""
    return 0.7 * (x.format.maxexp + x.format.nmant)


def _exp_of_sum(x: Vector, small: Operand = -0.0) -> Vector:
    n, rest = _reduced(x, small)
    # In two factors, each of which is a normal number even if the result is not.
    half = _rounded(n * 0.5)
    return (rest * _two_to(half) + _two_to(half)) * _two_to(n - half)


def _reduced(x: Vector, small: Operand = -0.0) -> tuple[Vector, Vector]:
    """A whole n and a `rest`, for which exp(x + small) is 2^n (1 + rest). Adding -0 is free."""
    n, (high, low) = _rounded((x + small) * (1 / math.log(2))), _ln2(x)
    r, degree = (x - n * high) + (small - n * low), {32: 7, 64: 13}[x.format.bits]
    return n, r + r * r * _polynomial(r, [1 / math.factorial(k) for k in range(2, degree + 1)])


def _factored(x: Vector) -> tuple[Vector, Vector]:
    """A whole n and an f between -0.3 and 0.42, for which a positive x is 2^n (1 + f)."""
    digits, tiny, root = x.format.nmant, float(x.format.smallest_normal), x.like(0.5**0.5)
    normal = x * x.where("<", tiny, 2.0**digits, 1)
    # The exponent's bits now turn over at the root of 2, and no longer at 1.
    shifted = normal.on_bits("sub", root).on_bits("add", x.like(1))
    exponent = shifted.on_bits("lshr", digits).on_bits("or_", x.like(2.0**digits))
    offset = 2.0**digits + x.format.maxexp - 1
    mantissa = shifted.on_bits("and_", 2**digits - 1).on_bits("add", root)
    return exponent - x.where("<", tiny, offset + digits, offset), mantissa - 1


def _precise_log(x: Vector) -> tuple[Vector, Vector]:
    """Half the digits of a logarithm, and the remainder. The leading terms are kept exact."""
    (n, f), (high, low) = _factored(x), _ln2(x)
    inverse = x.like(1) / (f + 2)
    s = f * inverse
    head = s.head(3)
    tail = (f - 2 * head - head * f.head(2) - head * (f - f.head(2))) * inverse
    cube = head * head * head
    third = (cube * (1 / 3)).head(2)
    of_cube = cube - 3 * third + tail * (s * s + s * head + head * head)
    rest = 2 * tail + of_cube * (2 / 3) + s * s * s * (s * s) * _atanh_series(s, 5) + n * low
    first = (n * high + 2 * head + 2 * third + rest).head(2)
    return first, n * high - first + 2 * head + 2 * third + rest


def _atanh_series(s: Vector, lowest: int) -> Vector:
    """The terms of 2 atanh(s) from the power `lowest`, divided by that power."""
    return _polynomial(s * s, [2 / (lowest + 2 * k) for k in range({32: 4, 64: 10}[s.format.bits])])


def _log_or_special(x: Vector, usual: Vector) -> Vector:
    return x.where(">", 0, x.where("<", math.inf, usual, x), x.where("==", 0, -math.inf, math.nan))


def _ln2(x: Vector) -> tuple[float, float]:
    """As a sum, whose first part times any exponent is exact."""
    scale = 2 ** (x.format.nmant - x.format.nexp)
    high = round(math.log(2) * scale) / scale
    return high, float(Decimal(2).ln() - Decimal(high))


def _polynomial(x: Vector, coefficients: list[Any]) -> Vector:
    """By Estrin's scheme, whose terms need not wait for each other as Horner's do."""
    while len(coefficients) > 1:
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        odd_one = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients, x = [a + b * x for a, b in pairs] + odd_one, x * x
    return coefficients[0]


def _rounded(x: Vector) -> Vector:
    shift = 1.5 * 2**x.format.nmant  # at which floats are one apart
    return (x + shift) - shift


def _two_to(n: Vector) -> Vector:
    return (n + (2**n.format.nmant + n.format.maxexp - 1)).on_bits("shl", n.format.nmant)


def _if_whole(x: Vector, then: Vector, otherwise: Vector) -> Vector:
    size, shift = abs(x), 2.0**x.format.nmant
    return size.where("==", size.where("<", shift, (size + shift) - shift, size), then, otherwise)
