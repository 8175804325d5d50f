"""Arithmetic recorded from plain Python, compiled into loops, and differentiated.

A function run on `Expression`s leaves a `Program`: straight-line arithmetic that can be hashed,
stored, sent to a worker, and replayed on arrays or on other expressions. A `Loop` of programs
becomes machine code, and so does its reverse. The tape carries gradients through the NumPy around.
"""

from calibrate.compiler import tape_rules
from calibrate.compiler.expression import Expression, Symbols, Value, apply, choose, larger, symbols
from calibrate.compiler.program import Program, average, lanes

__all__ = [
    "Expression",
    "Program",
    "Symbols",
    "Value",
    "apply",
    "average",
    "choose",
    "lanes",
    "larger",
    "symbols",
    "tape_rules",
]
