"""The particle filter's problems in pypomp, in float32 and without its tables of results."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pypomp

dhaka = pypomp.models.dhaka


def measles():
    """Its own London, at the published values. Its draws are approximate, and ours exact."""
    towns = pypomp.models.UKMeasles
    published = towns.AK_mles()["London"].to_dict() | {"mu": 0.02, "alpha": 0.976}
    return towns.pomp("London", pypomp.PompParameters(published), model="001", clean=True)


def volatility(returns, mu, k, eta):
    """As a user of pypomp would write it: one step a day, and the return as a measurement."""

    def rinit(theta_, key, covars, t0):
        width = theta_["eta"] / jnp.sqrt(2 * theta_["k"])
        return {"h": theta_["mu"] + width * jax.random.normal(key)}

    @pypomp.vectorized
    def rproc(X_, theta_, key, covars, t, dt):
        h = X_["h"]
        kick = theta_["eta"] * jax.random.normal(key, h.shape)
        return {"h": h + theta_["k"] * (theta_["mu"] - h) + kick}

    def dmeas(Y_, X_, theta_, covars, t):
        return -(jnp.log(2 * jnp.pi) + X_["h"] + Y_["y"] ** 2 * jnp.exp(-X_["h"])) / 2

    return pypomp.Pomp(
        ys=pd.DataFrame({"y": np.array(returns)}, index=1.0 + np.arange(len(returns))),
        theta=pypomp.PompParameters({"mu": mu, "k": k, "eta": eta}),
        statenames=["h"],
        t0=0.0,
        rinit=rinit,
        rproc=rproc,
        dmeas=dmeas,
        nstep=1,
    )


def likelihoods(model, particles, batch):
    """A function from a seed to so many log-likelihoods, which JAX computes side by side."""
    struct, theta = model.to_struct(), model.theta.to_jax_array(model.canonical_param_names)

    @jax.jit
    def run(thetas, seed):
        keys = jax.random.split(jax.random.key(seed), (batch, 1))
        return pypomp.functional.pfilter(struct, thetas, particles, keys)["logLik"]

    thetas = theta.repeat(batch, axis=0)
    return lambda seed=0: np.ravel(run(thetas, seed))
