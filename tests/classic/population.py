"""Theophylline, whose absorption and clearance differ by subject (Pinheiro and Bates 1995)."""

from calibrate import Model, Normal, Parameter

own = {"log": True, "per_series": "random"}
model = Model(
    hidden=("gut", "blood"), inputs=("Dose",), initial=lambda p, now: (now.Dose, 0),
    parameters={"ka": Parameter(0.3, 10, **own), "Cl": Parameter(0.005, 0.5, **own),
                "ke": Parameter(0.01, 0.3, log=True), "tau": Parameter(0.1, 10, log=True)},
    drift=lambda x, p, now: (-p.ka * x[0], p.ka * x[0] * p.ke / p.Cl - p.ke * x[1]),
    measured={"conc": lambda x, p, now: Normal(x[1], p.tau)},
    derived={"V": lambda p: p.Cl / p.ke}, time_unit="hour",
)  # fmt: skip
