"""Radon in homes, with a non-centred intercept for each county."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    mu_alpha = bg.sample("mu_alpha", bg.Normal(0, 10))
    beta = bg.sample("beta", bg.Normal(0, 10), [2])
    sigma_alpha = bg.sample("sigma_alpha", bg.HalfNormal(1))
    sigma_y = bg.sample("sigma_y", bg.HalfNormal(1))
    alpha = mu_alpha + sigma_alpha * bg.sample("z", bg.Normal(0, 1), [int(data["J"])])
    county = data["county_idx"].long() - 1
    mean = alpha[county] + beta[0] * data["log_uppm"] + beta[1] * data["floor_measure"]
    bg.observe("log_radon", bg.Normal(mean, sigma_y))
