"""The posterior of a likelihood fit."""

from numbers import Integral
from pathlib import Path

from threadpoolctl import threadpool_limits

from calibrate.errors import InputError
from calibrate.files import check_output
from calibrate.forecast import Posterior
from calibrate.inference.posterior import (
    FEWEST_STEPS,
    MOST_PARAMETERS,
    STEPS,
    OnSampling,
    sample_posterior,
)
from calibrate.parallel import Workers
from calibrate.study.fitted import tuned_likelihood
from calibrate.study.results import Results


def sample(
    run: str | Path | Results,
    strategy: str | None = None,
    path: str | Path | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    on_progress: OnSampling = lambda _: None,
) -> Posterior:
    """Draw from the posterior distribution of a strategy that was tuned by its likelihood.

    The prior is uniform over each parameter's range, or over its logarithm for a log range.
    Sampling goes on until the chains agree and hold enough independent draws.

    Parameters
    ----------
    run : Results or path
        What `tune` returned, or its run folder.
    strategy : str, optional
        The strategy's name, which may be left out if there is only one.
    path : str or Path, optional
        A NetCDF file to write the draws to, which ArviZ opens.
    steps : int, optional
        The most steps that a chain may take, which is 5,000 by default.
    seed : int, optional
        The seed of the random numbers. By default it is the study's.
    jobs : int, optional
        How many cores to use. It changes only the speed.
    on_progress : callable, optional
        A function that is called now and then with the state of the sampling.

    Returns
    -------
    Posterior
        The draws. Check its `converged` before you use them.

    Examples
    --------
    >>> posterior = calibrate.sample("runs/nile")
    >>> posterior.converged
    True
    >>> print(posterior.table[["median", "low", "high"]])
    """
    if not isinstance(run, str | Path | Results):
        raise InputError("Give a run folder or its Results. An export lacks the record.")
    for name, value, least in ("steps", steps, FEWEST_STEPS), ("seed", seed, 0):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
    results, workers = run if isinstance(run, Results) else Results.open(run), Workers(jobs)
    fit = results.calibration(strategy)
    strategy = strategy or next(iter(results.strategies))
    check_output(None if path is None else Path(path), [], [".nc"], record=fit.data.name)
    with threadpool_limits(1):
        likelihood = tuned_likelihood(results, strategy)
        if not 0 < len(fit.ranges) <= MOST_PARAMETERS:
            raise InputError(
                f"Strategy {strategy} searched {len(fit.ranges)} parameters, and from 1 to "
                f"{MOST_PARAMETERS} can be sampled. Fix {'more' if fit.ranges else 'fewer'} of "
                "them in the study, and tune again."
            )
        posterior = sample_posterior(
            likelihood,
            fit,
            workers,
            seed=fit.seed if seed is None else int(seed),
            steps=int(steps or STEPS),
            on_progress=on_progress,
        )
    if path is not None:
        posterior.save(path)
    return posterior
