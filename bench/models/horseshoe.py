"""Sparse regression with a regularised horseshoe (Piironen and Vehtari, 2017), non-centred."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    predictors = data["x"].shape[1]
    alpha = bg.sample("alpha", bg.Normal(0, 2))
    sigma = bg.sample("sigma", bg.HalfNormal(2))
    tau = bg.sample("tau", bg.HalfNormal(0.1))
    local = bg.sample("local", bg.HalfStudentT(3, 1), [predictors])
    z = bg.sample("z", bg.Normal(0, 1), [predictors])
    scale = tau * local
    beta = z * scale / torch.sqrt(1 + scale**2)
    bg.observe("y", bg.Normal(alpha + data["x"] @ beta, sigma))
