"""The choices in verification that a field may make in its own way."""

from collections.abc import Sequence

from calibrate.arrays import Floats, Mask
from calibrate.measures import amplitude
from calibrate.record import Clock, Record
from calibrate.verification.cases import Cases
from calibrate.verification.events.wording import Quantities


class Conventions:
    """These suit any record. `calibrate.mjo` has a subclass with those of MJO forecasting."""

    def holds_anomalies(self, record: Record) -> bool:
        """Whether the values are anomalies by definition, and so need no centring."""
        return False

    def ranks_by_horizon(self, cases: Cases) -> bool:
        """Whether the horizon picks the best forecast, and not a proper score."""
        return False

    def amplitudes(self, cases: Cases) -> Floats:
        """How strong an event is at each step of the record."""
        return amplitude(cases.anomalies(hindsight=False))

    def regimes(self, cases: Cases) -> dict[str, Mask]:
        """Named sets of the record's steps, by which skill is also reported."""
        return {}

    def terms(self, cases: Cases, forecast: Floats, observed: Floats) -> dict[str, Floats]:
        """Further scores of each case, from its anomalies. NaN leaves a case out of the mean."""
        return {}

    def plane(self, columns: Sequence[str]) -> list[str]:
        """The two of these columns that have an amplitude and a phase, if there are such."""
        return []

    def quantities(self, columns: Sequence[str]) -> Quantities:
        """What an event may be about, other than one of these columns."""
        return {}

    def events(self, clock: Clock, columns: Sequence[str], strong: float) -> dict[str, str]:
        """The field's own events by name, as a user would write them."""
        return {}


GENERAL = Conventions()
