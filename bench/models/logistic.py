"""Logistic regression."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    alpha = bg.sample("alpha", bg.Normal(0, 2.5))
    beta = bg.sample("beta", bg.Normal(0, 1), [data["x"].shape[1]])
    bg.observe("y", bg.BernoulliLogit(alpha + data["x"] @ beta))
