"""How one fold of a cross-validation came out."""

from typing import Any

import numpy as np

from calibrate.forecast import Calibration
from calibrate.measures import horizon
from calibrate.verification import Cases, skill_table


def fold_row(number: int, calibration: Calibration, pooled: Cases, lead: int) -> dict[str, Any]:
    """A row of cross_validation.csv, from the fold's own share of the pooled forecasts."""
    data = calibration.data
    first, last = map(pooled.clock.step, data.validation)
    skill = skill_table([pooled.select(np.arange(first, last + 1))], detail=False)
    skill = skill[skill["subset"] == "all"].set_index("lead")
    return {
        "fold": number,
        "forecast": pooled.name,
        "lookahead": pooled.lookahead,
        **({"synthetic": True} if data.synthetic else {}),
        "training": " to ".join(data.training),
        "validation": " to ".join(data.validation),
        "confirmed": calibration.score.confirmed,
        "horizon": horizon(skill.index.to_numpy(), skill["correlation"].to_numpy()),
        "lead": lead,
        **skill.reindex([lead])[["correlation", "rmse", "log_score"]].iloc[0],
        **{f"parameter_{name}": value for name, value in calibration.parameters.items()},
    }
