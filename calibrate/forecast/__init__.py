"""A calibration and a record give forecasts."""

from calibrate.forecast.calibration import Calibration, ModelFile, Provenance, ScoreResult
from calibrate.forecast.forecaster import Forecaster
from calibrate.forecast.forecasts import Forecasts
from calibrate.forecast.hindcast import free_run, hindcast, simulate, with_members
from calibrate.forecast.outlook import (
    Outlook,
    default_leads,
    lead_range,
    phase_probabilities,
    record_for,
)

__all__ = [
    "Calibration",
    "Forecaster",
    "Forecasts",
    "ModelFile",
    "Outlook",
    "Provenance",
    "ScoreResult",
    "default_leads",
    "free_run",
    "hindcast",
    "lead_range",
    "phase_probabilities",
    "record_for",
    "simulate",
    "with_members",
]
