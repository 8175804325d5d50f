"""Arithmetic recorded from plain Python, and compiled into numba kernels.

A function run on `Expression`s leaves a `Program`: straight-line arithmetic that can be hashed,
stored, sent to a worker, replayed on arrays or on other expressions, and turned into machine code.
"""

from calibrate.compiler.expression import Expression, Symbols, Value, apply, symbols
from calibrate.compiler.program import Program

__all__ = ["Expression", "Program", "Symbols", "Value", "apply", "symbols"]
