"""Pelts of hare and lynx under the Lotka-Volterra equations."""

import math

import bayesgpu as bg
import torch


def slope(t: torch.Tensor, z: torch.Tensor, theta: torch.Tensor) -> torch.Tensor:
    hare, lynx = z[0], z[1]
    return torch.stack([(theta[0] - theta[1] * lynx) * hare, (theta[3] * hare - theta[2]) * lynx])


def model(data: dict[str, torch.Tensor]) -> None:
    prior = bg.Normal(torch.tensor([1, 0.05, 1, 0.05]), torch.tensor([0.5, 0.05, 0.5, 0.05]))
    theta = bg.sample("theta", bg.Truncated(prior, lower=0))
    z_init = bg.sample("z_init", bg.LogNormal(math.log(10), 1), [2])
    sigma = bg.sample("sigma", bg.LogNormal(-1, 1), [2])
    z = bg.ode(slope, z_init, data["ts"], [theta], steps=4)
    bg.observe("y_init", bg.LogNormal(z_init.log(), sigma))
    bg.observe("y", bg.LogNormal(z.log(), sigma))
