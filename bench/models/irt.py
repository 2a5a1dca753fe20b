"""A two-parameter item response model, centred."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    items, people = data["y"].shape
    sigma_theta = bg.sample("sigma_theta", bg.HalfCauchy(2))
    sigma_a = bg.sample("sigma_a", bg.HalfCauchy(2))
    sigma_b = bg.sample("sigma_b", bg.HalfCauchy(2))
    mu_b = bg.sample("mu_b", bg.Normal(0, 5))
    theta = bg.sample("theta", bg.Normal(0, sigma_theta), [people])
    a = bg.sample("a", bg.LogNormal(0, sigma_a), [items])
    b = bg.sample("b", bg.Normal(mu_b, sigma_b), [items])
    bg.observe("y", bg.BernoulliLogit(a[:, None] * (theta - b[:, None])))
