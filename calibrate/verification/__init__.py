"""Skill tables, baselines and intervals, for anyone's forecasts."""

from calibrate.verification.assessment import Assessment
from calibrate.verification.baselines import BASELINES, baselines
from calibrate.verification.bootstrap import Band, Interval, SkillBands, skill_bands
from calibrate.verification.cases import Cases, common
from calibrate.verification.centring import Centring, centred
from calibrate.verification.comparison import Comparison, Difference, Standing, compare_forecasts
from calibrate.verification.contrasts import Contrast
from calibrate.verification.conventions import Conventions
from calibrate.verification.events.reliability import reliability
from calibrate.verification.events.skill import event_table
from calibrate.verification.matching import join, match
from calibrate.verification.ranks import rank_histogram
from calibrate.verification.relevance import Explanation, explain
from calibrate.verification.skill import skill_table

__all__ = [
    "BASELINES",
    "Assessment",
    "Band",
    "Cases",
    "Centring",
    "Comparison",
    "Contrast",
    "Conventions",
    "Difference",
    "Explanation",
    "Interval",
    "SkillBands",
    "Standing",
    "baselines",
    "centred",
    "common",
    "compare_forecasts",
    "event_table",
    "explain",
    "join",
    "match",
    "rank_histogram",
    "reliability",
    "skill_bands",
    "skill_table",
]
