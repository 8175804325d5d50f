"""A posterior as a table and a few sentences."""

import numpy as np

from calibrate.filters import FILTERS
from calibrate.forecast import Calibration, Posterior
from calibrate.forecast.posterior import GOOD_R_HAT
from calibrate.report.text.cells import Heading, Row, Table, decimals, number
from calibrate.words import listed

# The draws' span is cut into bins. One at an end of the range may hold this share of the fullest.
_BINS, _CUT_OFF = 20, 0.05


def posterior_table(posterior: Posterior) -> Table:
    sampling, rows = posterior.sampling, []
    for name, median, low, high, r_hat, bulk, tail in posterior.table.itertuples():
        # An interval that spans orders of magnitude needs the figures of each end.
        estimate, *cells = (
            number(value, decimals(min(high - low, abs(value) if low > 0 else np.inf)))
            for value in (posterior.estimates[name], median, low, high)
        )
        cells[1:] = [" to ".join(cells[1:]), f"{r_hat:.3f}", f"{bulk:,.0f}", f"{tail:,.0f}"]
        rows.append(Row([name, estimate, *cells]))
    first = Heading("Parameter", f"posterior of {sampling.strategy}")
    checks = [Heading(name, name) for name in ("R-hat", "bulk ESS", "tail ESS")]
    note = "The estimate is the search's. ESS is the effective sample size."
    return Table([first, "Estimate", "Median", "95% interval", *checks], rows, note=note)


def posterior_remarks(posterior: Posterior, fit: Calibration) -> list[str]:
    """Whether it converged, and what else a reader of the table should know."""
    sampling, table = posterior.sampling, posterior.table
    chains, size = len(posterior.log_likelihood), posterior.log_likelihood.size
    effort = f"{sampling.steps:,} steps of {chains} independent ensembles"
    goal = f"R-hat below {GOOD_R_HAT} and an ESS of {sampling.needed_ess:,} or more"
    if posterior.converged:
        remarks = [f"Converged after {effort}, with {goal}. There are {size:,} draws."]
    else:
        enough = table[["ess_bulk", "ess_tail"]].min(axis=1) >= sampling.needed_ess
        short = table.index[~(enough & (table["r_hat"] < GOOD_R_HAT))].tolist()
        remarks = [
            f"NOT CONVERGED after {effort}, so do not rely on these numbers. The goal is {goal}, "
            f"which is not met for {listed(short)}. Give more --steps, or fix parameters that the "
            "data does not determine."
        ]
    if cut := _cut_off(posterior):
        remarks.append(
            f"The draws of {listed(cut)} reach an end of the searched range, which also limits the "
            "prior. Another range would give another interval."
        )
    if sampling.particles:
        remarks.append(
            f"Each proposal had up to {sampling.particles:,} fresh particles. Their noise, "
            f"{sampling.noise:.2g} in the log-likelihood, does not bias the posterior."
        )
    elif not FILTERS[fit.filter.name].exact:
        title = FILTERS[fit.filter.name].title
        remarks.append(f"The likelihood is that of the {title}, which is an approximation.")
    return remarks + fit.cautions


def _cut_off(posterior: Posterior) -> list[str]:
    """The parameters whose density is still noticeable at an end of their range."""
    names = []
    for name, bounds in posterior.sampling.ranges.items():
        places = np.vectorize(bounds.position)(posterior.draws[name])
        width = np.ptp(places) / _BINS
        at_ends = max((places <= width).sum(), (places >= 1 - width).sum())
        if at_ends > _CUT_OFF * np.histogram(places, _BINS)[0].max():
            names.append(name)
    return names
