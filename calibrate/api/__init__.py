"""The commands as Python functions. They take paths, or pandas and xarray objects."""
