"""Two problems of the PEtab benchmark collection (Hass and others 2019), as lists of reactions."""

import numpy as np
import pandas as pd

from calibrate import Model, Normal, Parameter

PUBLISHED = {"boehm": -138.222, "sneyd": 319.792}  # log-likelihoods


def stat5(x, p, now):
    """Boehm and others (2014). STAT5A and B form dimers, which pass through the nucleus."""
    monomers, dimers, nuclear = x[:2], x[2:5], x[5:]
    makeup, volumes = np.array([[2, 1, 0], [0, 1, 2]]), 1.4 / 0.45
    epo = 1.25e-7 * np.exp(-p.Epo_degradation_BaF3 * now.time)
    formed = epo * p.k_phos * monomers[[0, 0, 1]] * monomers[[0, 1, 1]]
    entering = np.array([p.k_imp_homo, p.k_imp_hetero, p.k_imp_homo]) * dimers
    leaving = np.array([p.k_exp_homo, p.k_exp_hetero, p.k_exp_homo]) * nuclear
    freed = makeup @ (leaving / volumes - formed)
    return np.concatenate([freed, formed - entering, volumes * entering - leaving])


def stat5_percentages(x):
    weights = np.array([0.107, 0.893])
    bound = x[3] + 2 * weights * x[[2, 4]]
    total = bound + weights * x[:2]
    return 100 * np.append(bound / total, total[0] / total.sum())


def channel(x, p, now):
    """Sneyd and Dufour (2002). An IP3 receptor moves between six states."""
    rest, opened, active, shut, idle_1, idle_2 = range(6)
    ca = now.Ca
    l1 = p.k_1 * p.l2 / (p.k1 * p.l_2)
    l3 = p.k_2 * p.l4 / (p.k2 * p.l_4)
    l5 = p.k_4 * p.l6 / (p.k4 * p.l_6)
    silencing, waking = (p.k1 * l1 + p.l2) * ca, p.k_1 + p.l_2
    moves = {
        (rest, opened): now.IP3 * (p.k2 * l3 + p.l4 * ca) / (l3 + ca + ca * l3 / l1),
        (opened, rest): l5 * (p.k_2 + p.l_4 * ca) / (l5 + ca),
        (rest, idle_1): silencing / (l1 + ca + ca * l1 / l3),
        (idle_1, rest): waking,
        (opened, shut): l5 * p.k3 / (l5 + ca),
        (shut, opened): p.k_3,
        (opened, active): ca * (p.k4 * l5 + p.l6) / (l5 + ca),
        (active, opened): l1 * (p.k_4 + p.l_6) / (l1 + ca),
        (active, idle_2): silencing / (l1 + ca),
        (idle_2, active): waking,
    }
    rates = [0] * 6
    for (source, target), rate in moves.items():
        rates[source] -= rate * x[source]
        rates[target] += rate * x[source]
    return rates


def boehm(parameters):
    def view(place, name):
        return lambda x, p, now: Normal(stat5_percentages(x)[place], getattr(p, f"sd_{name}"))

    columns = "pSTAT5A_rel", "pSTAT5B_rel", "rSTAT5A_rel"
    return Model(
        hidden=("A", "B", "AA", "AB", "BB", "nuclear_AA", "nuclear_AB", "nuclear_BB"),
        measured={name: view(place, name) for place, name in enumerate(columns)},
        initial=lambda p, now: 207.6 * np.array([0.693, 0.307, *[0] * 6]),
        parameters=parameters,
        drift=stat5,
    )


def sneyd(parameters):
    return Model(
        hidden=("rest", "opened", "active", "shut", "idle_1", "idle_2"),
        measured={"measurement": lambda x, p, now: Normal((0.1 * x[1] + 0.9 * x[2]) ** 4, p.sigma)},
        inputs=("IP3", "Ca"),
        initial=lambda p, now: np.eye(6)[0],
        parameters=parameters,
        drift=channel,
    )


def problem(name, folder):
    """The model, the data's path, the options that read it, and the published parameters."""
    table = pd.read_csv(folder / f"{name}_parameters.csv", index_col="name")
    ranges = {key: Parameter(row["low"], row["high"], log=True) for key, row in table.iterrows()}
    model, options = boehm, {}
    if name == "sneyd":
        model, options = sneyd, {"time": "time", "series": "condition", "inputs": ["IP3", "Ca"]}
    return model(ranges), folder / f"{name}.csv", options, table["published"].to_dict()
