"""nonlinear4d in other tools, all in float32. Each is called as `common.ours` is."""

import math

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numba
import numpy as np

from benchmarks.common import DAYS, DT, MEMBERS, PARAMETERS

D_U, A, SIGMA_U, GAMMA, D_V, SIGMA_V, D_OMEGA, SIGMA_OMEGA = PARAMETERS.values()
SIGMA = np.array([SIGMA_U, SIGMA_U, SIGMA_V, SIGMA_OMEGA], np.float32)


def drift(u1, u2, v, omega):
    growth, speed = GAMMA * v - D_U, A + omega
    return (
        growth * u1 - speed * u2,
        growth * u2 + speed * u1,
        -D_V * v - GAMMA * (u1 * u1 + u2 * u2),
        -D_OMEGA * omega,
    )


def step(x, kicks, dt, scheme):
    slopes = drift(*x)
    guess = [value + dt * slope + kick for value, slope, kick in zip(x, slopes, kicks, strict=True)]
    if scheme == "euler":
        return guess
    ends = zip(guess, slopes, drift(*guess), strict=True)
    return [value + dt / 2 * (after - before) for value, before, after in ends]


def vectorized_numpy(starts, scheme="euler", substeps=1, chunk=35):
    """Draws its own noise, and works on as many starts at once as stay in the cache."""
    dt = DT / substeps
    scale = SIGMA[:, None, None] * math.sqrt(dt)

    def run():
        random, means = np.random.default_rng(0), []
        for some in starts.astype(np.float32).reshape(-1, chunk, 4):
            x, kicks = (
                np.repeat(some.T[..., None], MEMBERS, axis=2),
                np.empty((4, chunk, MEMBERS), np.float32),
            )
            for _ in range(DAYS * substeps):
                random.standard_normal(out=kicks, dtype=np.float32)
                kicks *= scale
                x = step(x, kicks, dt, scheme)
            means.append(np.mean(x[:2], axis=2).T)
        return np.concatenate(means)

    return run


def scalar_numba(starts):
    """One member at a time, drawing its own noise."""
    jitted, root = numba.njit(drift, inline="always"), math.sqrt(DT)

    @numba.njit(fastmath=True)
    def loop(starts, random):
        means = np.zeros((len(starts), 2))
        for start in range(len(starts)):
            for _ in range(MEMBERS):
                u1, u2, v, omega = starts[start]
                for _ in range(DAYS):
                    slopes = jitted(u1, u2, v, omega)
                    u1 += DT * slopes[0] + SIGMA_U * root * random.standard_normal()
                    u2 += DT * slopes[1] + SIGMA_U * root * random.standard_normal()
                    v += DT * slopes[2] + SIGMA_V * root * random.standard_normal()
                    omega += DT * slopes[3] + SIGMA_OMEGA * root * random.standard_normal()
                means[start, 0] += u1 / MEMBERS
                means[start, 1] += u2 / MEMBERS
        return means

    return lambda: loop(starts, np.random.default_rng(0))


def jax_scan(starts, scheme="euler", substeps=1, chunk=35, unroll=1):
    """Given antithetic noise that was drawn and scaled beforehand, shared within each chunk."""
    dt, chunks = DT / substeps, jnp.asarray(starts.reshape(-1, chunk, 4), jnp.float32)
    half = np.random.default_rng(0).standard_normal(
        (len(chunks), DAYS * substeps, 4, MEMBERS // 2), np.float32
    )
    noise = jnp.asarray(np.concatenate([half, -half], axis=3) * SIGMA[:, None] * math.sqrt(dt))

    def one_chunk(inputs):
        some, kicks = inputs
        x = [jnp.broadcast_to(values[:, None], (chunk, MEMBERS)) for values in some.T]
        x, _ = jax.lax.scan(
            lambda x, kick: (step(x, kick, dt, scheme), None), x, kicks, unroll=unroll
        )
        return jnp.stack([x[0].mean(axis=1), x[1].mean(axis=1)], axis=1)

    run = jax.jit(lambda *inputs: jax.lax.map(one_chunk, inputs))
    return lambda: np.asarray(run(chunks, noise)).reshape(-1, 2)


def diffrax_solve(starts, scheme="euler", substeps=1):
    """Draws its own noise, by the Brownian path that its documentation gives as the fastest."""
    sigma, steps = jnp.broadcast_to(SIGMA[:, None], (4, MEMBERS)), DAYS * substeps

    def solve(start, key):
        noise = diffrax.UnsafeBrownianPath((4, MEMBERS), key)
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, x, _: jnp.stack(drift(*x))),
            diffrax.ControlTerm(lambda t, x, _: lineax.DiagonalLinearOperator(sigma), noise),
        )
        solver = diffrax.Euler() if scheme == "euler" else diffrax.Heun()
        x = jnp.broadcast_to(start[:, None], (4, MEMBERS))
        solution = diffrax.diffeqsolve(
            terms,
            solver,
            0,
            DAYS * DT,
            DT / substeps,
            x,
            adjoint=diffrax.ForwardMode(),
            max_steps=steps + 2,
        )
        return solution.ys[0, :2].mean(axis=1)

    run = jax.jit(lambda *inputs: jax.lax.map(lambda each: solve(*each), inputs, batch_size=35))
    inputs = jnp.asarray(starts, jnp.float32), jax.random.split(jax.random.key(0), len(starts))
    return lambda: np.asarray(run(*inputs))
