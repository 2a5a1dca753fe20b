"""The peers that are Python libraries. Each runs in a worker, which serves all seeds of a problem.

The worker is a process, so that a slow run can be stopped and JAX's hold on a GPU ends with it.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from peers import stan_build
from peers.base import CHAINS, ITERATIONS, Peer
from processes import Child
from product import Product
from records import Problem, Run


class PythonPeer(Peer):
    """Calls the methods of a class in `module`, by way of worker.py."""

    module: str
    environment: tuple[str, ...] = ()
    pays_for_idle_cores = True

    def __init__(
        self,
        product: Product,
        problem: Problem,
        cores: int,
        python: str = sys.executable,
        seconds_left: Callable[[], float] = lambda: math.inf,
        **options: object,
    ) -> None:
        super().__init__(product, problem, cores)
        self._python, self._seconds_left, self._options = python, seconds_left, options
        self._worker: Child | None = None

    def compile(self, setting: str) -> float:
        return float(self._call("compile", setting=setting))

    def run(self, setting: str, seed: int, cap: float) -> Run | float:
        self._call("start", setting=setting, seed=seed)
        assert self._worker
        before = self._worker.cpu_seconds()
        try:
            self._call("sample", cap)
        except TimeoutError:
            busy = (self._worker.cpu_seconds() - before) / self.cores
            self.close()
            if self._seconds_left() <= 0:
                raise
            return cap if self.pays_for_idle_cores else min(cap, busy)
        result = self._call("report")
        draws = (self.problem.folder / "draws").read_bytes()
        return Run(
            **self.product.summarize(result.pop("keys"), result["chains"], draws),
            sampler=self.sampler(setting),
            seed=seed,
            compile_seconds=self.compile(setting),
            seconds_per_gradient=result["sampling_seconds"] / result["kept_gradients"],
            **result,
        )

    def seconds_per_gradient(self) -> float:
        return float(self._call("seconds_per_gradient"))

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None

    def _call(self, method: str, cap: float = math.inf, **arguments: object) -> Any:
        if self._worker is None:
            setup = {"problem": asdict(self.problem), "cores": self.cores, **self._options}
            worker = Path(__file__).parent.parent / "worker.py"
            self._worker = Child(
                [
                    "env",
                    *self.environment,
                    self._python,
                    worker,
                    self.module,
                    json.dumps(setup, default=str),
                ]
            )
        self._worker.send(json.dumps([method, arguments]))
        return json.loads(
            self._worker.read_line(time.monotonic() + min(cap, self._seconds_left())) or ""
        )


class Nutpie(PythonPeer):
    name = "nutpie"
    module = "peers.nutpie_sampler"
    # The models are built by conda's compiler, which may be newer than the system's.
    environment = (f"LD_PRELOAD={stan_build.PREFIX}/lib/libstdc++.so.6",)
    pays_for_idle_cores = False
    # The lesser of its defaults.
    warmup = 400

    def settings(self, parameters: int) -> list[str]:
        return ["low-rank", "diagonal"] if parameters <= 100 else ["diagonal", "low-rank"]

    def compile(self, setting: str) -> float:
        return stan_build.library(self.problem.model).cpu_seconds


class NumPyro(PythonPeer):
    """A setting is a metric, and may end in a number of chains."""

    name = "NumPyro"
    module = "peers.jax_samplers"

    def settings(self, parameters: int) -> list[str]:
        return ["diagonal"]


class BlackJax(PythonPeer):
    """A setting is "ChEES" and a number of chains."""

    name = "BlackJAX"
    module = "peers.jax_samplers"
    warmup = ITERATIONS // 2

    def settings(self, parameters: int) -> list[str]:
        return [f"ChEES {4 * CHAINS}"]
