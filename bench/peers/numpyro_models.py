"""The benchmark's models for NumPyro and BlackJAX. Their data are NumPy arrays of float64."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import factor, sample
from numpyro.distributions import constraints

Data = dict[str, Any]


def _flat(name: str, support: Any, *shape: int) -> Any:
    return sample(name, dist.ImproperUniform(support, (), shape))


def mtcars(data: Data) -> None:
    intercept = sample("intercept", dist.Uniform(-1000, 1000))
    slope = sample("slope", dist.Uniform(-1000, 1000))
    sigma = sample("sigma", dist.Uniform(0, 2000))
    sample("hp", dist.Normal(intercept + slope * data["mpg"], sigma), obs=data["hp"])


def _tadpoles(data: Data, intercept: Any) -> None:
    beta = sample("beta", dist.Normal().expand([2]))
    gamma = sample("gamma", dist.Normal().expand([2]))
    logit = intercept + beta[data["pred"].astype(int)] + gamma[data["size"].astype(int)]
    sample(
        "surv",
        dist.Binomial(data["density"].astype(int), logits=logit),
        obs=data["surv"].astype(int),
    )


def reedfrogs_pooled(data: Data) -> None:
    _tadpoles(data, sample("alpha", dist.Normal(0, 1.5)))


def reedfrogs_multilevel(data: Data) -> None:
    alpha_bar = sample("alpha_bar", dist.Normal())
    sigma = sample("sigma", dist.Exponential(1))
    _tadpoles(data, alpha_bar + sigma * sample("z", dist.Normal().expand(data["surv"].shape)))


def eight_schools(data: Data) -> None:
    mu = sample("mu", dist.Normal(0, 5))
    tau = sample("tau", dist.HalfCauchy(5))
    z = sample("z", dist.Normal().expand([len(data["y"])]))
    sample("y", dist.Normal(mu + tau * z, data["sigma"]), obs=data["y"])


def logistic(data: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 2.5))
    beta = sample("beta", dist.Normal().expand([data["x"].shape[1]]))
    sample("y", dist.Bernoulli(logits=alpha + data["x"] @ beta), obs=data["y"])


def ar5(data: Data) -> None:
    order, y = int(data["K"]), data["y"]
    lags = np.stack([y[order - 1 - k : -1 - k] for k in range(order)], axis=1)
    alpha = sample("alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([order]))
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    sample("y", dist.Normal(alpha + lags @ beta, sigma), obs=y[order:])


def diamonds(data: Data) -> None:
    centred = data["X"][:, 1:] - data["X"][:, 1:].mean(0)
    b = sample("b", dist.Normal().expand([centred.shape[1]]))
    intercept = sample("Intercept", dist.StudentT(3, 8, 10))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    sample("Y", dist.Normal(intercept + centred @ b, sigma), obs=data["Y"])


def garch(data: Data) -> None:
    mu = _flat("mu", constraints.real)
    alpha0 = _flat("alpha0", constraints.positive)
    alpha1 = _flat("alpha1", constraints.unit_interval)
    beta1 = _flat("beta1", constraints.interval(0, 1 - alpha1))
    shocks = alpha0 + alpha1 * (data["y"][:-1] - mu) ** 2
    variance = _autoregression(beta1, jnp.asarray(data["sigma1"] ** 2), shocks)
    sample("y", dist.Normal(mu, jnp.sqrt(variance)), obs=data["y"])


def _autoregression(slope: Any, first: Any, shocks: Any) -> Any:
    _, rest = jax.lax.scan(lambda state, shock: (slope * state + shock,) * 2, first, shocks)
    return jnp.concatenate([first[None], rest])


def _squared_exponential(x: Any, alpha: Any, rho: Any, diagonal: Any) -> Any:
    return alpha**2 * jnp.exp(-((x[:, None] - x) ** 2) / (2 * rho**2)) + diagonal * np.eye(len(x))


def gp_poisson(data: Data) -> None:
    rho = sample("rho", dist.Gamma(25, 4))
    alpha = sample("alpha", dist.HalfNormal(2))
    z = sample("z", dist.Normal().expand(data["x"].shape))
    f = jnp.linalg.cholesky(_squared_exponential(data["x"], alpha, rho, 1e-10)) @ z
    sample("k", dist.Poisson(jnp.exp(f)), obs=data["k"].astype(int))


def hmm(data: Data) -> None:
    transition = jnp.stack([sample(f"theta{i}", dist.Dirichlet(np.ones(2))) for i in (1, 2)])
    mu = _flat("mu", constraints.positive_ordered_vector, 2)
    factor("mu_prior", dist.Normal(np.array([3.0, 10.0])).log_prob(mu).sum())
    log_emissions = dist.Normal(mu).log_prob(data["y"][:, None])
    shift = jax.lax.stop_gradient(log_emissions.max(1, keepdims=True))

    def step(predicted: Any, emission: Any) -> tuple[Any, Any]:
        joint = predicted * emission
        return (joint / joint.sum()) @ transition, joint.sum()

    _, likelihoods = jax.lax.scan(step, np.full(2, 0.5), jnp.exp(log_emissions - shift))
    factor("y", jnp.log(likelihoods).sum() + shift.sum())


def irt(data: Data) -> None:
    items, people = data["y"].shape
    sigma_theta = sample("sigma_theta", dist.HalfCauchy(2))
    sigma_a = sample("sigma_a", dist.HalfCauchy(2))
    sigma_b = sample("sigma_b", dist.HalfCauchy(2))
    mu_b = sample("mu_b", dist.Normal(0, 5))
    theta = sample("theta", dist.Normal(0, sigma_theta).expand([people]))
    a = sample("a", dist.LogNormal(0, sigma_a).expand([items]))
    b = sample("b", dist.Normal(mu_b, sigma_b).expand([items]))
    sample("y", dist.Bernoulli(logits=a[:, None] * (theta - b[:, None])), obs=data["y"])


def kilpisjarvi(data: Data) -> None:
    alpha = sample("alpha", dist.Normal(data["pmualpha"], data["psalpha"]))
    beta = sample("beta", dist.Normal(data["pmubeta"], data["psbeta"]))
    sigma = _flat("sigma", constraints.positive)
    sample("y", dist.Normal(alpha + beta * data["x"], sigma), obs=data["y"])


def lynx_hare(data: Data) -> None:
    """With our fixed Runge-Kutta steps, since JAX's adaptive solver is far slower."""
    steps = 4
    theta = _flat("theta", constraints.positive, 4)
    prior = dist.Normal(np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05]))
    factor("theta_prior", prior.log_prob(theta).sum())
    z_init = sample("z_init", dist.LogNormal(math.log(10), 1).expand([2]))
    sigma = sample("sigma", dist.LogNormal(-1, 1).expand([2]))
    growth, meeting = jnp.stack([theta[0], -theta[2]]), jnp.stack([-theta[1], theta[3]])

    def slope(z: Any) -> Any:
        return (growth + meeting * z[::-1]) * z

    def step(z: Any, h: Any) -> tuple[Any, Any]:
        k1 = slope(z)
        k2 = slope(z + h / 2 * k1)
        k3 = slope(z + h / 2 * k2)
        z = z + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(z + h * k3))
        return z, z

    _, z = jax.lax.scan(step, z_init, np.repeat(np.diff(data["ts"], prepend=0) / steps, steps))
    sample("y_init", dist.LogNormal(jnp.log(z_init), sigma), obs=data["y_init"])
    sample("y", dist.LogNormal(jnp.log(z[steps - 1 :: steps]), sigma), obs=data["y"])


def mixture(data: Data) -> None:
    mu = _flat("mu", constraints.ordered_vector, 2)
    factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = sample("theta", dist.Beta(5, 5))
    first, second = (dist.Normal(mu[k], sigma[k]).log_prob(data["y"]) for k in range(2))
    factor("y", jnp.logaddexp(jnp.log(theta) + first, jnp.log1p(-theta) + second).sum())


def radon(data: Data) -> None:
    mu_alpha = sample("mu_alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([2]))
    sigma_alpha = sample("sigma_alpha", dist.HalfNormal())
    sigma_y = sample("sigma_y", dist.HalfNormal())
    alpha = mu_alpha + sigma_alpha * sample("z", dist.Normal().expand([int(data["J"])]))
    county = data["county_idx"].astype(int) - 1
    mean = alpha[county] + beta[0] * data["log_uppm"] + beta[1] * data["floor_measure"]
    sample("log_radon", dist.Normal(mean, sigma_y), obs=data["log_radon"])


def horseshoe(data: Data) -> None:
    predictors = data["x"].shape[1]
    alpha = sample("alpha", dist.Normal(0, 2))
    sigma = sample("sigma", dist.HalfNormal(2))
    tau = sample("tau", dist.HalfNormal(0.1))
    scale = tau * sample("local", dist.FoldedDistribution(dist.StudentT(3)).expand([predictors]))
    beta = sample("z", dist.Normal().expand([predictors])) * scale / jnp.sqrt(1 + scale**2)
    sample("y", dist.Normal(alpha + data["x"] @ beta, sigma), obs=data["y"])


def crossed(data: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 5))
    beta = sample("beta", dist.Normal())
    sigma_user = sample("sigma_user", dist.HalfNormal())
    sigma_item = sample("sigma_item", dist.HalfNormal())
    sigma = sample("sigma", dist.HalfNormal())
    a = sample("a", dist.Normal(0, sigma_user).expand([int(data["users"])]))
    b = sample("b", dist.Normal(0, sigma_item).expand([int(data["items"])]))
    mean = alpha + beta * data["x"] + a[data["user"].astype(int)] + b[data["item"].astype(int)]
    sample("y", dist.Normal(mean, sigma), obs=data["y"])


def volatility(data: Data) -> None:
    mu = sample("mu", dist.Normal(0, 2))
    phi = sample("phi", dist.Beta(20, 3))
    sigma = sample("sigma", dist.HalfNormal(0.5))
    shocks = sigma * sample("z", dist.Normal().expand(data["y"].shape))
    h = _autoregression(phi, shocks[0] / jnp.sqrt(1 - phi**2), shocks[1:])
    sample("y", dist.Normal(0, jnp.exp((mu + h) / 2)), obs=data["y"])


def gp(data: Data) -> None:
    rho = sample("rho", dist.LogNormal(0, 0.5))
    alpha = sample("alpha", dist.LogNormal(0, 0.5))
    sigma = sample("sigma", dist.LogNormal(-1, 0.5))
    covariance = _squared_exponential(data["x"], alpha, rho, sigma**2)
    sample("y", dist.MultivariateNormal(0.0, covariance), obs=data["y"])


def network(data: Data) -> None:
    w, b, v = (sample(name, dist.Normal(data[f"{name}0"], 0.2)) for name in "wbv")
    alpha = sample("alpha", dist.Normal())
    sigma = sample("sigma", dist.HalfNormal())
    sample("y", dist.Normal(alpha + jnp.tanh(data["x"] @ w + b) @ v, sigma), obs=data["y"])
