"""The effect of coaching in eight schools (Rubin, 1981), non-centred.

echo '{"y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}' > schools.json
bayesgpu mcmc examples/models/eight_schools.py --data schools.json
"""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    mu = bg.sample("mu", bg.Normal(0, 5))
    tau = bg.sample("tau", bg.HalfCauchy(5))
    z = bg.sample("z", bg.Normal(0, 1), data["y"].shape)
    theta = bg.deterministic("theta", mu + tau * z)
    bg.observe("y", bg.Normal(theta, data["sigma"]))
