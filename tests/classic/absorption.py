"""A dose that is absorbed into the blood and then eliminated."""

from calibrate import Model, Normal, Parameter

model = Model(
    hidden=("gut", "blood"),
    measured={"conc": lambda x, p, now: Normal(x[1], p.tau)},
    inputs=("Dose",),
    initial=lambda p, now: (now.Dose, 0),
    parameters={
        "ka": Parameter(0.3, 10, log=True),
        "ke": Parameter(0.01, 0.3, log=True),
        "V": Parameter(0.05, 5, log=True),
        "tau": Parameter(0.1, 10, log=True),
    },
    drift=lambda x, p, now: (-p.ka * x[0], p.ka * x[0] / p.V - p.ke * x[1]),
    time_unit="hour",
)
