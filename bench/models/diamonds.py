"""Log prices of 5,000 diamonds on 24 correlated predictors."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    x = data["X"][:, 1:]
    centred = x - bg.constant("centre", x.mean(0))
    b = bg.sample("b", bg.Normal(0, 1), [x.shape[1]])
    intercept = bg.sample("Intercept", bg.StudentT(3, 8, 10))
    sigma = bg.sample("sigma", bg.HalfStudentT(3, 10))
    bg.observe("Y", bg.Normal(intercept + centred @ b, sigma))
