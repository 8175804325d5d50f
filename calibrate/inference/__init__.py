"""The search for the best parameters, and how firmly the data holds them."""

from calibrate.inference.profiles import Profile
from calibrate.inference.tuning import OnProgress, Progress, Stage

__all__ = ["OnProgress", "Profile", "Progress", "Stage"]
