"""Figures, and the page that gathers them."""

from calibrate.report.climate import climate_figure, free_run_figure, predictability_figure
from calibrate.report.conditions import folds_figure, season_figure, strength_figure, year_figure
from calibrate.report.examples import forecast_figure, phase_figure, plume_figure
from calibrate.report.horizons import horizon_figure
from calibrate.report.outcomes import rank_figure, series_figure
from calibrate.report.page import write_report
from calibrate.report.search import history_figure, profile_figure
from calibrate.report.sheet import save_figure
from calibrate.report.skill import (
    amplitude_figure,
    columns_figure,
    information_figure,
    skill_figure,
    spread_figure,
)
from calibrate.report.starts import hidden_figure, record_figure
from calibrate.report.uncertainty import covariance_figure, ellipse_figure

__all__ = [
    "amplitude_figure",
    "climate_figure",
    "columns_figure",
    "covariance_figure",
    "ellipse_figure",
    "folds_figure",
    "forecast_figure",
    "free_run_figure",
    "hidden_figure",
    "history_figure",
    "horizon_figure",
    "information_figure",
    "phase_figure",
    "plume_figure",
    "predictability_figure",
    "profile_figure",
    "rank_figure",
    "record_figure",
    "save_figure",
    "season_figure",
    "series_figure",
    "skill_figure",
    "spread_figure",
    "strength_figure",
    "write_report",
    "year_figure",
]
