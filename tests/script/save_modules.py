"""Saves the modules that saved_test.cpp loads: save_modules.py FOLDER LIBRARY."""

import runpy
import sys
import zipfile
from pathlib import Path

import torch
from torch import Tensor, nn
from torch import distributions as td

folder = Path(sys.argv[1])
torch.ops.load_library(sys.argv[2])
bg = torch.ops.bayesgpu


class Sites(nn.Module):
    @torch.jit.export
    def step(self, state: Tensor, y: Tensor, a: Tensor) -> Tensor:
        return a * state + y

    def forward(self, data: dict[str, Tensor]) -> None:
        a = bg.sample("a", bg.Normal(0, 1.5))
        b = bg.sample("b", bg.HalfNormal(torch.tensor([1.0, 0.05])), shape=[2])
        states = bg.scan("step", torch.zeros(()), data["y"], [a.tanh()])
        bg.deterministic("last", states[-1])
        for i in range(2):
            if i > 0:
                bg.factor(f"f{i}", bg.Normal(a, 2).log_prob(b[i]))
        bg.observe("y", bg.Normal(states, b.sum()))


class Returns(nn.Module):
    def forward(self, data: dict[str, Tensor]) -> Tensor:
        return -(data["y"] - bg.sample("a", bg.Normal(0, 1))).square().sum()


class Network(nn.Module):
    """q ~ Normal((1, -2), 1/2), through float32 layers that act otherwise in training."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.5), nn.BatchNorm1d(2, eps=0.75))
        self.layers[0].weight.data = 2 * torch.eye(2)
        self.layers[0].bias.data.zero_()
        self.layers[2].running_var.fill_(0.25)
        self.register_buffer("centre", torch.tensor([1.0, -2.0]))

    def forward(self, q: Tensor) -> Tensor:
        with torch.no_grad():
            centre = self.centre.to(q.device) + torch.zeros(2, device=torch.device("cpu"))
        return -self.layers((q - centre)[None]).square().sum() / 2


def zoo(q: Tensor) -> Tensor:
    scale, p, count = q[0].exp(), q[1].sigmoid(), torch.tensor(3.0)
    factor = torch.diag(q[2:4].exp())
    simplex = q[:3].softmax(0)
    terms = [
        td.Normal(0, 1).log_prob(q),
        td.StudentT(scale + 2, q[1], scale).log_prob(count),
        td.Cauchy(q[1], scale).log_prob(count),
        td.Laplace(q[1], scale).log_prob(count),
        td.LogNormal(q[1], scale).log_prob(count),
        td.Gamma(scale, 2.0).log_prob(count),
        td.Exponential(scale).log_prob(count),
        td.Weibull(scale, 1.5).log_prob(count),
        td.Beta(scale, 2.0).log_prob(p),
        td.Uniform(0, 1).log_prob(p),
        td.Poisson(scale).log_prob(count),
        td.Bernoulli(logits=q[1]).log_prob(torch.tensor(1.0)),
        td.Bernoulli(probs=p).log_prob(torch.tensor(1.0)),
        td.Binomial(5, logits=q[1]).log_prob(count),
        td.NegativeBinomial(scale, logits=q[1]).log_prob(count),
        td.Categorical(logits=q).log_prob(torch.tensor(2)),
        td.Dirichlet(torch.ones(3) * scale).log_prob(simplex),
        td.MultivariateNormal(q[:2], scale_tril=factor).log_prob(torch.ones(2)),
        td.MultivariateNormal(q[:2], factor + 0.1).log_prob(torch.ones(2)),
        td.MixtureSameFamily(td.Categorical(simplex), td.Normal(q[:3], 1)).log_prob(count),
    ]
    return torch.stack([term.sum() for term in terms]).sum()


class Columns(nn.Module):
    def forward(self, q: Tensor, y: Tensor, scale: float = 2.0) -> Tensor:
        if bool(q[0] > 5):
            raise ValueError("too large")
        return -((y - q[0]) / scale).square().sum() / 2


def float_sum(q: Tensor) -> Tensor:
    lp = 0.0
    lp += -q.square().sum()
    return torch.tensor(lp)


def as_if_from_cuda(source: Path, target: Path) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:1")
            new.writestr(name, content.replace(b'device("cpu")', b'device("cuda:1")'))
    assert target.read_bytes().count(b"cuda:1") >= 2


torch.jit.script(Sites()).save(folder / "sites.pt")
torch.jit.script(Returns()).save(folder / "returns.pt")
torch.jit.script(Network()).save(folder / "scripted.pt")
torch.jit.trace(Network().eval(), torch.zeros(2)).save(folder / "traced.pt")
as_if_from_cuda(folder / "scripted.pt", folder / "scripted_cuda.pt")
as_if_from_cuda(folder / "traced.pt", folder / "traced_cuda.pt")
torch.jit.trace(zoo, torch.zeros(4)).save(str(folder / "zoo.pt"))
torch.jit.script(Columns()).save(folder / "columns.pt")
torch.jit.script(float_sum).save(str(folder / "float_sum.pt"))
torch.save(Network().state_dict(), folder / "pickle.pt")
torch.save({}, folder / "old_pickle.pt", _use_new_zipfile_serialization=False)
(folder / "operators.txt").write_text(
    " ".join(schema.name for schema in torch._C._jit_get_all_schemas()) + " "
)

sys.argv = ["", str(folder / "example.pt")]
runpy.run_path("examples/models/save_module.py", run_name="__main__")
runpy.run_path("tests/script/language.txt", run_name="__main__")
(folder / "zoo.txt").write_text(repr(zoo(torch.tensor([0.3, -0.2, 0.1, 0.6])).item()))
