"""Ratings, with crossed effects of the user and the item. Many rows a level favour centring."""

import bayesgpu as bg
import torch


def model(data: dict[str, torch.Tensor]) -> None:
    alpha = bg.sample("alpha", bg.Normal(0, 5))
    beta = bg.sample("beta", bg.Normal(0, 1))
    sigma_user = bg.sample("sigma_user", bg.HalfNormal(1))
    sigma_item = bg.sample("sigma_item", bg.HalfNormal(1))
    sigma = bg.sample("sigma", bg.HalfNormal(1))
    a = bg.sample("a", bg.Normal(0, sigma_user), [int(data["users"])])
    b = bg.sample("b", bg.Normal(0, sigma_item), [int(data["items"])])
    bg.observe("y", bg.Normal(alpha + beta * data["x"] + a[data["user"]] + b[data["item"]], sigma))
