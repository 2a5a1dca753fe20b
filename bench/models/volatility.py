"""Returns whose log variance is an autoregression, non-centred, as an ordinary loop."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    steps = len(data["y"])
    mu = bg.sample("mu", bg.Normal(0, 2))
    phi = bg.sample("phi", bg.Beta(20, 3))
    sigma = bg.sample("sigma", bg.HalfNormal(0.5))
    z = bg.sample("z", bg.Normal(0, 1), [steps])
    h = torch.zeros(steps)
    h[0] = sigma * z[0] / torch.sqrt(1 - phi**2)
    for t in range(1, steps):
        h[t] = phi * h[t - 1] + sigma * z[t]
    bg.observe("y", bg.Normal(0, torch.exp((mu + h) / 2)))
