"""What can be done with an exported calibration."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from calibrate import forecast, predictability
from calibrate.api.probabilities import Chances
from calibrate.errors import InputError
from calibrate.forecast import Calibration, Outlook, Posterior
from calibrate.io.as_tuned import record_for
from calibrate.io.forecasts import check_members_fit, to_dataset
from calibrate.parallel import lean
from calibrate.record import Moment
from calibrate.verification.events.wording import Wanted
from calibrate.waiting import waiting

if TYPE_CHECKING:
    import xarray as xr


@lean()
def predict(
    calibration: Calibration | str | Path,
    data: Any,
    *,
    date: Moment | None = None,
    first: Moment | None = None,
    last: Moment | None = None,
    leads: int | None = None,
    members: int | None = None,
    keep_members: bool = False,
    replicate: str | None = None,
    draws: Posterior | str | Path | None = None,
    known_parameters: bool = False,
    guidance: Any = None,
    events: Wanted = None,
    probabilities: bool | None = None,
    **options: Any,
) -> "xr.Dataset":
    """Forecast in real time: each forecast uses only the data that was known at its start.

    By default there is one forecast, from the latest date of the record.

    Parameters
    ----------
    calibration : Calibration or path
        What `export` returned, or the file that it wrote.
    data : path, DataFrame or Dataset
        The record to start from.
    date : str, date or number, optional
        Another start for the one forecast.
    first, last : str, date or number, optional
        The ends of a period, to forecast from each start within it.
    leads : int, optional
        How many steps of the record to forecast ahead.
    members : int, optional
        The size of the ensemble, in place of the calibration's.
    keep_members : bool, optional
        Whether to return each member, and not only the mean and the spread.
    replicate : str, optional
        The series to forecast, if the data holds several.
    draws : Posterior or path, optional
        What `sample` returned or wrote, in place of the draws that the calibration holds.
    known_parameters : bool, optional
        Whether to leave out the uncertainty of the parameters, and use the estimates alone.
    guidance : path, DataFrame or Dataset, optional
        The runs of another model, which a guided model needs. Any form that `verify` reads will do.
    events : dict, optional
        Events to give probabilities for, besides the usual ones and the study's. An example is
        `{"warm": "Nino34 > 0.5"}`.
    probabilities : bool, optional
        Whether to give the probabilities of events. By default they are given for up to 100
        starts, or if `events` names any.
    **options
        How to read the data, in place of the options that the calibration remembers.

    Returns
    -------
    xarray.Dataset
        Each column's forecast and its spread, along the dimensions `init` and `lead`. The attribute
        `notes` holds remarks, such as that the record is out of date.

    Examples
    --------
    >>> forecast = calibrate.predict("fit.json", "data.csv", date="2009-06-01", leads=20)
    >>> dict(forecast["RMM1"].sizes)
    {'init': 1, 'lead': 20}
    >>> print(forecast[["RMM1", "spread_RMM1"]].to_dataframe())
    """
    import xarray as xr

    dates = {"date": date, "first": first, "last": last}
    options["guidance"] = guidance
    outlook = outlook_from(
        _opened(calibration),
        data,
        options,
        members,
        replicate,
        draws,
        known_parameters,
        leads=leads,
        **dates,
    )
    if keep_members:
        size = len(outlook.starts), len(outlook.leads), outlook.calibration.ensemble.members
        check_members_fit(*size, len(outlook.record.columns), csv=False)
    chances = Chances.asked(outlook, probabilities, events, members)
    chunks = [to_dataset(chances.beside(e)) for e in outlook.forecasts(members=keep_members)]
    dataset = xr.concat(
        chunks, "init", data_vars="minimal", coords="minimal", compat="override", join="exact"
    )
    return dataset.assign_attrs(
        notes="\n".join(outlook.notes + chances.notes + outlook.later_notes)
    )


@lean()
def filter_states(
    calibration: Calibration | str | Path, data: Any, *, guidance: Any = None, **options: Any
) -> pd.DataFrame:
    """Estimate the model's hidden variables along a record.

    A filtered value uses the record up to its own row. A smoothed one uses later rows too, and so
    its column has "lookahead" in its name.

    Parameters
    ----------
    calibration : Calibration or path
        What `export` returned, or the file that it wrote.
    data : path, DataFrame or Dataset
        The record.
    guidance : path, DataFrame or Dataset, optional
        The runs of another model, which a guided model needs.
    **options
        How to read the data, in place of the options that the calibration remembers.

    Returns
    -------
    DataFrame
        A row for each time. It holds the filtered and smoothed states with their 95% bands, what
        was expected of each value, and the innovation, which says how far off that was.

    Examples
    --------
    >>> states = calibrate.filter_states(nile.calibration(), nile.record.to_frame())
    >>> states.loc[1970, ["volume", "level_filtered"]].round(-1).tolist()
    [740.0, 800.0]
    """
    calibration = _opened(calibration)
    record = record_for(calibration, data, guidance, **options)
    return forecast.track(calibration, record).to_frame()


@lean()
def simulate(
    calibration: Calibration | str | Path,
    steps: int,
    *,
    seed: int | None = None,
    data: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Make a synthetic record, by letting the tuned model run freely.

    Parameters
    ----------
    calibration : Calibration or path
        What `export` returned, or the file that it wrote.
    steps : int
        How many rows to make.
    seed : int, optional
        The seed of the random numbers. By default it is the calibration's.
    data : path, DataFrame or Dataset, optional
        A record that supplies the model's inputs, or the times of an uneven record.
    **options
        How to read that data.

    Returns
    -------
    DataFrame
        The record, in the data's own units.

    Examples
    --------
    >>> calibrate.simulate("fit.json", 365, seed=1).shape
    (365, 2)
    """
    calibration = _opened(calibration)
    record = None if data is None else record_for(calibration, data, **options)
    frame = forecast.simulate(calibration, steps, seed, record).to_frame()
    frame.attrs = calibration.marks | {"synthetic": True}
    return frame


@lean()
def predictability_table(
    calibration: Calibration | str | Path, data: Any, *, leads: int | None = None, **options: Any
) -> pd.DataFrame:
    """Measure how much the model's forecasts say beyond its own climate, at each lead.

    This is the predictability that the model claims for itself (DelSole 2004). It is not verified
    skill, which `verify` measures.

    Parameters
    ----------
    calibration : Calibration or path
        What `export` returned, or the file that it wrote.
    data : path, DataFrame or Dataset
        The record that supplies the starts.
    leads : int, optional
        The last lead, in steps of the record.
    **options
        How to read the data, in place of the options that the calibration remembers.

    Returns
    -------
    DataFrame
        A row for each lead, with measures in nats such as `predictive_information` and
        `relative_entropy`.

    Examples
    --------
    >>> table = calibrate.predictability_table("fit.json", "data.csv", leads=20)
    >>> print(table.loc[1, "relative_entropy"] > table.loc[20, "relative_entropy"])
    True
    """
    calibration = _opened(calibration)
    return predictability.assess(calibration, record_for(calibration, data, **options), leads)


@waiting("preparing the forecast")
def outlook_from(
    calibration: Calibration,
    data: Any,
    options: dict[str, Any],
    members: int | None,
    replicate: str | None,
    draws: Posterior | str | Path | None,
    known_parameters: bool,
    **when: Any,
) -> Outlook:
    """Forecasts from a user's data and its options, for `predict` and the command alike."""
    if draws is not None and known_parameters:
        raise InputError("Draws are given, but the parameters are known. Leave one out.")
    calibration = forecast.with_members(calibration, members)
    whole = record_for(calibration, data, **options)
    record = forecast.one_series(whole, replicate)
    name = next(iter(whole.series), None) if replicate is None else str(replicate)
    outlook = Outlook.of(calibration.for_series(name), record, **when)
    if calibration.per_series and name not in calibration.series:
        note = "This series was not fitted, so its random effects are drawn from the population."
        outlook = replace(outlook, notes=(*outlook.notes, note))
    if draws is not None:
        return outlook.with_draws(draws)
    return outlook if known_parameters else outlook.with_own_draws()


def _opened(calibration: Calibration | str | Path) -> Calibration:
    if isinstance(calibration, str | Path):
        return Calibration.load(calibration)
    if not isinstance(calibration, Calibration):
        raise InputError(
            "Give a Calibration, such as results.calibration(name), or an export's path."
        )
    return calibration
