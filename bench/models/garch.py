"""GARCH(1, 1), as an ordinary loop with writes in place."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    y = data["y"]
    mu = bg.sample("mu", bg.Flat())
    alpha0 = bg.sample("alpha0", bg.Flat(lower=0))
    alpha1 = bg.sample("alpha1", bg.Flat(0, 1))
    beta1 = bg.sample("beta1", bg.Flat(0, 1 - alpha1))
    variance = torch.zeros(len(y))
    variance[0] = data["sigma1"] ** 2
    for t in range(1, len(y)):
        variance[t] = alpha0 + alpha1 * (y[t - 1] - mu) ** 2 + beta1 * variance[t - 1]
    bg.observe("y", bg.Normal(mu, variance.sqrt()))
