"""Saves a log density with stock PyTorch. Run this one with Python:

python examples/models/save_module.py regression.pt
bayesgpu mcmc regression.pt --dim 3 --data examples/data/mtcars.csv
"""

import sys

import torch
from torch.distributions import HalfNormal, Normal


def log_density(q: torch.Tensor, data: dict[str, torch.Tensor]) -> torch.Tensor:
    intercept, slope, log_sigma = q[0], q[1], q[2]
    sigma = log_sigma.exp()
    # The sampler moves log_sigma, so the prior of sigma needs the Jacobian.
    prior = Normal(0, 1000).log_prob(q[:2]).sum() + HalfNormal(100).log_prob(sigma) + log_sigma
    return prior + Normal(intercept + slope * data["mpg"], sigma).log_prob(data["hp"]).sum()


if __name__ == "__main__":
    example = (torch.zeros(3), {"mpg": torch.ones(2), "hp": torch.ones(2)})
    torch.jit.trace(log_density, example).save(sys.argv[1])
