"""Draws from a likelihood under a prior that is uniform on the unit cube, by emcee.

The walkers of one ensemble steer each other, and can all miss the same region. So several
ensembles run, which share nothing, and each of them counts as one chain.
"""

import math
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.ensemble import derived_seed
from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.forecast import Calibration
from calibrate.forecast.posterior import GOOD_R_HAT, Posterior, Sampling, fit_digest
from calibrate.objectives import DIVERGED, Likelihood
from calibrate.parallel import Workers

ENSEMBLES, STEPS, FEWEST_STEPS, MOST_PARAMETERS = 4, 5_000, 8, 50
_FEWEST_WALKERS = 12
# Effective draws: in all, and for each walker, so that it has long forgotten where it began.
_ENOUGH, _ENOUGH_EACH = 1_000, 10
_FIRST_ROUND, _GROWTH = 10, 0.25
_WARM_UP = 1 / 3  # of the steps
_MOST_STORED = 600  # steps, beyond which they are thinned
_FREEDOM = 5  # the degrees of freedom of a jump, whose tails should outlast the posterior's
_WORTH_THREADS = 0.005  # seconds; a quicker filter is mostly Python, which threads only slow down
_UNKNOWN_ERROR, _HALVINGS = 0.05, 40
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
    if _pass_seconds(likelihood, fit) < _WORTH_THREADS:
        workers = Workers(1)
    ensembles = [
        _Ensemble(replace(likelihood, purpose=f"ensemble {k}"), workers) for k in range(ENSEMBLES)
    ]
    workers.side_by_side(lambda each: each.begin(fit, walkers), ensembles)

    def tell() -> None:
        on_progress(state._replace(done=sum(each.steps for each in ensembles) // ENSEMBLES))

    while True:
        done = min(state.done + max(_FIRST_ROUND, int(_GROWTH * state.done)), steps)
        workers.side_by_side(partial(_Ensemble.advance, until=done, tell=tell), ensembles)
        chains = np.array([each.chain() for each in ensembles])
        values = {
            name: np.vectorize(bounds.value)(chains[..., k])
            for k, (name, bounds) in enumerate(space.ranges.items())
        }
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
            estimates=fit.parameters,
            lookahead=fit.tuned_with_lookahead,
            synthetic=fit.data.synthetic,
        )
        found = Posterior(values, chains[..., -1], sampling)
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
        self.likelihood, self.workers, self.calls = likelihood, workers, count()
        self.steps, self.stride = 0, 1
        self.stored: list[Floats] = []  # for each step and walker, its place and log-likelihood

    def begin(self, fit: Calibration, walkers: int) -> None:
        """Scatter the walkers twice as wide as the standard errors, where that is plausible."""
        import emcee  # which is slow to import

        seed = derived_seed(self.likelihood.seed, self.likelihood.purpose)
        centre, random = (
            self.likelihood.space.positions(fit.parameters),
            np.random.RandomState(seed),
        )
        moves = random.multivariate_normal(0 * centre, 4 * _covariance(fit), walkers, "ignore")
        places, values = np.empty_like(moves), np.full(walkers, -np.inf)
        least = fit.score.search - 10 - 4 * len(centre)
        for halvings in range(_HALVINGS):
            if not (far := values < least).any():
                break
            places[far] = 1 - np.abs(1 - (centre + moves[far] / 2**halvings) % 2)  # reflected
            values[far] = self.log_likelihoods(places[far])
        self.state = emcee.State(places, values, random_state=random.get_state())

    def advance(self, until: int, tell: Callable[[], None]) -> None:
        """Half of the steps follow the gap between two other walkers, and half jump afresh."""
        import emcee

        walkers, size = self.state.coords.shape
        moves = [emcee.moves.DEMove(sigma=0.3)]
        if self.stored:
            moves.append(emcee.moves.MHMove(_jumps(self._warm()[..., :-1].reshape(-1, size))))
        sampler = emcee.EnsembleSampler(walkers, size, None, moves=moves, vectorize=True)
        sampler.log_prob_fn = self.log_likelihoods  # emcee's wrapper would print an interrupt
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
            self.likelihood = replace(self.likelihood, resolution=settings)
            fresh = self.log_likelihoods(self.state.coords)
            self.state.log_prob = np.where(np.isfinite(fresh), fresh, self.state.log_prob)

    def chain(self) -> Floats:
        """The early steps of one walker after another, and then their late steps likewise.

        So the chain's autocorrelation is that of a walker, and its two halves differ in time.
        """
        warm = self._warm()
        halves = np.array(np.split(warm[len(warm) % 2 :], 2))
        return halves.swapaxes(1, 2).reshape(-1, warm.shape[-1])

    def log_likelihoods(self, places: Floats) -> Floats:
        """Each has fresh particles, and emcee keeps a walker's value until it moves.

        That is the pseudo-marginal method (Andrieu and Roberts 2009), which noise does not bias.
        """
        inside, values = ((places >= 0) & (places <= 1)).all(axis=1), np.full(len(places), -np.inf)
        calls = [(place, next(self.calls)) for place in places[inside]]
        values[inside] = self.workers.map(_log_likelihood, self.likelihood, calls)
        return values

    def _warm(self) -> Floats:
        return np.array(self.stored[int(_WARM_UP * len(self.stored)) :])


def _log_likelihood(likelihood: Likelihood, place: Floats, draw: int) -> float:
    (loss,) = likelihood.with_noise(draw).losses_at(likelihood.space.at(place))
    return -loss if loss < DIVERGED else -math.inf


def _pass_seconds(likelihood: Likelihood, fit: Calibration) -> float:
    """The time that the filter takes for one series."""
    once = partial(_log_likelihood, likelihood, likelihood.space.positions(fit.parameters), 0)
    return min(timeit.repeat(once, number=1, repeat=5)) / len(likelihood.series)


def _jumps(past: Floats) -> Callable[[Floats, np.random.RandomState], tuple[Floats, Floats]]:
    """Proposals from a Student's t that is fitted to past places, with their Hastings ratios."""
    centre, size = past.mean(axis=0), past.shape[1]
    scales = past.std(axis=0).clip(1e-12)
    standard = (past - centre) / scales
    root = scales[:, None] * np.linalg.cholesky(
        standard.T @ standard / len(past) + 1e-12 * np.eye(size)
    )
    whiten = np.linalg.inv(root)

    def log_density(places: Floats) -> Floats:
        squares = (((places - centre) @ whiten.T) ** 2).sum(axis=1)
        return -(_FREEDOM + size) / 2 * np.log1p(squares / _FREEDOM)

    def propose(places: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
        widths = np.sqrt(_FREEDOM / random.chisquare(_FREEDOM, (len(places), 1)))
        new = centre + widths * random.standard_normal(places.shape) @ root.T
        return new, log_density(places) - log_density(new)

    return propose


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
    calls = [(place, k) for k, place in enumerate(places.repeat(2, axis=0))]
    while True:
        values, settings = workers.map(_log_likelihood, likelihood, calls), likelihood.resolution
        with np.errstate(invalid="ignore"):
            gaps = np.fmin(np.abs(np.subtract(values[::2], values[1::2])), _WIDEST_GAP)
        noise = math.sqrt(np.mean(gaps**2) / 2)
        if noise <= _GOOD_NOISE or settings.particles == limits.MEMBERS:
            return likelihood, noise
        particles = int(min(settings.particles * max(noise**2, 2), limits.MEMBERS))
        likelihood = replace(likelihood, resolution=replace(settings, particles=particles))


def _for_sampling(
    likelihood: Likelihood, fit: Calibration, workers: Workers
) -> tuple[Likelihood, float | None]:
    """With enough particles at the estimates, if it has any, and its noise there."""
    if likelihood.resolution.name != "particle":
        return likelihood, None
    places = np.tile(likelihood.space.positions(fit.parameters), (_NOISE_PAIRS, 1))
    likelihood, noise = _quiet_enough(likelihood, places, workers)
    if noise > _WORST_NOISE:
        raise InputError(
            f"The likelihood of {fit.strategy} is too noisy to sample. Even with "
            f"{limits.MEMBERS:,} particles its logarithm varies by over {_WORST_NOISE:g} between "
            "runs, so a sampler would stick on lucky values. Fit a shorter period, or give the "
            "model measurement noise that allows for its worst rows."
        )
    return likelihood, noise
