"""CmdStan's NUTS, built for this processor and run as four chains of 1,000 + 1,000."""

import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from product import Problem, Product, Run

VERSION = "2.39"
CHAINS = 4
DEPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bayesgpu-deps"
PREFIX = DEPS / "cmdstan"
MAKE_VARIABLES = [
    f"CXX={PREFIX}/bin/{os.uname().machine}-conda-linux-gnu-g++",
    "O=3",
    "STAN_CPP_OPTIMS=true",
    "STANCFLAGS=--O1",
]
CXXFLAGS = "-march=native"
LONG_RUN = ["num_samples=2500", "adapt", "delta=0.95"]


def install() -> None:
    if list(PREFIX.glob("conda-meta/cmdstan-*.json")):
        return
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if conda is None:
        sys.exit("CmdStan comes from conda-forge: install micromamba or conda, then try again.")
    channel = ["--override-channels", "-c", "conda-forge"]
    command = [conda, "create", "-y", "-p", str(PREFIX), *channel, f"cmdstan={VERSION}"]
    subprocess.run(command, stdout=sys.stderr, check=True)


def compile_model(model: str) -> Path:
    """The model's program, kept between runs for as long as its source and flags stay the same."""
    install()
    home = PREFIX / "bin" / "cmdstan"
    cpu_flags = re.search(r"^(flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    folder = (
        DEPS
        / "stan-models"
        / _digest(VERSION, *MAKE_VARIABLES, CXXFLAGS, cpu_flags and cpu_flags[0])
    )
    source = (Path(__file__).parent / "stan" / f"{model}.stan").read_text()
    program = folder / f"{model}_{_digest(source)}"
    if not program.exists():
        print(f"Compiling {model}.stan", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        program.with_suffix(".stan").write_text(source)
        # The package's main.o was built without these flags, on which Eigen's layout depends.
        main = shutil.copy2(home / "src/cmdstan/main.cpp", folder)
        subprocess.run(
            ["make", "-s", "-C", str(home), *MAKE_VARIABLES, f"CMDSTAN_MAIN={main}", str(program)],
            env={"PATH": os.environ["PATH"], "CXXFLAGS": CXXFLAGS},
            stdout=sys.stderr,
            check=True,
        )
    return program


def runs(product: Product, problem: Problem, seeds: int, cores: int) -> Iterator[Run]:
    program = compile_model(problem.model)
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch) / "data.json"
        data.write_text(json.dumps(problem.data))
        for metric in ["diag_e", "dense_e"]:
            for seed in range(1, seeds + 1):
                outputs = _sample(program, data, ["algorithm=hmc", f"metric={metric}"], seed, cores)
                yield _read(product, outputs, f"CmdStan {metric}", seed, cores)


def long_run(problem: Problem) -> dict[str, list[list[float]]]:
    """Each parameter's chains from a run with small steps, kept to serve as a reference."""
    program = compile_model(problem.model)
    kept = program.with_name(f"{program.name}_{_digest(problem.data, LONG_RUN)}.json")
    if not kept.exists():
        with tempfile.TemporaryDirectory() as scratch:
            data = Path(scratch) / "data.json"
            data.write_text(json.dumps(problem.data))
            chains = list(map(_rows, _sample(program, data, LONG_RUN, 1, os.cpu_count() or 1)))
        draws = {
            _key(column): [[float(row[column]) for row in chain] for chain in chains]
            for column in chains[0][0]
            if not column.endswith("__")
        }
        kept.write_text(json.dumps(draws))
    result: dict[str, list[list[float]]] = json.loads(kept.read_text())
    return result


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _sample(program: Path, data: Path, settings: list[str], seed: int, cores: int) -> list[str]:
    def chain(number: int) -> str:
        output = data.with_name(f"chain{number}.csv")
        arguments = [
            *["sample", *settings, f"id={number}"],
            *["data", f"file={data}", "random", f"seed={seed}"],
            *["output", f"file={output}", "refresh=0"],
        ]
        subprocess.run([program, *arguments], capture_output=True, check=True)
        return output.read_text()

    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(chain, range(1, CHAINS + 1)))


def _rows(output: str) -> list[dict[str, str]]:
    return list(csv.DictReader(line for line in output.splitlines() if not line.startswith("#")))


def _read(product: Product, outputs: list[str], sampler: str, seed: int, cores: int) -> Run:
    def seconds(phase: str) -> float:
        # As if the chains filled the cores perfectly, and the processes took no time to start.
        times = re.findall(rf"([\d.e+-]+) seconds \({phase}\)", "".join(outputs))
        return sum(map(float, times)) / min(cores, CHAINS)

    rows = [row for output in outputs for row in _rows(output)]
    columns = [column for column in rows[0] if not column.endswith("__")]
    draws = array("d", (float(row[column]) for row in rows for column in columns))
    return Run(
        sampler=sampler,
        seed=seed,
        chains=CHAINS,
        warmup_seconds=seconds("Warm-up"),
        sampling_seconds=seconds("Sampling"),
        gradients=None,
        divergences=sum(int(row["divergent__"]) for row in rows),
        **product.summarize([_key(column) for column in columns], CHAINS, draws.tobytes()),
    )


def _key(column: str) -> str:
    """Stan's "beta.2.1" is our "beta[1,0]"."""
    name, *indices = column.split(".")
    return f"{name}[{','.join(str(int(i) - 1) for i in indices)}]" if indices else name
