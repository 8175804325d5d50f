"""How MJO forecasts are verified. Without RMM1 and RMM2, the general conventions hold."""

from collections.abc import Sequence

import numpy as np

from calibrate.arrays import Floats, Mask, complete
from calibrate.measures.pathwise import amplitude, mjo_phase, phase_errors
from calibrate.mjo.events import quantities
from calibrate.mjo.phases import components
from calibrate.record import Clock, Record
from calibrate.verification import Cases, Conventions
from calibrate.verification.events.wording import Quantities


class _Mjo(Conventions):
    def holds_anomalies(self, record: Record) -> bool:
        return len(record.columns) == 2 and components(record.columns) is not None

    def ranks_by_horizon(self, cases: Cases) -> bool:
        return components(cases.record.columns) is not None and cases.centre is None

    def amplitudes(self, cases: Cases) -> Floats:
        places = components(cases.record.columns)
        return amplitude(cases.record.values[:, places]) if places else super().amplitudes(cases)

    def regimes(self, cases: Cases) -> dict[str, Mask]:
        if not (places := components(cases.record.columns)):
            return {}
        index = cases.record.values[:, places]
        phases = mjo_phase(np.nan_to_num(index))
        return {f"phase_{phase}": complete(index) & (phases == phase) for phase in range(1, 9)}

    def terms(self, cases: Cases, forecast: Floats, observed: Floats) -> dict[str, Floats]:
        if not (places := components(cases.columns)):
            return {}
        return {"phase_error": phase_errors(forecast[..., places], observed[..., places])}

    def plane(self, columns: Sequence[str]) -> list[str]:
        return [columns[place] for place in components(columns) or ()]

    def quantities(self, columns: Sequence[str]) -> Quantities:
        return quantities(columns, self.plane(columns))

    def events(self, clock: Clock, columns: Sequence[str], strong: float) -> dict[str, str]:
        if not components(columns):
            return {}
        events = {"phase": "phase", "strong": f"amplitude > {strong:.12g}"}
        spell = {"strong_for_5_days": f"{events['strong']} for 5"}
        return events | spell if clock.kind == "day" else events


CONVENTIONS: Conventions = _Mjo()
