"""An autoregression of order K."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    order, y = int(data["K"]), data["y"]
    lags = torch.stack([y[order - 1 - k : -1 - k] for k in range(order)], dim=1)
    alpha = bg.sample("alpha", bg.Normal(0, 10))
    beta = bg.sample("beta", bg.Normal(0, 10), [order])
    sigma = bg.sample("sigma", bg.HalfCauchy(2.5))
    bg.observe("y", bg.Normal(alpha + lags @ beta, sigma), y[order:])
