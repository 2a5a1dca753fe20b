"""Counts whose log rate is a Gaussian process, non-centred."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    x = data["x"]
    rho = bg.sample("rho", bg.Gamma(25, 4))
    alpha = bg.sample("alpha", bg.HalfNormal(2))
    z = bg.sample("z", bg.Normal(0, 1), x.shape)
    covariance = alpha**2 * torch.exp(-((x[:, None] - x) ** 2) / (2 * rho**2))
    f = bg.deterministic("f", torch.linalg.cholesky(covariance + 1e-10 * torch.eye(len(x))) @ z)
    bg.observe("k", bg.PoissonLog(f))
