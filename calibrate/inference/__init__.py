"""The search for the best parameters, and how firmly the data holds them."""

from calibrate.inference.profiles import Profile
from calibrate.inference.search import OnProgress, Progress, Search, Stage, ending_of

__all__ = ["OnProgress", "Profile", "Progress", "Search", "Stage", "ending_of"]
