"""The schemes, a file for each, under the names by which a study chooses them."""

from typing import Literal, TypeAlias

from calibrate.process.schemes import euler, heun, moments, rosenbrock

SchemeName: TypeAlias = Literal["heun", "euler", "moments", "rosenbrock"]
SCHEMES = {
    "heun": heun.scheme,
    "euler": euler.scheme,
    "moments": moments.scheme,
    "rosenbrock": rosenbrock.scheme,
}
