"""Draws from the posterior, by emcee. With no prior, a parameter is uniform along the unit cube.

The walkers of one ensemble steer each other, and can all miss the same region. So several
ensembles run, which share nothing, and each of them counts as one chain.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.fitting.draws import jumps, scattered
from calibrate.fitting.likelihood import Likelihood
from calibrate.fitting.objective import DIVERGED
from calibrate.forecast import Calibration
from calibrate.forecast.posterior import GOOD_R_HAT, Posterior, Sampling, fit_digest
from calibrate.model import ParameterSpace
from calibrate.parallel import Workers
from calibrate.process import derived_seed

ENSEMBLES, STEPS, FEWEST_STEPS, MOST_PARAMETERS = 4, 5_000, 8, 50
_FEWEST_WALKERS = 12
# Effective draws: in all, and for each walker, so that it has long forgotten where it began.
_ENOUGH, _ENOUGH_EACH = 1_000, 10
_FIRST_ROUND, _GROWTH = 10, 0.25
_WARM_UP = 1 / 3  # of the steps
_MOST_STORED = 600  # steps, beyond which they are thinned
_UNKNOWN_ERROR = 0.05
# The deviation of a particle log-likelihood, in nats. Near 1 is the most efficient (Doucet, Pitt,
# Deligiannidis and Kohn 2015), and far above it a walker stays for good on one lucky value.
_GOOD_NOISE, _WORST_NOISE = 1.0, 2.0
_NOISE_PAIRS, _WIDEST_GAP = 24, 6.0  # of runs at one place


class SamplingProgress(NamedTuple):
    """`done` steps of an expected `total`, and the worst diagnostics so far, which begin as NaN."""

    done: int
    total: int
    r_hat: float
    ess: float


OnSampling: TypeAlias = Callable[[SamplingProgress], None]


def sample_posterior(
    likelihood: Likelihood,
    fit: Calibration,
    workers: Workers,
    *,
    seed: int,
    steps: int,
    on_progress: OnSampling,
) -> Posterior:
    """Run in ever longer rounds until the diagnostics are good, or for so many `steps`."""
    space = likelihood.space
    walkers = max(_FEWEST_WALKERS, 2 * len(space.ranges) + 2)
    enough = max(_ENOUGH, _ENOUGH_EACH * ENSEMBLES * walkers)
    state = SamplingProgress(0, steps, math.nan, math.nan)
    on_progress(state)
    likelihood, noise = _for_sampling(replace(likelihood, seed=seed), fit, workers)
    ensembles = [
        _Ensemble(replace(likelihood, purpose=f"ensemble {k}"), workers) for k in range(ENSEMBLES)
    ]
    optima = [space.position(each) for each in (fit.parameters, *fit.other_optima)]
    seconds = (likelihood.cost - likelihood.overhead) * walkers * ENSEMBLES  # of a step, compiled
    workers.each(lambda each: each.begin(fit, optima, walkers), ensembles, seconds)

    def tell() -> None:
        on_progress(state._replace(done=sum(each.steps for each in ensembles) // ENSEMBLES))

    while True:
        done = min(state.done + max(_FIRST_ROUND, int(_GROWTH * state.done)), steps)
        workers.each(partial(_Ensemble.advance, until=done, tell=tell), ensembles, seconds * 10)
        chains = np.array([each.chain() for each in ensembles])
        drawn = chains[..., :-1].reshape(-1, len(space.ranges))
        vectors = space.vectors(drawn).reshape(*chains.shape[:2], -1)
        values = {name: vectors[..., space.places[name]] for name in space.ranges}
        log_likelihoods = chains[..., -1] - _log_priors(space, drawn).reshape(chains.shape[:2])
        sampling = Sampling(
            strategy=fit.strategy,
            fit=fit_digest(fit),
            converged=False,
            steps=done,
            walkers=walkers,
            seed=seed,
            needed_ess=enough,
            particles=likelihood.resolution.particles if noise is not None else None,
            noise=noise,
            ranges=fit.ranges,
            estimates=fit.estimates,
            derivation=fit.derivation,
            lookahead=fit.tuned_with_lookahead,
            synthetic=fit.data.synthetic,
        )
        found = Posterior(values, log_likelihoods, sampling)
        converged = found.r_hat < GOOD_R_HAT and found.ess >= enough
        if converged or done == steps:
            return replace(found, sampling=sampling.model_copy(update={"converged": converged}))
        if noise is not None:  # which may be far worse where the walkers have gone
            places = np.vstack([each.state.coords for each in ensembles])
            likelihood = replace(likelihood, purpose=f"noise at {done}")
            likelihood, noise = _quiet_enough(likelihood, places, workers)
            for each in ensembles:
                each.adopt(likelihood.resolution)
        expected = min(int(done * max(enough / found.ess, 1 + _GROWTH)), steps)
        state = SamplingProgress(done, expected, found.r_hat, found.ess)


class _Ensemble:
    """Walkers whose path depends on the likelihood's seed and purpose alone."""

    def __init__(self, likelihood: Likelihood, workers: Workers) -> None:
        self.likelihood, self.workers, self.calls = likelihood, workers, 0
        self.steps, self.stride = 0, 1
        self.stored: list[Floats] = []  # for each step and walker, its place and log density

    def begin(self, fit: Calibration, optima: list[Floats], walkers: int) -> None:
        """Scatter the walkers about the optima, by up to twice the standard errors."""
        import emcee  # which is slow to import

        seed = derived_seed(self.likelihood.seed, self.likelihood.purpose)
        self.optima, random = np.array(optima), np.random.RandomState(seed)
        centres = np.resize(self.optima, (walkers, len(optima[0])))
        moves = random.multivariate_normal(0 * optima[0], 4 * _covariance(fit), walkers, "ignore")
        highest = fit.score.search + _log_priors(self.likelihood.space, self.optima[:1]).item()
        places, values = scattered(self.log_densities, centres, moves, highest)
        self.state = emcee.State(places, values, random_state=random.get_state())

    def advance(self, until: int, tell: Callable[[], None]) -> None:
        """Half of the steps follow the gap between two other walkers, and half jump afresh."""
        import emcee

        walkers, size = self.state.coords.shape
        moves = [emcee.moves.DEMove(sigma=0.3)]
        if self.stored:
            past = self._warm()[..., :-1].reshape(-1, size)
            moves.append(emcee.moves.MHMove(jumps(past, self.optima)))
        sampler = emcee.EnsembleSampler(walkers, size, None, moves=moves, vectorize=True)
        sampler.log_prob_fn = self.log_densities  # emcee's wrapper would print an interrupt
        for state in sampler.sample(
            self.state, iterations=until - self.steps, store=False, skip_initial_state_check=True
        ):
            self.state, self.steps = state, self.steps + 1
            if self.steps % self.stride == 0:
                self.stored.append(np.column_stack([state.coords, state.log_prob]))
            if len(self.stored) == _MOST_STORED:
                self.stored, self.stride = self.stored[1::2], 2 * self.stride
            tell()

    def adopt(self, settings: FilterSettings) -> None:
        """With more particles, walkers give up the lucky values that fewer gave them."""
        if settings != self.likelihood.resolution:
            self.likelihood = self.likelihood.at(settings)
            fresh = self.log_densities(self.state.coords)
            self.state.log_prob = np.where(np.isfinite(fresh), fresh, self.state.log_prob)

    def chain(self) -> Floats:
        """The early steps of one walker after another, and then their late steps likewise.

        So the chain's autocorrelation is that of a walker, and its two halves differ in time.
        """
        warm = self._warm()
        halves = np.array(np.split(warm[len(warm) % 2 :], 2))
        return halves.swapaxes(1, 2).reshape(-1, warm.shape[-1])

    def log_densities(self, places: Floats) -> Floats:
        """Each has fresh particles, and emcee keeps a walker's value until it moves.

        That is the pseudo-marginal method (Andrieu and Roberts 2009), which noise does not bias.
        """
        inside, values = ((places >= 0) & (places <= 1)).all(axis=1), np.full(len(places), -np.inf)
        if inside.any():
            values[inside] = _log_likelihoods(
                self.likelihood, places[inside], self.calls, self.workers
            )
            values[inside] += _log_priors(self.likelihood.space, places[inside])
        self.calls += len(places)
        return values

    def _warm(self) -> Floats:
        return np.array(self.stored[int(_WARM_UP * len(self.stored)) :])


def _log_likelihoods(
    likelihood: Likelihood, places: Floats, first: int, workers: Workers
) -> Floats:
    """Each on the noise of its own number, which counts from `first`."""
    draws = first + np.arange(len(places))
    losses = likelihood.losses(likelihood.space.vectors(places), workers, draws=draws)[:, 0]
    return np.where(losses < DIVERGED, -losses, -np.inf)


def _log_priors(space: ParameterSpace, places: Floats) -> Floats:
    """A density in a parameter's own units is stretched along its axis of the cube."""
    if not space.priors:
        return np.zeros(len(places))
    given = np.isin(list(space.ranges), list(space.priors.parameters))
    stretch = np.log(space.stretch(space.searched_values(places))[:, given]).sum(axis=1)
    return stretch - space.penalty(space.vectors(places))


def _covariance(fit: Calibration) -> Floats:
    """Of the estimates in the unit cube, as far as the search has measured it."""
    errors = []
    for name, bounds in fit.ranges.items():
        error = fit.uncertainty[name].standard_error if name in fit.uncertainty else None
        errors.append(error / bounds.stretch(fit.parameters[name]) if error else _UNKNOWN_ERROR)
    rows = [[fit.correlation.get(a, {}).get(b, a == b) for b in fit.ranges] for a in fit.ranges]
    return np.outer(errors, errors) * rows


def _quiet_enough(
    likelihood: Likelihood, places: Floats, workers: Workers
) -> tuple[Likelihood, float]:
    """With as many particles as sampling needs at these places, and the deviation that is left."""
    while True:
        values = _log_likelihoods(likelihood, places.repeat(2, axis=0), 0, workers)
        settings = likelihood.resolution
        with np.errstate(invalid="ignore"):
            gaps = np.fmin(np.abs(np.subtract(values[::2], values[1::2])), _WIDEST_GAP)
        noise = math.sqrt(np.mean(gaps**2) / 2)
        if noise <= _GOOD_NOISE or settings.particles == limits.MEMBERS:
            return likelihood, noise
        particles = int(min(settings.particles * max(noise**2, 2), limits.MEMBERS))
        likelihood = likelihood.at(replace(settings, particles=particles))


def _for_sampling(
    likelihood: Likelihood, fit: Calibration, workers: Workers
) -> tuple[Likelihood, float | None]:
    """With enough particles at the estimates, if it has any, and its noise there."""
    if not likelihood.filter.sampled:
        return likelihood, None
    places = np.tile(likelihood.space.position(fit.parameters), (_NOISE_PAIRS, 1))
    likelihood, noise = _quiet_enough(likelihood, places, workers)
    if noise > _WORST_NOISE:
        raise InputError(
            f"The likelihood of {fit.strategy} is too noisy to sample. Even with "
            f"{limits.MEMBERS:,} particles its logarithm varies by over {_WORST_NOISE:g} between "
            "runs, so a sampler would stick on lucky values. Fit a shorter period, or give the "
            "model measurement noise that allows for its worst rows."
        )
    return likelihood, noise
