"""Summer temperature against the year, whose intercept and slope are nearly collinear."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    alpha = bg.sample("alpha", bg.Normal(data["pmualpha"], data["psalpha"]))
    beta = bg.sample("beta", bg.Normal(data["pmubeta"], data["psbeta"]))
    sigma = bg.sample("sigma", bg.Flat(lower=0))
    bg.observe("y", bg.Normal(alpha + beta * data["x"], sigma))
