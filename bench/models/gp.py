"""Gaussian process regression, with the function integrated out."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    x = data["x"]
    rho = bg.sample("rho", bg.LogNormal(0, 0.5))
    alpha = bg.sample("alpha", bg.LogNormal(0, 0.5))
    sigma = bg.sample("sigma", bg.LogNormal(-1, 0.5))
    covariance = alpha**2 * torch.exp(-((x[:, None] - x) ** 2) / (2 * rho**2))
    bg.observe("y", bg.MultiNormal(0, covariance + sigma**2 * torch.eye(len(x))))
