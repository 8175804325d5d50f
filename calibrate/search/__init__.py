"""Optuna, workers and the run folder."""

from calibrate.search.profiles import Profile
from calibrate.search.results import Results, Tuned, best_calibration
from calibrate.search.tuning import OnProgress, Progress, Stage

__all__ = ["OnProgress", "Profile", "Progress", "Results", "Stage", "Tuned", "best_calibration"]
