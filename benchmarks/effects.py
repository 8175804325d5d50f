"""A whole fit with two random effects, on synthetic subjects like those given theophylline."""

import time

import numpy as np
import pandas as pd

import calibrate
from benchmarks.common import reported
from benchmarks.particles import CLASSIC

HOURS = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])


def subjects(count):
    random, ke, dose = np.random.default_rng(0), 0.085, 4.5
    ka, clearance = random.lognormal(np.log([1.6, 0.04]), [0.65, 0.17], (count, 1, 2)).T[
        :, 0, :, None
    ]
    curves = dose * ka * ke / clearance / (ka - ke) * (np.exp(-ke * HOURS) - np.exp(-ka * HOURS))
    names, conc = np.arange(count).repeat(len(HOURS)), random.normal(curves, 0.7).ravel()
    return pd.DataFrame({"name": names, "hour": np.tile(HOURS, count), "Dose": dose, "conc": conc})


def seconds(count):
    reading = {"time": "hour", "series": "name", "columns": ["conc"], "inputs": ["Dose"]}
    table, begun = subjects(count), time.process_time()
    found = calibrate.fit(CLASSIC / "population.py", table, jobs=1, **reading)
    assert found.score.converged
    return time.process_time() - begun


def run(data):
    seconds(12)  # which compiles
    few, many = seconds(100), seconds(1000)
    detail = f"{many:.3g} s against {few:.3g} s"
    yield reported("random effects: time for 1,000 series against 100", many / few, detail=detail)
