"""The ensemble kernel run backwards: the exact slopes of its forecasts, on the same noise."""

from functools import partial

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, backwards
from calibrate.compiler.emit import LANES
from calibrate.compiler.native import Kernel, compiled, evaluate, load, store, traced
from calibrate.ensemble.magnitudes import Precision
from calibrate.ensemble.noise import aligned, draws, picks, streams
from calibrate.ensemble.pairs import drawn_pair, moved_pair
from calibrate.ensemble.scheme import Step, Task
from calibrate.ensemble.timing import ahead_of, steadily_ahead_of
from calibrate.model import Equations


@compiled
def slopes_kernel(
    equations: Equations, step: Step, precision: Precision, uncertain: int, steady: bool, kept: int
) -> Kernel:
    """Each path is run again and stored, and its weights are carried back along it."""
    size, noises, now_size = equations.size, equations.noises, equations.now_size
    count, entries = len(equations.parameters), uncertain**2
    rows, carried_rows, kept_rows, kept_entries = 2 * size, 2 * size + count, 2 * kept, kept**2

    # `times` are the substep's length, and whether it is the first of its step.
    def move(pair: Symbols, p: Symbols, now: Symbols, times: Symbols, draws: Symbols) -> Symbols:
        pair = pair * (1 - (1 - equations.carried.repeat(2)) * times[1])
        return moved_pair(equations, step, pair, p, now, times[:1], draws)

    # `weights` are those of the pair, followed by the parameters' slopes so far.
    def move_back(weights: Symbols, *groups: Symbols) -> Symbols:
        by_pair, by_parameters, *_ = backwards(move, weights[:rows], *groups)
        return np.append(by_pair, weights[rows:] + by_parameters)

    def draw_back(weights: Symbols, *groups: Symbols) -> Symbols:
        by_centre, by_uncertainty, _ = backwards(
            partial(drawn_pair, equations), weights[:rows], *groups
        )
        return np.concatenate([weights[rows:], by_centre, by_uncertainty])

    def reached(weights: Symbols, pair: Symbols, share: Symbols, *lead: Symbols) -> Symbols:
        mean, by_mean, by_covariance, by_members = lead
        anomalies, matrix = (
            pair[:kept_rows].reshape(kept, 2).T - mean,
            by_covariance.reshape(kept, kept),
        )
        added = (by_mean + anomalies @ (matrix + matrix.T)).T.ravel() * share[0] + by_members
        return np.append(weights[:kept_rows] + added, weights[kept_rows:])

    of_draw, of_move = (size, entries, uncertain), (rows, count, now_size, 2, noises)
    draw, undraw = (
        traced(partial(drawn_pair, equations), *of_draw),
        traced(draw_back, carried_rows, *of_draw),
    )
    advance, retreat = traced(move, *of_move), traced(move_back, carried_rows, *of_move)
    at_lead = traced(reached, carried_rows, rows, 1, kept, kept, kept_entries, kept_rows)
    width, real = max(uncertain, 1), np.dtype(precision).type

    def kernel(task: Task, slopes: Task, pool: Floats) -> None:
        (dates, centres, covariances), leads, pairs = task.starts, task.leads, task.size // 2
        p, zeros = load(task.parameters, count), np.zeros((carried_rows, 2, LANES), real)
        share, by_members = np.empty((1, 2, LANES), real), np.zeros((kept_rows, 2, LANES), real)
        found = np.empty((count + size + entries, 2, LANES), real)
        for start in range(len(dates)):
            if steady:
                ends, lengths, moments = steadily_ahead_of(task.grid, start, leads[-1])
            else:
                ends, lengths, moments = ahead_of(task.grid, start, leads[-1])
            path = aligned((ends[-1] + 1, rows, 2, LANES), real)
            picked = np.empty((ends[-1], 2), np.uint64)
            first = np.zeros(ends[-1] + 1)
            for end in ends:
                first[end] = 1
            law = load(centres[start], size), load(covariances[start].ravel(), entries)
            for double in range(-(-pairs // (2 * LANES))):
                generators, first_picks = picks(streams(task.seed, dates[start], double))
                pair = evaluate(draw, (*law, draws(pool, first_picks, width)))
                store(path[0], pair)
                for k in range(ends[-1]):
                    generators, chosen = picks(generators)
                    picked[k, 0], picked[k, 1] = chosen
                    now, kicks = load(moments[k], now_size), draws(pool, chosen, noises)
                    times = (task.grid.dt, 0.0) if steady else (lengths[k], first[k])
                    pair = evaluate(advance, (pair, p, now, times, kicks))
                    store(path[k + 1], pair)
                weights = load(zeros, carried_rows)
                for lead in range(len(leads) - 1, -1, -1):
                    _weights_of_lanes(slopes.members[start, lead], pairs, double, share, by_members)
                    last, earliest = ends[leads[lead]], ends[leads[lead - 1]] if lead else 0
                    given = (
                        load(task.mean[start, lead], kept),
                        load(slopes.mean[start, lead], kept),
                        load(slopes.covariance[start, lead].ravel(), kept_entries),
                        load(by_members, kept_rows),
                    )
                    weights = evaluate(
                        at_lead, (weights, load(path[last], rows), load(share, 1), *given)
                    )
                    for k in range(last - 1, earliest - 1, -1):
                        chosen = picked[k, 0], picked[k, 1]
                        now, kicks = load(moments[k], now_size), draws(pool, chosen, noises)
                        times = (task.grid.dt, 0.0) if steady else (lengths[k], first[k])
                        weights = evaluate(
                            retreat, (weights, load(path[k], rows), p, now, times, kicks)
                        )
                store(found, evaluate(undraw, (weights, *law, draws(pool, first_picks, width))))
                _add_lanes(found, slopes.parameters)
                _add_lanes(found[count:], slopes.starts.mean[start])
                _add_lanes(found[count + size :], slopes.starts.covariance[start].ravel())

    return kernel


@njit
def _weights_of_lanes(members: Floats, pairs: int, double: int, share: Floats, own: Floats) -> None:
    """Each lane's share in the ensemble's moments, and its `own` weights if members have any."""
    for block in range(2):
        for lane in range(LANES):
            pair = (2 * double + block) * LANES + lane
            share[0, block, lane] = (pair < pairs) / (2 * pairs)
            for row in range(len(own) if members.size else 0):
                place = row % 2 * pairs + pair
                own[row, block, lane] = members[row // 2, place] if pair < pairs else 0.0


@njit(fastmath={"reassoc"})
def _add_lanes(lanes: Floats, totals: Floats) -> None:
    for i in range(len(totals)):
        total = 0.0
        for lane in range(LANES):
            total += np.float64(lanes[i, 0, lane]) + lanes[i, 1, lane]
        totals[i] += total
