"""Euler-Maruyama on one core: against the peers at an equal step, and against the core's limit."""

import numpy as np

from benchmarks import peers
from benchmarks.common import (
    DAYS,
    MEMBERS,
    STARTS,
    at_least,
    at_most,
    ours,
    reported,
    seconds,
    start_values,
)
from calibrate import Model
from calibrate.compiler.emit import LANES
from calibrate.compiler.native import compiled, evaluate, load, store, traced
from calibrate.study import load_model

# Of one member's step: 16 multiplications and 17 additions, counted from models/nonlinear4d.py.
OPERATIONS = 33
CHAINS = 12  # enough independent sums to hide the latency of a multiply-add


@compiled
def multiply_add_loop():
    step = traced(lambda x: x * 0.5 + 1, CHAINS)

    def kernel(values, repeats):
        x = load(values, CHAINS)
        for _ in range(repeats):
            x = evaluate(step, (x,))
        store(values, x)

    return kernel


def retyped():
    """nonlinear4d as the paper prints it, with the float literals that users write."""

    def drift(x, p, season):
        u1, u2, v, omega = x
        return (
            -1.0 * p.d_u * u1 + p.gamma * v * u1 - (p.a + omega) * u2,
            -1.0 * p.d_u * u2 + p.gamma * v * u2 + (p.a + omega) * u1,
            -p.d_v * v - 2.0 * p.gamma * 0.5 * (u1**2.0 + u2**2.0),
            0.0 - p.d_omega * omega,
        )

    return Model(**vars(load_model("nonlinear4d").declared) | {"drift": drift}).equations()


def run(data):
    starts, member_steps = start_values(), STARTS * DAYS * MEMBERS
    kernel, truth = ours(starts), ours(starts, members=4096)()
    values, repeats = np.ones((CHAINS, LANES), np.float32), 2_000_000
    rivals = kernel, ours(starts, equations=retyped()), lambda: multiply_add_loop()(values, repeats)
    # In turns, so that a busy moment does not fall on one alone.
    time, retyped_time, loop_time = np.min(
        [[seconds(each, 20) for each in rivals] for _ in range(20)], axis=0
    )
    yield reported(
        "Euler-Maruyama kernel, one core", member_steps / time / 1e9, " billion member-steps/s"
    )

    def against(*variants):
        for variant in variants:  # a peer counts only if it solves the same problem
            assert np.sqrt(np.mean((variant() - truth) ** 2)) < 0.15 * truth.std()
        return min(seconds(variant, 3) for variant in variants) / time

    numpy = (peers.vectorized_numpy(starts, chunk=chunk) for chunk in (35, 150, 1050))
    scans = (
        peers.jax_scan(starts, chunk=chunk, unroll=unroll)
        for chunk in (5, 35, 1050)
        for unroll in (1, 3, 9)
    )
    yield at_least("against vectorized NumPy", against(*numpy), 150)
    yield reported("against a scalar numba loop", against(peers.scalar_numba(starts)))
    yield at_least("against diffrax", against(peers.diffrax_solve(starts)), 300)
    yield at_least("against a JAX scan with pre-drawn noise", against(*scans), 4)

    limit = 2 * values.size * repeats / loop_time
    share = 100 * OPERATIONS * member_steps / time / limit
    yield at_least(
        "share of the core's multiply-add limit", share, 70, "%", f"of {limit / 1e9:.0f} GFLOP/s"
    )
    yield at_most("time of a user's retyped nonlinear4d", retyped_time / time, 1.2)
