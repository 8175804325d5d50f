"""The whole job as a scientist would write it in NumPy and Optuna: filter, ensemble, criterion."""

import numpy as np
import optuna

DT, MEMBERS = 1 / 30, 256


def filter_hidden(series, p):
    means, covariances = np.zeros((len(series), 2)), np.zeros((len(series), 2, 2))
    mean, damping = np.zeros(2), np.array([p["d_v"], p["d_omega"]])
    noise = np.diag([p["sigma_v"] ** 2, p["sigma_omega"] ** 2])
    covariance, half = noise / (2 * damping), np.exp(-damping * DT / 2)
    for day in range(1, len(series)):
        u1, u2 = (series[day - 1] + series[day]) / 2
        known = np.array([-p["d_u"] * u1 - p["a"] * u2, -p["d_u"] * u2 + p["a"] * u1])
        coupling = np.array([[p["gamma"] * u1, -u2], [p["gamma"] * u2, u1]]) * DT
        forcing = np.array([-p["gamma"] * (u1**2 + u2**2), 0]) * DT / 2
        mean, covariance = half * mean + forcing, np.outer(half, half) * covariance + noise * DT / 2
        spread = coupling @ covariance @ coupling.T + p["sigma_u"] ** 2 * DT * np.eye(2)
        gain = covariance @ coupling.T @ np.linalg.inv(spread)
        covariance = covariance - gain @ coupling @ covariance
        mean = mean + gain @ (series[day] - series[day - 1] - known * DT - coupling @ mean)
        mean -= covariance[:, 0] * p["gamma"] * DT
        mean, covariance = half * mean + forcing, np.outer(half, half) * covariance + noise * DT / 2
        means[day], covariances[day] = mean, covariance
    return means, covariances


def criterion(forecast, observed):
    joint, bias = np.cov(observed.T, forecast.T), (observed - forecast).mean(axis=0)
    ratio, det = np.linalg.solve(joint[2:, 2:], joint[:2, :2]), np.linalg.det
    entropy = np.log(det(np.cov((observed - forecast).T))) / 2
    relative = (
        bias @ np.linalg.solve(joint[2:, 2:], bias) + ratio.trace() - 2 - np.log(det(ratio))
    ) / 2
    mutual = np.log(det(joint[:2, :2]) * det(joint[2:, 2:]) / det(joint)) / 2
    return (np.exp(entropy) + np.exp(relative)) / np.exp(mutual)


def score(p, series, truth, rows, leads, substeps):
    random, dt = np.random.default_rng(0), DT / substeps
    means, covariances = filter_hidden(series, p)
    hidden = means[rows, :, None] + np.linalg.cholesky(covariances[rows]) @ random.standard_normal(
        (len(rows), 2, MEMBERS)
    )
    (u1, u2), (v, omega), scores = series[rows].T[..., None], hidden.swapaxes(0, 1), []
    sigma = (
        np.array([p["sigma_u"], p["sigma_u"], p["sigma_v"], p["sigma_omega"]])[:, None, None]
        * dt**0.5
    )
    for day in range(1, leads[-1] + 1):
        for _ in range(substeps):
            kicks, growth, speed = (
                sigma * random.standard_normal((4, *v.shape)),
                p["gamma"] * v - p["d_u"],
                p["a"] + omega,
            )
            u1, u2, v, omega = (
                u1 + (growth * u1 - speed * u2) * dt + kicks[0],
                u2 + (growth * u2 + speed * u1) * dt + kicks[1],
                v - (p["d_v"] * v + p["gamma"] * (u1**2 + u2**2)) * dt + kicks[2],
                omega - p["d_omega"] * omega * dt + kicks[3],
            )
        if day in leads:
            scores.append(
                criterion(np.column_stack([u1.mean(axis=1), u2.mean(axis=1)]), truth[rows + day])
            )
    return np.mean(scores)


def tune(ranges, trials, *problem):
    def objective(trial):
        p = {
            name: trial.suggest_float(name, each.low, each.high, log=each.log)
            for name, each in ranges.items()
        }
        return np.log(score(p, *problem))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.CmaEsSampler(seed=0))
    study.optimize(objective, n_trials=trials)
    return study.best_params
