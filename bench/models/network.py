"""A network with one hidden layer. Priors around pretrained weights tell its units apart."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    w = bg.sample("w", bg.Normal(data["w0"], 0.2))
    b = bg.sample("b", bg.Normal(data["b0"], 0.2))
    v = bg.sample("v", bg.Normal(data["v0"], 0.2))
    alpha = bg.sample("alpha", bg.Normal(0, 1))
    sigma = bg.sample("sigma", bg.HalfNormal(1))
    bg.observe("y", bg.Normal(alpha + torch.tanh(data["x"] @ w + b) @ v, sigma))
