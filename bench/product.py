"""What every sampler in the benchmark exchanges, and the calls to the bayesgpu-bench program."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Problem:
    """A model with its data. Problems of one `model` differ only in their data."""

    name: str
    model: str
    data: dict[str, Any]


@dataclass(frozen=True)
class Run:
    """One fit. `variables` maps a key such as "beta[0]" to its statistics."""

    sampler: str
    seed: int
    chains: int
    warmup_seconds: float
    sampling_seconds: float
    gradients: int | None
    divergences: int
    min_ess: float
    max_rhat: float
    variables: dict[str, dict[str, float]]


class Product:
    """The bayesgpu-bench program, which owns the problems and the one ESS estimator."""

    def __init__(
        self,
        program: Path,
        device: str,
        seconds_left: Callable[[], float | None] = lambda: None,
        folder: Path | None = None,
    ) -> None:
        self._program = program.resolve()
        self._flags = [f"--device={device}", *([f"--folder={folder}"] if folder else [])]
        self._seconds_left = seconds_left

    def call(self, *arguments: object, stdin: bytes = b"") -> Any:
        command = [str(self._program), *self._flags, *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin, capture_output=True, timeout=self._seconds_left()
        )
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command[:4])} failed: {done.stderr.decode()}")
        return json.loads(done.stdout)

    def problem(self, name: str) -> Problem:
        return Problem(name, **self.call("data", name))

    def fit(
        self, problem: str, *flags: str, **options: object
    ) -> tuple[list[Run], dict[str, float]]:
        """One run a seed, and the seconds of a whole fit with an empty and a warm cache."""
        valued = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        report = self.call("fit", problem, "--variables", *flags, *valued)[problem]
        runs = [
            Run(
                sampler="bayesgpu",
                seed=run["seed"],
                chains=run["chains"],
                warmup_seconds=run["seconds"]["warmup"],
                sampling_seconds=run["seconds"]["sampling"],
                gradients=run["gradients"],
                divergences=run["divergences"],
                **_statistics(run),
            )
            for run in report["runs"]
        ]
        return runs, report["whole_fit_seconds"]

    def summarize(self, keys: list[str], chains: int, draws: bytes) -> dict[str, Any]:
        """A Run's statistics of a peer's float64 draws, laid out [chain, draw, key]."""
        return _statistics(self.call("summarize", f"--chains={chains}", *keys, stdin=draws))


def _statistics(report: dict[str, Any]) -> dict[str, Any]:
    def number(value: float | None) -> float:
        return float("nan") if value is None else value

    return {
        "min_ess": number(report["min_ess"]),
        "max_rhat": number(report["max_rhat"]),
        "variables": {
            key: {name: number(value) for name, value in statistics.items()}
            for key, statistics in report["variables"].items()
        },
    }
