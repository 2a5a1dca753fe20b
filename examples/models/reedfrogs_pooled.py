"""Tadpoles that survive in each tank, by predators and body size.

bayesgpu mcmc examples/models/reedfrogs_pooled.py --data examples/data/reedfrogs.csv
"""

import bayesgpu as bg
import torch

# Levels are sorted unless listed, which would put "big" first.
SIZES = ["small", "big"]


def model(data: dict[str, torch.Tensor]) -> None:
    bg.dimension("body", SIZES)
    size = bg.recode("size", SIZES)
    alpha = bg.sample("alpha", bg.Normal(0, 1.5))
    beta = bg.sample("beta", bg.Normal(0, 1), ["pred"])
    gamma = bg.sample("gamma", bg.Normal(0, 1), ["body"])
    logit = alpha + beta[data["pred"]] + gamma[size]
    bg.observe("surv", bg.BinomialLogit(data["density"], logit))
