"""The posterior of a likelihood fit."""

from numbers import Integral
from pathlib import Path

from calibrate.api.results import Results
from calibrate.errors import InputError
from calibrate.files import check_output
from calibrate.fitting.likelihood import Likelihood
from calibrate.fitting.posterior import (
    FEWEST_STEPS,
    MOST_PARAMETERS,
    STEPS,
    OnSampling,
    sample_posterior,
)
from calibrate.forecast import Posterior
from calibrate.parallel import Workers, lean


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

    A parameter's prior is the one that the model gives it. Otherwise it is uniform over its range,
    or over its logarithm for a log range.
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
    with lean():
        likelihood = _tuned_likelihood(results, strategy)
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


def _tuned_likelihood(results: Results, strategy: str) -> Likelihood:
    """It is refused unless it gives the value that the search saw at the estimates."""
    fit = results.calibration(strategy)
    if not fit.by_likelihood:
        raise InputError(
            f"Strategy {strategy} was tuned by the forecast score {fit.score.name}, which gives no "
            'posterior. Add a strategy with score = "likelihood" to the study, tune again, and '
            "sample that one."
        )
    likelihood = results.likelihood(strategy)
    loss = likelihood.losses(likelihood.space.vector(fit.parameters)[None], Workers(1)).item()
    if not likelihood.filter.sampled and abs(loss + fit.score.search) > likelihood.tolerance(loss):
        raise InputError(
            f"{results.folder or results.name}: the stored record gives {strategy} a "
            f"log-likelihood of {likelihood.value(loss):.2f}, but its search saw "
            f"{fit.score.search:.2f}. Tune the study again, in a new folder."
        )
    return likelihood
