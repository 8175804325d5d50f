"""Exporting a strategy, which imports little so that it is quick."""

from pathlib import Path
from typing import TYPE_CHECKING

from calibrate.files import check_output
from calibrate.forecast.calibration import Calibration
from calibrate.study.best import BEST, Best, chosen

if TYPE_CHECKING:
    from calibrate.api.results import Results


def export(
    run: "str | Path | Results", strategy: str | None = None, path: str | Path | None = None
) -> Calibration:
    """Take one strategy out of a run, with all that is needed to forecast with it.

    Parameters
    ----------
    run : Results or path
        What `tune` returned, or its run folder.
    strategy : str, optional
        The strategy's name, which may be left out if there is only one.
    path : str or Path, optional
        A JSON file to write it to.

    Returns
    -------
    Calibration
        The tuned parameters with the model's equations.

    Examples
    --------
    >>> calibrate.export("runs/demo", "real-time", "fit.json").model
    'linear4d'
    """
    inputs = []
    if not isinstance(run, str | Path):
        calibration = run.calibration(strategy)
    elif (best := Path(run, BEST)).is_file():
        calibration, inputs = chosen(Best.read(best).strategies, strategy, str(run)), [best]
    else:  # A kill may have left the results without their copies.
        from calibrate.study.results_file import open_results

        calibration = open_results(Path(run)).calibration(strategy)
    if path is not None:
        if calibration.model_file:
            inputs.append(Path(calibration.model_file.path))
        check_output(Path(path), inputs, [".json"])
        calibration.save(path)
    return calibration
