import numpy as np
import pytest
from scipy.linalg import expm

from calibrate import Model, Parameter
from calibrate.process import SCHEMES, Process, Resolution, States, integrate, noise
from calibrate.record import Clock
from calibrate.study.catalogue import load_model

NOISY = [(name, SCHEMES[name].order) for name in ("heun", "euler", "moments")]
START = np.array([1.5, -0.5, 0.4, -0.3])


def forecast(
    equations,
    parameters,
    resolution,
    leads,
    *,
    count=1,
    start=START,
    dt=1 / 30,
    doubt=0.0,
    first=0,
    clock=Clock(),  # noqa: B008
    **options,
):
    hidden = len(equations.hidden)
    starts = States(
        first + np.arange(count),
        np.tile(start[: equations.size], (count, 1)),
        np.tile(doubt * np.eye(hidden), (count, 1, 1)),
    )
    options = {"seed": 3, "hidden": True} | options
    process = Process(equations, dt).at(resolution)
    return integrate(
        process,
        process.timeline(clock),
        equations.vector(parameters),
        starts,
        np.array(leads),
        members=resolution.members,
        **options,
    )


@pytest.fixture
def unsolved(monkeypatch):
    """Linear models go through the kernel of the moments, as any other does."""
    monkeypatch.setattr(Process, "exact", False)


def closed_form(name, p, time, doubt=0.0):
    """Mean and covariance of a linear model, by Van Loan's matrix exponential."""
    matrix, sigma = np.array([[-p["d_u"], -p["a"]], [p["a"], -p["d_u"]]]), [p["sigma_u"]] * 2
    if name == "linear4d":
        matrix = np.block(
            [[matrix, np.eye(2)], [np.zeros((2, 2)), -np.diag([p["d_v"], p["d_omega"]])]]
        )
        sigma += [p["sigma_v"], p["sigma_omega"]]
    n = len(matrix)
    blocks = expm(np.block([[-matrix, np.diag(sigma) ** 2], [0 * matrix, matrix.T]]) * time)
    flow, start = blocks[n:, n:].T, np.diag([0, 0, doubt, doubt][:n])
    return flow @ START[:n], flow @ blocks[:n, n:] + flow @ start @ flow.T


@pytest.mark.parametrize(("scheme", "order"), NOISY)
@pytest.mark.usefixtures("unsolved")
def test_weak_order_of_the_mean(truth, scheme, order):
    equations, p = load_model("linear4d").equations, truth["linear4d"]
    exact = closed_form("linear4d", p, 1)[0]
    steps = (64, 128) if scheme == "euler" else (8, 16)
    coarse, fine = (
        np.linalg.norm(forecast(equations, p, Resolution(scheme, n), [1], dt=1).mean - exact)
        for n in steps
    )
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.15)


@pytest.mark.parametrize(("scheme", "order"), NOISY)
@pytest.mark.usefixtures("unsolved")
def test_weak_order_of_the_variance(scheme, order):
    equations, p = load_model("linear2d").equations, {"d_u": 1.0, "a": 0.0, "sigma_u": 1.0}
    exact = closed_form("linear2d", p, 1)[1].trace()
    coarse, fine = (
        forecast(equations, p, Resolution(scheme, n, 8192), [1], dt=1, count=1500)
        .covariance.mean(axis=(0, 1))
        .trace()
        - exact
        for n in (3, 6)
    )
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.35)


@pytest.mark.parametrize("name", ["linear2d", "linear4d"])
def test_moments_match_the_closed_form(truth, name):
    outcome = forecast(
        load_model(name).equations, truth[name], Resolution("moments"), [1, 10, 45], doubt=0.3
    )
    for index, lead in enumerate([1, 10, 45]):
        mean, covariance = closed_form(name, truth[name], lead / 30, doubt=0.3)
        np.testing.assert_allclose(outcome.mean[0, index], mean, atol=1e-5)
        np.testing.assert_allclose(outcome.covariance[0, index], covariance, atol=1e-5)


@pytest.mark.parametrize("scheme", ["euler", "heun"])
def test_kernel_agrees_with_plain_float64_and_independent_noise(truth, scheme):
    p, dt, random = truth["nonlinear4d"], 1 / 60, np.random.default_rng(5)

    def drift(u1, u2, v, omega):
        growth, speed = p["gamma"] * v - p["d_u"], p["a"] + omega
        hidden = -p["d_v"] * v - p["gamma"] * (u1**2 + u2**2), -p["d_omega"] * omega
        return np.array([growth * u1 - speed * u2, growth * u2 + speed * u1, *hidden])

    sigma = np.array([[p["sigma_u"]], [p["sigma_u"]], [p["sigma_v"]], [p["sigma_omega"]]])
    x = START[:, None] + [[0], [0], [0.5], [0.5]] * random.standard_normal((4, 100_000))
    for _ in range(60):
        kick = sigma * dt**0.5 * random.standard_normal(x.shape)
        guess = x + dt * drift(*x) + kick
        x = guess if scheme == "euler" else x + dt * (drift(*x) + drift(*guess)) / 2 + kick

    equations, resolution = load_model("nonlinear4d").equations, Resolution(scheme, 2, 1000)
    outcome = forecast(equations, p, resolution, [30], count=200, doubt=0.25, needs="members")
    members = outcome.members.reshape(-1, 4)
    np.testing.assert_allclose(outcome.mean.mean(axis=(0, 1)), x.mean(axis=1), atol=0.012)
    np.testing.assert_allclose(outcome.covariance.mean(axis=(0, 1)), np.cov(x), atol=0.015)
    levels = [0.01, 0.25, 0.99]
    np.testing.assert_allclose(
        np.quantile(members, levels, axis=0), np.quantile(x.T, levels, axis=0), atol=0.05
    )


@pytest.mark.parametrize("members", [2, 22, 64])
def test_moments_reduced_on_the_fly_are_those_of_the_members(truth, members):
    equations, resolution = load_model("nonlinear4d").equations, Resolution(members=members)
    outcome = forecast(
        equations, truth["nonlinear4d"], resolution, [7], needs="members", hidden=False
    )
    sample = outcome.members[0, 0].astype(float)
    assert sample.shape == (members, 2)
    np.testing.assert_allclose(outcome.mean[0, 0], sample.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(outcome.covariance[0, 0], np.cov(sample.T, ddof=0), atol=1e-6)


def test_the_halves_of_an_ensemble_mirror_each_other(truth):
    equations = load_model("linear4d").equations
    outcome = forecast(
        equations, truth["linear4d"], Resolution(members=20), [9], doubt=1, needs="members"
    )
    anomalies = outcome.members[0, 0] - outcome.mean[0, 0]
    np.testing.assert_allclose(anomalies[:10], -anomalies[10:], atol=1e-5)


def test_long_paths_do_not_repeat_the_pool():
    """Brownian variance after many more steps than the pool has rows, and no shared error."""
    equations, p = load_model("linear2d").equations, {"d_u": 0, "a": 0, "sigma_u": 1}
    outcome = forecast(
        equations, p, Resolution("euler", 1000, 64), [30], count=200, needs="members"
    )
    np.testing.assert_allclose(outcome.covariance.mean(axis=(0, 1)), np.eye(2), atol=0.05)
    first_members = outcome.members[:, 0, :32, 0]
    assert abs(np.corrcoef(first_members[1:].ravel(), first_members[:-1].ravel())[0, 1]) < 0.04
    assert np.abs(np.corrcoef(first_members.T) - np.eye(32)).max() < 0.3


def test_the_pool_has_exact_moments():
    rows = noise.pool(1, 3).reshape(-1, 24).astype(float)
    np.testing.assert_allclose(rows.T @ rows / len(rows), np.eye(24), atol=1e-6)
    assert rows.mean() == pytest.approx(0, abs=1e-9)
    assert np.mean(rows**4) == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("scheme", ["heun", "moments"])
def test_a_forecast_does_not_depend_on_its_company(truth, scheme):
    equations, p, resolution = (
        load_model("nonlinear4d").equations,
        truth["nonlinear4d"],
        Resolution(scheme),
    )
    together = forecast(equations, p, resolution, [3, 8], count=5, first=-2, needs="members")
    alone = forecast(equations, p, resolution, [8], first=1, needs="members")
    assert np.array_equal(together.members[3, 1], alone.members[0, 0])


@pytest.mark.parametrize("scheme", ["euler", "heun", "moments"])
def test_state_dependent_correlated_noise_is_ito(scheme):
    """Two geometric Brownian motions. Stratonovich would raise their means by 8% and 13%."""
    model = Model(
        observed=("a", "b"),
        parameters={},
        drift=lambda x, p, season: -0.2 * x,
        diffusion=lambda x, p, season: [[0.4 * x[0], 0], [0.3 * x[1], 0.4 * x[1]]],
    )
    outcome = forecast(
        model.equations(), {}, Resolution(scheme, 4, 4096), [30], count=50, start=np.ones(2)
    )
    np.testing.assert_allclose(outcome.mean.mean(axis=(0, 1)), np.exp(-0.2), rtol=0.004)
    exact = np.exp(-0.4) * np.expm1([[0.16, 0.12], [0.12, 0.25]])
    np.testing.assert_allclose(outcome.covariance.mean(axis=(0, 1)), exact, rtol=0.03)


@pytest.mark.parametrize("scheme", ["heun", "moments"])
@pytest.mark.parametrize("clock", [Clock(), Clock("month"), Clock("day", 5, calendar="noleap")])
def test_the_season_follows_the_calendar(scheme, clock):
    model = Model(
        observed=("x",),
        parameters={"rate": Parameter(0, 9)},
        drift=lambda x, p, season: p.rate * season.cos,
        diffusion=lambda x, p, season: 0,
        time_unit="year",
    )
    april = clock.step("2011-04-01")
    outcome = forecast(
        model.equations(),
        {"rate": 2 * np.pi},
        Resolution(scheme, 8),
        [round(0.5 / clock.years)],
        start=np.ones(1),
        first=april,
        clock=clock,
        dt=clock.years,
    )
    assert outcome.mean.item() == pytest.approx(
        -1, abs=0.005
    )  # the sine, half a year after its peak


@pytest.mark.parametrize(
    ("unit", "days"), [("day", 1), ("month", 365.2425 / 12), ("year", 365.2425)]
)
@pytest.mark.parametrize(("rate", "substeps"), [(0.1, 1), (0.9, 5)])
def test_the_default_step_follows_the_physics_and_not_its_unit(unit, days, rate, substeps):
    functions = {"drift": lambda x, *_: -rate * days * x, "diffusion": lambda *_: 1}
    equations = Model(observed=("x",), parameters={}, time_unit=unit, **functions).equations()
    process = Process.on(equations, Clock())
    assert process.needed(process.timeline(Clock()), np.empty(0)) == substeps


@pytest.mark.parametrize(("calendar", "days"), [("standard", 365.2425), ("noleap", 365)])
@pytest.mark.parametrize(("unit", "in_year"), [("year", 1), ("month", 12)])
def test_twelve_months_make_a_calendar_year(calendar, days, unit, in_year):
    functions = {"drift": lambda *_: 1, "diffusion": lambda *_: 1}
    equations = Model(observed=("x",), parameters={}, time_unit=unit, **functions).equations()
    assert Process.on(equations, Clock(calendar=calendar)).dt * days == pytest.approx(in_year)


def test_a_linear_model_is_solved_exactly_in_one_substep(truth):
    p = truth["linear4d"] | {"d_v": 300}
    found = forecast(load_model("linear4d").equations, p, Resolution("moments"), [1, 2], doubt=0.3)
    for index, days in enumerate([1, 2]):
        mean, covariance = closed_form("linear4d", p, days / 30, 0.3)
        np.testing.assert_allclose(found.mean[0, index], mean, atol=1e-12)
        np.testing.assert_allclose(found.covariance[0, index], covariance, atol=1e-7)


def test_the_exact_step_of_a_seasonal_model_is_the_limit_of_small_ones(monkeypatch):
    model = load_model("seasonal4d")
    p = {key: bounds.value(0.8) for key, bounds in model.declared.ranges.items()}
    options = {"leads": [1, 20], "count": 800, "doubt": 0.3}
    found = forecast(model.equations, p, Resolution("moments"), **options, needs="members")
    monkeypatch.setattr(Process, "exact", False)
    fine = forecast(model.equations, p, Resolution("moments", 8), **options)
    np.testing.assert_allclose(found.mean, fine.mean, atol=4e-3)
    np.testing.assert_allclose(
        found.covariance[..., :2, :2], fine.covariance[..., :2, :2], atol=4e-3
    )
    spread = found.members[..., 0].var(axis=2).mean(axis=0)
    np.testing.assert_allclose(spread, fine.covariance[..., 0, 0].mean(axis=0), rtol=0.05)
