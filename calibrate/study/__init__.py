"""The study file, the catalogue of plug-ins, and the plan that they make together."""

from calibrate.objectives.forecast_score import Objective
from calibrate.study.catalogue import bundled, load_model, load_score
from calibrate.study.plan import Plan, make_plans
from calibrate.study.settings import Settings, Study, load_study
from calibrate.study.split import Split
from calibrate.study.strategy import Strategy

__all__ = [
    "Objective",
    "Plan",
    "Settings",
    "Split",
    "Strategy",
    "Study",
    "bundled",
    "load_model",
    "load_score",
    "load_study",
    "make_plans",
]
