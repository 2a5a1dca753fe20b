"""The effect of coaching in eight schools (Rubin, 1981), non-centred.

bayesgpu mcmc examples/models/eight_schools.py --data examples/data/eight_schools.csv
"""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    mu = bg.sample("mu", bg.Normal(0, 5))
    tau = bg.sample("tau", bg.HalfCauchy(5))
    z = bg.sample("z", bg.Normal(0, 1), data["y"].shape)
    theta = bg.deterministic("theta", mu + tau * z)
    bg.observe("y", bg.Normal(theta, data["sigma"]))
