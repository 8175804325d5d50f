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
    """Draw from the posterior of a strategy that was tuned by its likelihood.

    The prior is uniform over each parameter's range, or over its logarithm for a log range.
    Sampling goes on until R-hat and the effective sample sizes are good, but for at most `steps`,
    which are 5,000 by default. `seed` is by default the study's, and `jobs` changes only the speed.
    With a `path`, the draws are also written as NetCDF, which ArviZ opens.

    For example, `sample("runs/nile").table` has the medians and 95% intervals. Check `converged`
    before you use them.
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
