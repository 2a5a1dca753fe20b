"""Tadpoles that survive in each tank, with a non-centred intercept for each tank.

bayesgpu mcmc examples/models/reedfrogs_multilevel.py --data examples/data/reedfrogs.csv
"""

import bayesgpu as bg
import torch

# Levels are sorted unless listed, which would put "big" first.
SIZES = ["small", "big"]


def model(data: dict[str, torch.Tensor]) -> None:
    bg.dimension("body", SIZES)
    size = bg.recode("size", SIZES)
    alpha_bar = bg.sample("alpha_bar", bg.Normal(0, 1))
    sigma = bg.sample("sigma", bg.Exponential(1))
    z = bg.sample("z", bg.Normal(0, 1), [len(size)])
    beta = bg.sample("beta", bg.Normal(0, 1), ["pred"])
    gamma = bg.sample("gamma", bg.Normal(0, 1), ["body"])
    logit = alpha_bar + sigma * z + beta[data["pred"]] + gamma[size]
    bg.observe("surv", bg.BinomialLogit(data["density"], logit))
