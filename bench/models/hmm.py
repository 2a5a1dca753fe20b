"""A hidden Markov model with two states and normal emissions."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    theta1 = bg.sample("theta1", bg.FlatSimplex(), [2])
    theta2 = bg.sample("theta2", bg.FlatSimplex(), [2])
    mu = bg.sample("mu", bg.Ordered(bg.Flat(lower=0)), [2])
    bg.factor("mu_prior", bg.Normal(torch.tensor([3.0, 10.0]), 1).log_prob(mu))
    transition = torch.stack([theta1, theta2])
    bg.observe("y", bg.HiddenMarkov(torch.full([2], 0.5), transition, bg.Normal(mu, 1)))
