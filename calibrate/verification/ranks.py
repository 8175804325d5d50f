"""Rank histograms: flat when outcomes look like one more member."""

import numpy as np
from scipy.special import ndtr, stdtr

from calibrate.arrays import Floats, complete
from calibrate.measures.pathwise import ratio
from calibrate.verification.cases import NO_RANK, Cases


def rank_histogram(cases: Cases, lead: int, bins: int = 10) -> Floats:
    """Count where the outcomes fell within the forecast distributions.

    The shares are equal if the spread is right, and form a U if it is too small. A forecast without
    members is taken as Gaussian, or as Student's t if an ensemble gave its mean and covariance.

    Parameters
    ----------
    cases : Cases
        One forecast beside what happened.
    lead : int
        The lead at which to count.
    bins : int, optional
        Into how many equally likely slices each distribution is cut.

    Returns
    -------
    ndarray
        The share of outcomes in each slice, of shape (columns, bins). It is NaN for a forecast
        without any spread.

    Examples
    --------
    >>> rank_histogram(cases[0], lead=5, bins=4).shape
    (1, 4)
    """
    cases = cases.select(leads=cases.leads[cases.lead_index(lead)])
    known, edges = cases.known, np.linspace(0, 1, bins + 1)
    counts = np.zeros((len(cases.columns), bins))
    if cases.ranks is not None:
        # A rank that straddles two bins is shared between them, so any ensemble size can be flat.
        rank_edges = np.linspace(0, 1, cases.ranked_among + 2 + cases.antithetic)
        if cases.antithetic:  # between mirrored members, the middle rank is twice as likely
            rank_edges = np.delete(rank_edges, len(rank_edges) // 2)
        for column, ranks in enumerate(cases.ranks[known].T):
            each = np.bincount(ranks[ranks != NO_RANK], minlength=cases.ranked_among + 1)
            counts[column] = np.diff(np.interp(edges, rank_edges, np.cumsum([0, *each])))
    elif cases.covariance is not None:
        deviations = np.sqrt(np.maximum(cases.covariance[known].diagonal(0, 1, 2), 0))
        z, sampling = ratio(cases.observed[known] - cases.mean[known], deviations), cases.sampling
        freedom, widening = (
            np.broadcast_to(each, known.shape)[known][:, None]
            for each in (sampling.freedom(), np.sqrt(1 + sampling.mean_variance))
        )
        quantiles = np.where(np.isnan(freedom), ndtr(z), stdtr(freedom, z / widening))
        counts[:] = [np.histogram(each, edges)[0] for each in quantiles[complete(quantiles)].T]
    return ratio(counts, counts.sum(axis=1, keepdims=True))
