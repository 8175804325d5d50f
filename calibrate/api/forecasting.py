"""What can be done with an exported calibration."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from calibrate import forecast, predictability
from calibrate.api.probabilities import Chances
from calibrate.data import Moment
from calibrate.errors import InputError
from calibrate.forecast import Calibration, Outlook, Posterior, record_for
from calibrate.forecast.formats import to_dataset
from calibrate.verification.events.wording import Wanted

if TYPE_CHECKING:
    import xarray as xr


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
    guidance: Any = None,
    events: Wanted = None,
    probabilities: bool | None = None,
    **options: Any,
) -> "xr.Dataset":
    """Real-time forecasts from one date, from each of `first` to `last`, or else from the latest.

    `replicate` names one of several series. `options` replace the data options that the
    calibration remembers. Notes, such as that the record is stale, are in the `notes` attribute.
    With `draws` from `sample`, or their file, forecasts include the uncertainty of the parameters.
    A guided model needs `guidance`: another model's runs, in any form that `verify` reads.

    Forecasts have the `probabilities` of the usual events, the study's, and any more `events`,
    such as {"warm": "Nino34 > 0.5"}. Over 100 starts have them only if one of the two is given.
    """
    import xarray as xr

    dates = {"date": date, "first": first, "last": last}
    options["guidance"] = guidance
    outlook = Outlook.read(
        _opened(calibration), data, options, members, replicate, draws, leads=leads, **dates
    )
    chances = Chances.asked(outlook, probabilities, events, members)
    chunks = [to_dataset(chances.beside(e)) for e in outlook.forecasts(members=keep_members)]
    dataset = xr.concat(
        chunks, "init", data_vars="minimal", coords="minimal", compat="override", join="exact"
    )
    return dataset.assign_attrs(notes="\n".join(outlook.notes + chances.notes))


def filter_states(
    calibration: Calibration | str | Path, data: Any, *, guidance: Any = None, **options: Any
) -> pd.DataFrame:
    """The filtered and smoothed states along a record, with 95% bands, and the innovations.

    A filtered value uses the record up to its own row. A smoothed one uses later rows too, and so
    its column has "lookahead" in its name.
    """
    calibration = _opened(calibration)
    record = record_for(calibration, data, guidance, **options)
    return forecast.track(calibration, record).to_frame()


def simulate(
    calibration: Calibration | str | Path,
    steps: int,
    *,
    seed: int | None = None,
    data: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """A synthetic record from a free run of the model, in the data's units.

    `data` supplies the model's inputs, and the times of an uneven record.
    """
    calibration = _opened(calibration)
    record = None if data is None else record_for(calibration, data, **options)
    frame = forecast.simulate(calibration, steps, seed, record).to_frame()
    frame.attrs = calibration.marks | {"synthetic": True}
    return frame


def predictability_table(
    calibration: Calibration | str | Path, data: Any, *, leads: int | None = None, **options: Any
) -> pd.DataFrame:
    """The model's own predictability by lead, in nats. It is not verified skill."""
    calibration = _opened(calibration)
    return predictability.assess(calibration, record_for(calibration, data, **options), leads)


def _opened(calibration: Calibration | str | Path) -> Calibration:
    if isinstance(calibration, str | Path):
        return Calibration.load(calibration)
    if not isinstance(calibration, Calibration):
        raise InputError(
            "Give a Calibration, such as results.calibration(name), or an export's path."
        )
    return calibration
