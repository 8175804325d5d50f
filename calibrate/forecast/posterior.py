"""Draws of a fit's parameters, and their NetCDF file, which has the layout that ArviZ reads."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.files import check_output, replacing
from calibrate.forecast.calibration import Calibration
from calibrate.lazy import pd
from calibrate.measures import chains
from calibrate.model import Range
from calibrate.model.parameters import flattened, grouped
from calibrate.model.space import Derived
from calibrate.schema import Schema, checked, parse_json

if TYPE_CHECKING:
    import xarray as xr

GOOD_R_HAT = 1.01
_AXES = ("chain", "draw")


class Sampling(Schema):
    """What was sampled, and how. `fit` is the calibration's digest, and `estimates` its parameters.

    Each chain is an ensemble of `walkers`, which took `steps`. With a particle filter, `noise` is
    the deviation of the log-likelihood from so many `particles`.
    """

    format: Literal[2, 3] = 3
    strategy: str
    fit: str
    converged: bool
    steps: int
    walkers: int
    seed: int
    needed_ess: int
    particles: int | None = None
    noise: float | None = None
    ranges: dict[str, Range]
    estimates: dict[str, float]
    derivation: Derived | None = None
    lookahead: bool = False
    synthetic: bool = False


def fit_digest(fit: Calibration) -> str:
    """The same for a run and its exports, and different for any other model, data or ranges."""
    ranges = {name: [each.low, each.high, each.log] for name, each in fit.ranges.items()}
    content = [fit.parameters, ranges, fit.score.name, fit.score.search, fit.data.training_sha256]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws from the posterior distribution of a fit's parameters, which `sample` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each parameter and each derived quantity, with its `median`, the `low` and `high`
        ends of its central 95% interval, and the diagnostics `r_hat`, `ess_bulk` and `ess_tail`.
    converged : bool
        Whether the chains agree and hold enough independent draws. Check it before you use them.
    r_hat : float
        The worst R-hat of any parameter. It is close to 1 if the chains agree.
    ess : float
        The least effective sample size of any parameter, in its bulk or its tails.
    draws : dict
        An array of shape (chains, draws) for each searched parameter, such as `k` or `A[0,1]`.
    derived : dict
        The same for each of the model's derived quantities.
    log_likelihood : ndarray
        The log-likelihood of each draw, of the same shape.
    sampling : object
        How the draws were made: the `strategy`, `steps`, `walkers`, `seed` and `ranges`.

    Examples
    --------
    >>> posterior.converged
    True
    >>> posterior.table.index.tolist()
    ['sigma', 'tau']
    >>> ratio = posterior.draws["sigma"] / posterior.draws["tau"]
    >>> print(np.median(ratio).round(1))
    0.3
    """

    draws: dict[str, Floats]
    log_likelihood: Floats
    sampling: Sampling

    def __repr__(self) -> str:
        state = "" if self.converged else ", not converged"
        return f"<Posterior of {self.sampling.strategy}: {self.log_likelihood.size:,} draws{state}>"

    @property
    def converged(self) -> bool:
        return self.sampling.converged

    @cached_property
    def derived(self) -> dict[str, Floats]:
        if not (derivation := self.sampling.derivation):
            return {}
        vectors = np.stack(list(self._all_draws.values()), axis=-1)
        return dict(zip(derivation.names, np.moveaxis(derivation(vectors), -1, 0), strict=True))

    @property
    def estimates(self) -> dict[str, float]:
        """The search's values of the parameters, and then of the derived quantities."""
        found, derivation = self.sampling.estimates, self.sampling.derivation
        if not derivation:
            return found
        values = derivation(np.array(list(found.values()))).tolist()
        return found | dict(zip(derivation.names, values, strict=True))

    @property
    def _all_draws(self) -> dict[str, Floats]:
        """With the fixed parameters too."""
        shape, estimates = self.log_likelihood.shape, self.sampling.estimates.items()
        return {name: self.draws.get(name, np.full(shape, value)) for name, value in estimates}

    @cached_property
    def table(self) -> "pd.DataFrame":
        """For each parameter: the median, the central 95% interval, and the diagnostics."""
        measures = chains.r_hat, chains.bulk_ess, chains.tail_ess
        rows = [
            [*np.quantile(each, [0.5, 0.025, 0.975]), *(measure(each) for measure in measures)]
            for each in (self.draws | self.derived).values()
        ]
        columns = ["median", "low", "high", "r_hat", "ess_bulk", "ess_tail"]
        return pd.DataFrame(rows, pd.Index([*self.draws, *self.derived], name="parameter"), columns)

    @property
    def r_hat(self) -> float:
        """The worst of any parameter."""
        return float(self.table.loc[list(self.draws), "r_hat"].to_numpy().max())

    @property
    def ess(self) -> float:
        """The least effective sample size of any parameter, in its bulk or its tails."""
        return float(self.table.loc[list(self.draws), ["ess_bulk", "ess_tail"]].to_numpy().min())

    def spaced(self, count: int) -> list[dict[str, float]]:
        """Some sets of parameters, taken evenly from across the chains.

        Parameters
        ----------
        count : int
            How many sets to take.

        Returns
        -------
        list of dict
            Each holds all the model's parameters by name, including those that were fixed.

        Examples
        --------
        >>> [sorted(each) for each in posterior.spaced(2)]
        [['sigma', 'tau'], ['sigma', 'tau']]
        """
        places = (2 * np.arange(count) + 1) * self.log_likelihood.size // (2 * count)
        return [
            self.sampling.estimates | {name: float(e.flat[k]) for name, e in self.draws.items()}
            for k in places
        ]

    def to_datatree(self) -> "xr.DataTree":
        """The draws in the layout that ArviZ reads.

        Returns
        -------
        xarray.DataTree
            It has the groups `posterior` and `sample_stats`. A parameter that is an array is given
            whole, with its fixed entries.

        Examples
        --------
        >>> posterior.to_datatree()["posterior"]["sigma"].dims
        ('chain', 'draw')
        """
        import xarray as xr

        shape, variables = self.log_likelihood.shape, {}
        columns, labels = self._all_draws | self.derived, {}
        for name, entries in _entries(self.sampling).items():
            values = [columns[each] for each in entries.flat]
            axes = (*_AXES, *(f"{name}_dim_{k}" for k in range(entries.ndim)))
            if entries.ndim == 1 and not _is_array(list(entries)):
                labels[axes[-1]] = [each.partition("[")[2][:-1] for each in entries]
            variables[name] = axes, np.stack(values, axis=-1).reshape(*shape, *entries.shape)
        attributes = {"inference_library": "emcee", "sampling": self.sampling.model_dump_json()}
        groups = {
            "posterior": xr.Dataset(variables, attrs=attributes),
            "sample_stats": xr.Dataset({"lp": (_AXES, self.log_likelihood)}),
        }
        return xr.DataTree.from_dict(
            {
                name: group.assign_coords(
                    {axis: labels.get(str(axis), np.arange(n)) for axis, n in group.sizes.items()}
                )
                for name, group in groups.items()
            }
        )

    def save(self, path: str | Path) -> None:
        """Write the draws to a NetCDF file, which ArviZ and `Posterior.load` open.

        Parameters
        ----------
        path : str or Path
            A name that ends in .nc. An existing file is replaced whole.

        Examples
        --------
        >>> posterior.save("draws.nc")
        """
        check_output(Path(path), [], [".nc"])
        with replacing(Path(path)) as draft:
            self.to_datatree().to_netcdf(draft, engine="netcdf4")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read draws from a file.

        Parameters
        ----------
        path : str or Path
            A file that `save` or `sample` wrote.

        Returns
        -------
        Posterior
            The draws, as they were saved.

        Examples
        --------
        >>> posterior.save("draws.nc")
        >>> Posterior.load("draws.nc").table.equals(posterior.table)
        True
        """
        import netCDF4

        if not (path := Path(path)).is_file():
            raise InputError(f"{path} is not a file. Name one that `calibrate sample -o` wrote.")
        try:
            with netCDF4.Dataset(path) as file:
                file.set_auto_mask(False)
                group, values = file["posterior"], file["sample_stats/lp"][...]
                sampling = checked(Sampling, parse_json(group.sampling.encode(), path), str(path))
                found = {
                    entry: group[name][...][:, :, *index].reshape(values.shape)
                    for name, entries in _entries(sampling).items()
                    for index, entry in np.ndenumerate(entries)
                }
            draws = {name: found[name] for name in sampling.ranges}
            if values.size and np.isfinite(list(draws.values())).all():
                return cls(draws, values, sampling)
        except (InputError, PermissionError):
            raise
        except (OSError, RuntimeError, LookupError, AttributeError, TypeError, ValueError):
            pass
        raise InputError(
            f"{path} holds no draws, or is damaged. Write it with calibrate sample RUN -o FILE.nc."
        )


def _entries(sampling: Sampling) -> dict[str, np.ndarray]:
    """The file's variables, each with the names of its entries in an array of its shape."""
    derived, owned = (
        sampling.derivation.names if sampling.derivation else (),
        dict[str, list[str]](),
    )
    for entry in (*sampling.estimates, *derived):
        owned.setdefault(entry.partition("[")[0], []).append(entry)
    return {
        name + "_" * (name in _AXES): np.array(
            grouped(entries, entries, object)[name] if _is_array(entries) else entries
        )
        for name, entries in owned.items()
        if any(entry in sampling.ranges or entry in derived for entry in entries)
    }


def _is_array(entries: list[str]) -> bool:
    """Whether these are a number or a whole array, and not the values of some series."""
    name, _, last = entries[-1].removesuffix("]").partition("[")
    if not all(map(str.isdecimal, last.split(","))):
        return not last
    shape = [int(each) + 1 for each in last.split(",")]
    return math.prod(shape) == len(entries) and entries == list(flattened({name: np.zeros(shape)}))
