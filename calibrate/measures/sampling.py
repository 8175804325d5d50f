"""What follows from estimating a forecast's mean and covariance from only so many members.

The formulas are exact for Gaussian members. Sizes may differ from case to case.
"""

from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers


class Sampling(NamedTuple):
    """The ensemble from which a mean and a covariance were estimated, for a fair `log_score`.

    The covariance of m independent members is divided by m - 1, and has m - 1 degrees of freedom.
    That of m antithetic members is divided by m, and has m / 2. The correction that follows is that
    of Leutbecher and Baran (2024).

    Attributes
    ----------
    size : int or ndarray
        The number of members, which may differ from case to case. The default, 0, says that the
        mean and the covariance are exact.
    antithetic : bool
        Whether the members form pairs that mirror each other. By default they do not.

    Examples
    --------
    A surprising outcome counts less against a forecast whose spread came from only ten members.

    >>> forecast = np.zeros(1), np.eye(1)
    >>> log_score(*forecast, np.array([[3.0]])).round(2)
    array([5.42])
    >>> log_score(*forecast, np.array([[3.0]]), Sampling(size=10)).round(2)
    array([4.43])
    """

    size: int | Integers = 0
    antithetic: bool = False

    @property
    def exact(self) -> bool:
        return not np.any(self.size)

    @property
    def mean_variance(self) -> Floats:
        """The covariance of the mean, as a share of the members'. Mirrored pairs pin the mean."""
        return np.where(np.equal(self.size, 0), 0, (not self.antithetic) / np.maximum(self.size, 1))

    def freedom(self, least: int = 1) -> Floats:
        """The covariance's degrees of freedom. They are NaN if there are fewer than `least`."""
        freedom = self.size // 2 if self.antithetic else self.size - 1
        return np.where(freedom >= least, freedom, np.nan)

    def members_for(self, freedom: int) -> int:
        """The size that has so many degrees of freedom."""
        return 2 * freedom if self.antithetic else freedom + 1

    def fewest_for_log_score(self, columns: int) -> int:
        """The least size at which the inverse of the members' covariance has a finite mean."""
        return self.members_for(columns + 2)

    def fewest_for_interval(self, columns: int) -> int:
        """The least size at which the fair log score has a finite variance, and so an interval."""
        return self.members_for(columns + 4)

    def unbiased(self, distance: Floats, log_determinant: Floats, columns: int) -> Floats:
        """Estimate, without bias, the sum of these two terms for an unlimited ensemble.

        `distance` is a squared Mahalanobis distance. This is the fair log score of Leutbecher and
        Baran (2024), written in the degrees of freedom of the covariance's Wishart distribution.
        """
        from scipy.special import digamma

        freedom = self.freedom(columns + 2)
        shortfall = sum(np.log(freedom / 2) - digamma((freedom - k) / 2) for k in range(columns))
        fair = distance * (1 - (columns + 1) / freedom) - columns * self.mean_variance + shortfall
        return np.where(np.equal(self.size, 0), distance, fair) + log_determinant

    def region(self, probability: float, columns: int) -> Floats:
        """The squared Mahalanobis distance within which one more member falls with `probability`.

        It is a quantile of Hotelling's T squared, or of chi-squared where the moments are exact.
        """
        from scipy.special import chdtri, fdtri

        freedom = self.freedom(columns)
        rest = freedom - columns + 1
        hotelling = freedom * columns / rest * fdtri(columns, rest, probability)
        exact = chdtri(columns, 1 - probability)
        return np.where(np.equal(self.size, 0), exact, (1 + self.mean_variance) * hotelling)

    def crps_excess(self, deviation: Floats) -> Floats:
        """What sampling adds to the CRPS of a reliable Gaussian forecast, to first order."""
        shortfall = np.nan_to_num(1 / (4 * self.freedom()))  # of a sample's standard deviation
        return deviation / (1 - shortfall) * (self.mean_variance + shortfall) / (2 * np.sqrt(np.pi))
