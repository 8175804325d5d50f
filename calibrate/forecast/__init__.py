"""A calibration and a record give forecasts."""

from calibrate.forecast.calibration import Calibration
from calibrate.forecast.forecaster import Forecaster, in_months
from calibrate.forecast.free_run import free_run, simulate
from calibrate.forecast.hindcast import diverged, hindcast, with_members
from calibrate.forecast.intervals import Interval, Uncertainty
from calibrate.forecast.outlook import (
    Outlook,
    default_leads,
    lead_range,
)
from calibrate.forecast.past_errors import with_past_errors, with_tested_spread
from calibrate.forecast.posterior import Posterior
from calibrate.forecast.provenance import Ending, ModelFile, Provenance, ScoreResult
from calibrate.forecast.requirements import one_series
from calibrate.forecast.tracking import track
from calibrate.record.forecasts import Forecasts

__all__ = [
    "Calibration",
    "Ending",
    "Forecaster",
    "Forecasts",
    "Interval",
    "ModelFile",
    "Outlook",
    "Posterior",
    "Provenance",
    "ScoreResult",
    "Uncertainty",
    "default_leads",
    "diverged",
    "free_run",
    "hindcast",
    "in_months",
    "lead_range",
    "one_series",
    "simulate",
    "track",
    "with_members",
    "with_past_errors",
    "with_tested_spread",
]
