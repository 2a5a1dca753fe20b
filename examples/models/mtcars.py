"""Horsepower against fuel economy.

bayesgpu mcmc examples/models/mtcars.py --data examples/data/mtcars.csv
"""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    intercept = bg.sample("intercept", bg.Uniform(-1000, 1000))
    slope = bg.sample("slope", bg.Uniform(-1000, 1000))
    sigma = bg.sample("sigma", bg.Uniform(0, 2000))
    bg.observe("hp", bg.Normal(intercept + slope * data["mpg"], sigma))
