"""The calls to the bayesgpu-bench program, which owns the problems and the one ESS estimator."""

import json
import math
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from records import Problem, Run

OURS = "bayesgpu"


class Product:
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

    def call(self, *arguments: object, stdin: bytes = b"", **options: object) -> Any:
        valued = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        command = [str(self._program), *map(str, arguments), *self._flags, *valued]
        done = subprocess.run(
            command, input=stdin, capture_output=True, timeout=self._seconds_left()
        )
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command[:3])} failed: {done.stderr.decode()}")
        return json.loads(done.stdout)

    @contextmanager
    def problem(self, name: str) -> Iterator[Problem]:
        """The problem, with its data in a folder that lasts as long as the context."""
        with tempfile.TemporaryDirectory(prefix="bayesgpu-bench-") as folder:
            yield Problem(name, folder=Path(folder), **self.call("data", name, output=folder))

    def fit(self, problem: str, *flags: str, **options: Any) -> list[Run]:
        """One run a seed."""
        return [
            Run(
                sampler=OURS,
                seed=run["seed"],
                chains=run["chains"],
                compile_seconds=run["seconds"]["compile"],
                warmup_seconds=run["seconds"]["warmup"],
                sampling_seconds=run["seconds"]["sampling"],
                kept_gradients=run["kept_gradients"],
                seconds_per_gradient=(run["seconds"]["warmup"] + run["seconds"]["sampling"])
                / max(run["gradients"], 1),
                divergences=run["divergences"],
                peak_bytes=run["peak_bytes"],
                engine=run["engine"],
                method=run["method"],
                **statistics_of(run),
            )
            for run in self.call("fit", problem, "--variables", *flags, **options)[problem]["runs"]
        ]

    def summarize(self, keys: list[str], chains: int, draws: bytes) -> dict[str, Any]:
        """A Run's statistics of a peer's float64 draws, laid out [chain, draw, key]."""
        return statistics_of(self.call("summarize", *keys, chains=chains, stdin=draws))


def statistics_of(report: dict[str, Any]) -> dict[str, Any]:
    def number(value: float | None) -> float:
        return math.nan if value is None else float(f"{value:.8g}")

    columns = report["variables"]
    return {
        "min_ess": number(report["min_ess"]),
        "max_rhat": number(report["max_rhat"]),
        "variables": {
            key: {name: number(column[i]) for name, column in columns.items()}
            for i, key in enumerate(report["keys"])
        },
    }
