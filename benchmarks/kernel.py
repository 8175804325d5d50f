"""Euler-Maruyama on one core: against the peers at an equal step, and against the core's limit."""

from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.common import (
    DAYS,
    MEMBERS,
    STARTS,
    ours,
    reported,
    seconds,
    start_values,
)
from calibrate import Model
from calibrate.compiler.loop import NOTHING, Loop, Order, Sizes
from calibrate.compiler.machine_code import Lanes
from calibrate.study import load_model

# Of one member's step: 16 multiplications and 17 additions, counted from models/nonlinear4d.py.
OPERATIONS = 33
CHAINS = 12  # enough independent sums to hide the latency of a multiply-add
SUMS = 16_000_000  # in each chain


def multiply_add_loop(width, repeats):
    loop = Loop(Sizes(CHAINS, 0).stage(lambda x, *_: x * 0.5 + 1), lanes=Lanes(width, "float32"))
    state, unwritten = np.ones((CHAINS, width), np.float32), np.empty((1, 0, width), np.float32)
    return partial(loop.bind(Order.of(repeats), state, NOTHING, NOTHING, [[unwritten]]).run, 1)


def retyped():
    """nonlinear4d as the paper prints it, with the float literals that users write."""

    def drift(x, p, now):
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
    # Sixteen lanes are the quicker only where one register holds them.
    loops = [multiply_add_loop(width, SUMS // width) for width in (8, 16)]
    rivals = kernel, ours(starts, equations=retyped()), *loops
    # In turns, so that a busy moment does not fall on one alone.
    time, retyped_time, *loop_times = np.min(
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
    yield reported("against vectorized NumPy", against(*numpy))
    yield reported("against a scalar numba loop", against(peers.scalar_numba(starts)))
    yield reported("against diffrax", against(peers.diffrax_solve(starts)))
    yield reported("against a JAX scan with pre-drawn noise", against(*scans))

    limit = 2 * CHAINS * SUMS / min(loop_times)
    share = 100 * OPERATIONS * member_steps / time / limit
    yield reported(
        "share of the core's multiply-add limit", share, "%", f"of {limit / 1e9:.0f} GFLOP/s"
    )
    yield reported("time of a user's retyped nonlinear4d", retyped_time / time)
