"""Skill tables, baselines and intervals, for anyone's forecasts."""

from calibrate.verification.baselines import BASELINES, baselines
from calibrate.verification.bootstrap import Band, Interval, SkillBands, skill_bands
from calibrate.verification.cases import Cases, common
from calibrate.verification.comparison import (
    Comparison,
    Contrast,
    Difference,
    Standing,
    compare_forecasts,
)
from calibrate.verification.matching import join, match
from calibrate.verification.ranks import rank_histogram
from calibrate.verification.relevance import Explanation, explain
from calibrate.verification.skill import skill_table

__all__ = [
    "BASELINES",
    "Band",
    "Cases",
    "Comparison",
    "Contrast",
    "Difference",
    "Explanation",
    "Interval",
    "SkillBands",
    "Standing",
    "baselines",
    "common",
    "compare_forecasts",
    "explain",
    "join",
    "match",
    "rank_histogram",
    "skill_bands",
    "skill_table",
]
