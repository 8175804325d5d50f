"""A NetCDF file of groups that xarray opens. It needs no xarray, which is slow to import."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_WORTH_COMPRESSING = 1_000  # values


class Group(NamedTuple):
    """Each variable is its axes, its values and perhaps its attributes, as in xarray.

    One that has the name of its only axis is a coordinate.
    """

    variables: dict[str, tuple[Any, ...]]
    attributes: dict[str, Any]


def write_groups(groups: Iterable[tuple[str, Group]], path: Path) -> None:
    """Write each group under its name, which for the root is empty."""
    import netCDF4

    with netCDF4.Dataset(path, "w") as file:
        for name, (variables, attributes) in groups:
            group = file.createGroup(name) if name else file
            group.setncatts(attributes)
            for key, variable in variables.items():
                _write_variable(group, key, *variable)


def read_groups(path: Path) -> dict[str, dict[str, Any]]:
    """The arrays and attributes of the root, and of each group that is two levels down."""
    import netCDF4

    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        groups = [file, *(each for kind in file.groups.values() for each in kind.groups.values())]
        return {
            group.path[1:]: vars(group) | {key: each[...] for key, each in group.variables.items()}
            for group in groups
        }


def _write_variable(
    group: Any,
    name: str,
    axes: str | tuple[str, ...],
    values: Any,
    attributes: dict[str, Any] | None = None,
) -> None:
    axes, values = (axes,) if isinstance(axes, str) else axes, np.asarray(values)
    for axis, size in zip(axes, values.shape, strict=True):
        if axis not in group.dimensions:
            group.createDimension(axis, size)
    if values.dtype == bool:  # which NetCDF lacks
        values, attributes = values.astype("int8"), (attributes or {}) | {"dtype": "bool"}
    text = values.dtype.kind in "OU"
    packed = values.size > _WORTH_COMPRESSING and not text
    variable = group.createVariable(
        name, str if text else values.dtype, axes, zlib=packed, complevel=1
    )
    if packed:  # written whole, it needs no cache, which would last as long as the file is open
        variable.set_var_chunk_cache(size=1)
    variable.setncatts(attributes or {})
    variable[...] = values.astype(object) if text else values
