"""The steps of verification, one function each, for forecasts that you hold as arrays.

Most work needs only `calibrate.verify`, which takes all these steps. Here, times are the whole
numbers that count the steps of a `Record`. All columns are treated alike, unless you give
`conventions=calibrate.mjo.CONVENTIONS` for an MJO index.

Two kinds of object pass between the steps. `Forecasts` have a `name`, their `starts` and `leads`,
and a `mean` of shape (starts, leads, columns). `Cases` are the same with what was `observed`.

Examples
--------
The examples of this module build on these lines, which verify the baselines on a synthetic record.

>>> import numpy as np
>>> from calibrate.record import Record
>>> from calibrate.verification import baselines, match
>>> noise = np.random.default_rng(0).normal(size=3000)
>>> values = np.convolve(noise, 0.9 ** np.arange(60))[:3000, None]
>>> record = Record(values, ("x",), synthetic=True)
>>> training, starts, leads = range(2000), np.arange(2000, 2980), np.arange(1, 21)
>>> forecasts = baselines(record, training, starts, leads)
>>> cases = [match([each], record) for each in forecasts]
"""

from calibrate.verification.assessment import Assessment
from calibrate.verification.baselines import BASELINES, baselines
from calibrate.verification.bootstrap import Band, Interval, SkillBands, skill_bands
from calibrate.verification.cases import Cases, common
from calibrate.verification.centring import Centring, centred
from calibrate.verification.compare import compare_forecasts
from calibrate.verification.comparison import Comparison, Difference, Standing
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
