"""CmdStan, with one process a chain. Its times are those that it reports itself."""

import json
import math
import os
import re
import tempfile
import time
from array import array
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from peers import stan_build
from peers.base import CHAINS, ITERATIONS, Peer
from processes import Child
from records import Run

LONG_RUN = ["num_samples=2500", "adapt", "delta=0.95"]


@dataclass(frozen=True)
class Output:
    """A Stan CSV file, whose own columns such as lp__ come before the parameters."""

    comments: str
    columns: list[str]
    rows: list["array[float]"]

    @classmethod
    def read(cls, path: Path) -> "Output":
        lines = path.read_text().splitlines()
        header, *rows = (line.split(",") for line in lines if line and line[0] != "#")
        comments = "\n".join(line for line in lines if line.startswith("#"))
        return cls(comments, list(map(_key, header)), [array("d", map(float, r)) for r in rows])

    @property
    def keys(self) -> list[str]:
        return [column for column in self.columns if not column.endswith("__")]

    def column(self, name: str) -> list[float]:
        index = self.columns.index(name)
        return [row[index] for row in self.rows]

    def draws(self) -> bytes:
        first = len(self.columns) - len(self.keys)
        return b"".join(row[first:].tobytes() for row in self.rows)

    def seconds(self, phase: str) -> float:
        return sum(map(float, re.findall(rf"([\d.e+-]+) seconds \({phase}\)", self.comments)))


@dataclass(frozen=True)
class Chains:
    """`files` is empty if the cap was reached."""

    files: list[Path]
    seconds: float
    peak_bytes: int


def command(model: str, method: Sequence[str], data: Path, seed: int, output: Path) -> list[object]:
    return [
        *[stan_build.program(model).path, *method, "data", f"file={data}"],
        *["random", f"seed={seed}", "output", f"file={output}"],
    ]


def sample(
    model: str,
    data: Path,
    settings: Sequence[str],
    seed: int,
    cores: int,
    cap: float = math.inf,
    chains: int = CHAINS,
) -> Chains:
    """Runs the chains beside `data`. Each core has `cap` seconds, not counting the reading."""
    files = [data.with_name(f"chain{number}.csv") for number in range(chains)]
    commands = [
        [*command(model, ["sample", *settings, f"id={number + 1}"], data, seed, file), "refresh=0"]
        for number, file in enumerate(files)
    ]

    def work(core: int) -> tuple[float, int, bool]:
        spent, peak = 0.0, 0
        for words in commands[core::cores]:
            with closing(Child(words)) as child:
                while (line := child.read_line()) is not None and "Gradient evaluation" not in line:
                    pass
                start = time.monotonic()
                try:
                    while child.read_line(start + cap - spent) is not None:
                        pass
                except TimeoutError:
                    return cap, peak, False
                spent, peak = spent + time.monotonic() - start, max(peak, child.peak_bytes)
        return spent, peak, True

    with ThreadPoolExecutor(cores) as pool:
        spent, peaks, finished = zip(*pool.map(work, range(cores)), strict=True)
    return Chains(files if all(finished) else [], sum(spent) / cores, sum(peaks))


class CmdStan(Peer):
    name = "CmdStan"

    def settings(self, parameters: int) -> list[str]:
        # Warm-up has too few draws for a larger covariance, which is also factorised at each one.
        return ["dense", "diagonal"] if parameters <= ITERATIONS else ["diagonal"]

    def compile(self, setting: str) -> float:
        return stan_build.program(self.problem.model).cpu_seconds

    def run(self, setting: str, seed: int, cap: float) -> Run | float:
        metric = {"dense": "dense_e", "diagonal": "diag_e"}[setting]
        chains = self._sample(["algorithm=hmc", f"metric={metric}"], seed, cap, CHAINS)
        if not chains.files:
            return chains.seconds
        outputs = list(map(Output.read, chains.files))
        gradients, sampling = _total(outputs, "n_leapfrog__"), self._seconds(outputs, "Sampling")
        return Run(
            sampler=self.sampler(setting),
            seed=seed,
            chains=CHAINS,
            compile_seconds=self.compile(setting),
            warmup_seconds=self._seconds(outputs, "Warm-up"),
            sampling_seconds=sampling,
            kept_gradients=gradients,
            seconds_per_gradient=sampling / gradients,
            divergences=_total(outputs, "divergent__"),
            peak_bytes=chains.peak_bytes,
            **self.product.summarize(outputs[0].keys, CHAINS, b"".join(map(Output.draws, outputs))),
        )

    def seconds_per_gradient(self) -> float:
        entries = sum(map(math.prod, self.problem.shapes.values()))
        draws = max(1, min(20, 10_000_000 // entries))
        # Steps so short that no trajectory turns or diverges.
        settings = ["num_warmup=0", f"num_samples={draws}", "adapt", "engaged=0", "algorithm=hmc"]
        settings += ["engine=nuts", "max_depth=5", "stepsize=1e-8"]
        outputs = list(map(Output.read, self._sample(settings, 1, math.inf, self.cores).files))
        return self._seconds(outputs, "Sampling") / _total(outputs, "n_leapfrog__")

    def _sample(self, settings: list[str], seed: int, cap: float, chains: int) -> Chains:
        data = self.problem.folder / "data.json"
        return sample(self.problem.model, data, settings, seed, self.cores, cap, chains)

    def _seconds(self, outputs: list[Output], phase: str) -> float:
        # As if the chains filled the cores perfectly, and the processes took no time to start.
        return sum(output.seconds(phase) for output in outputs) / self.cores


def long_run(model: str, data: Path) -> dict[str, list[list[float]]]:
    """Each parameter's chains from a run with small steps, kept to serve as a reference."""
    program = stan_build.program(model).path
    text = data.read_text()
    kept = program.with_name(f"{program.name}_{stan_build.digest(json.loads(text), LONG_RUN)}.json")
    if not kept.exists():
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch) / "data.json"
            copy.write_text(text)
            files = sample(model, copy, LONG_RUN, 1, min(CHAINS, os.cpu_count() or 1)).files
            outputs = list(map(Output.read, files))
        kept.write_text(json.dumps({k: [o.column(k) for o in outputs] for k in outputs[0].keys}))
    result: dict[str, list[list[float]]] = json.loads(kept.read_text())
    return result


def _total(outputs: list[Output], column: str) -> int:
    return round(sum(sum(output.column(column)) for output in outputs))


def _key(column: str) -> str:
    """Stan's "beta.2.1" is our "beta[1,0]"."""
    name, *indices = column.split(".")
    return f"{name}[{','.join(str(int(i) - 1) for i in indices)}]" if indices else name
