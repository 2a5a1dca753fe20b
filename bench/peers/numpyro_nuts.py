"""NumPyro's NUTS in float64, with its chains vectorised. Compiling is not timed.

A program, so that a slow run can be stopped and JAX's hold on the GPU ends with it. It reads a
request as JSON, and writes a line of JSON and then float64 draws as [chain, draw, key].
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro import sample
from numpyro.infer import NUTS

Data = dict[str, Any]


def mtcars(data: Data) -> None:
    intercept = sample("intercept", dist.Uniform(-1000, 1000))
    slope = sample("slope", dist.Uniform(-1000, 1000))
    sigma = sample("sigma", dist.Uniform(0, 2000))
    sample("hp", dist.Normal(intercept + slope * data["mpg"], sigma), obs=data["hp"])


def _tadpoles(data: Data, intercept: Any) -> None:
    beta = sample("beta", dist.Normal().expand([2]))
    gamma = sample("gamma", dist.Normal().expand([2]))
    logit = intercept + beta[data["pred"]] + gamma[data["size"]]
    sample("surv", dist.Binomial(data["density"], logits=logit), obs=data["surv"])


def reedfrogs_pooled(data: Data) -> None:
    _tadpoles(data, sample("alpha", dist.Normal(0, 1.5)))


def reedfrogs_multilevel(data: Data) -> None:
    alpha_bar = sample("alpha_bar", dist.Normal())
    sigma = sample("sigma", dist.Exponential(1))
    _tadpoles(data, alpha_bar + sigma * sample("z", dist.Normal().expand([data["N"]])))


def eight_schools(data: Data) -> None:
    mu = sample("mu", dist.Normal(0, 5))
    tau = sample("tau", dist.HalfCauchy(5))
    z = sample("z", dist.Normal().expand([data["N"]]))
    sample("y", dist.Normal(mu + tau * z, data["sigma"]), obs=data["y"])


def logistic(data: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 2.5))
    beta = sample("beta", dist.Normal().expand([data["K"]]))
    sample("y", dist.Bernoulli(logits=alpha + data["x"] @ beta), obs=data["y"])


MODELS = {
    model.__name__: model
    for model in [mtcars, reedfrogs_pooled, reedfrogs_multilevel, eight_schools, logistic]
}


def _timed(function: Callable[[Any], Any], state: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = jax.block_until_ready(function(state))
    return result, time.perf_counter() - start


def main() -> None:
    request = json.load(sys.stdin)
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", request["device"])
    chains, iterations = request["chains"], request["iterations"]
    data = {
        name: jax.numpy.asarray(value) if isinstance(value, list) else value
        for name, value in request["data"].items()
    }
    # What MCMC(chain_method="vectorized") does, opened up so that compiling can be left out.
    kernel = NUTS(MODELS[request["model"]], dense_mass=request["dense"])
    keys = jax.random.split(jax.random.PRNGKey(request["seed"]), chains)
    state = kernel.init(keys, iterations, None, (data,), {})

    def step(state: Any, _: None) -> tuple[Any, Any]:
        state = kernel.sample(state, (data,), {})
        return state, (state.z, state.diverging)

    phase = jax.jit(lambda s: jax.lax.scan(step, s, length=iterations)).lower(state).compile()
    (state, _), warmup_seconds = _timed(phase, jax.block_until_ready(state))
    (_, (unconstrained, diverging)), sampling_seconds = _timed(phase, state)

    sites = jax.vmap(jax.vmap(kernel.postprocess_fn((data,), {})))(unconstrained)
    result = {
        "warmup_seconds": warmup_seconds,
        "sampling_seconds": sampling_seconds,
        "divergences": int(diverging.sum()),
        "keys": [
            f"{name}[{','.join(map(str, index))}]" if index else name
            for name, site in sites.items()
            for index in np.ndindex(site.shape[2:])
        ],
    }
    draws = np.concatenate(
        [np.reshape(s, (iterations, chains, -1)) for s in sites.values()], axis=2
    )
    sys.stdout.buffer.write(json.dumps(result).encode() + b"\n")
    sys.stdout.buffer.write(draws.swapaxes(0, 1).tobytes())


if __name__ == "__main__":
    main()
