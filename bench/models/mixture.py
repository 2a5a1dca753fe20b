"""Two normal components, told apart by the order of their means."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    mu = bg.sample("mu", bg.Ordered(bg.Normal(0, 2)), [2])
    sigma = bg.sample("sigma", bg.HalfNormal(2), [2])
    theta = bg.sample("theta", bg.Beta(5, 5))
    bg.observe("y", bg.Mixture(torch.stack([theta, 1 - theta]), bg.Normal(mu, sigma)))
