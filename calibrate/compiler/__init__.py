"""Arithmetic recorded from plain Python, compiled into numba kernels, and differentiated.

A function run on `Expression`s leaves a `Program`: straight-line arithmetic that can be hashed,
stored, sent to a worker, replayed on arrays or on other expressions, and turned into machine code.
`backwards` gives its derivative, and the tape carries derivatives through the NumPy around it.
"""

from calibrate.compiler import tape_rules
from calibrate.compiler.derivative import backwards
from calibrate.compiler.expression import Expression, Symbols, Value, apply, symbols
from calibrate.compiler.program import Program

__all__ = [
    "Expression",
    "Program",
    "Symbols",
    "Value",
    "apply",
    "backwards",
    "symbols",
    "tape_rules",
]
