"""The schemes, a file for each, under the names by which a study chooses them."""

from typing import Literal, TypeAlias

from calibrate.ensemble.schemes import euler, heun, moments

SchemeName: TypeAlias = Literal["heun", "euler", "moments"]
SCHEMES = {"heun": heun.scheme, "euler": euler.scheme, "moments": moments.scheme}
