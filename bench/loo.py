"""Times LOO against ArviZ and R's loo, and shows its peak memory.

    python bench/loo.py                                  4,000 draws x 10,000 rows
    python bench/loo.py --chains 512 --no-peers          41 GB of log-likelihoods

For the peers, use the Python that `make test-interop` installs, and have Rscript with loo on the
PATH. Our time is the whole command's: it starts, loads the fit, runs the model and estimates each
row's relative efficiency. The peers start from a matrix in memory, and take that efficiency as 1.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "bayesgpu"
MODEL = """
def model(data):
    a = bg.sample("a", bg.Normal(0, 1))
    b = bg.sample("b", bg.Normal(0, 1))
    bg.observe("y", bg.Normal(a + b * data["x"], bg.sample("sigma", bg.Exponential(1))))
"""
R_LOO = """
given <- commandArgs(TRUE)
size <- as.numeric(given[2:3])
x <- matrix(readBin(given[1], "double", prod(size)), size[1], byrow = TRUE)
seconds <- system.time(result <- loo::loo(x, r_eff = 1, cores = as.integer(given[4])))[["elapsed"]]
cat(seconds, sprintf("%.6f", result$estimates[1, 1]))
"""


def run(*arguments: object) -> tuple[str, float, float]:
    """Standard output, seconds and peak resident gigabytes."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{arguments[0]} failed.")
    return output, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def fit(folder: Path, chains: int, draws: int, rows: int) -> None:
    generator = random.Random(1)
    x = [generator.gauss(0, 1) for _ in range(rows)]
    data = {"x": x, "y": [generator.gauss(1 + 2 * value, 1) for value in x]}
    (folder / "data.json").write_text(json.dumps(data))
    (folder / "model.py").write_text(MODEL)
    run(
        *[PROGRAM, "mcmc", folder / "model.py", "--data", folder / "data.json", "--seed", 1],
        *["--chains", chains, "--draws", draws, "--output", folder / "fit"],
    )


def time_peers(folder: Path) -> None:
    import arviz
    import xarray

    run(PROGRAM, "loo", folder / "fit", "--output", folder / "full")
    tree = xarray.open_datatree(folder / "full", engine="zarr").load()
    start = time.perf_counter()
    elpd = arviz.loo(tree, reff=1).elpd
    print(f"ArviZ {arviz.__version__}: {time.perf_counter() - start:.2f} s, elpd {elpd:.6f}")

    values = tree.log_likelihood["y"].values
    values.tofile(folder / "matrix")
    (folder / "loo.R").write_text(R_LOO)
    chains, draws, rows = values.shape
    cores = len(os.sched_getaffinity(0))
    output, _, _ = run("Rscript", folder / "loo.R", folder / "matrix", chains * draws, rows, cores)
    seconds, elpd = output.split()
    print(f"R's loo on {cores} cores: {seconds} s, elpd {elpd}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fit(folder, options.chains, options.draws, options.rows)
        output, seconds, peak = run(PROGRAM, "loo", folder / "fit", "--json")
        elpd = json.loads(output)["elpd"]
        print(f"bayesgpu: {seconds:.2f} s, elpd {elpd:.6f}, peak {peak:.2f} GB", flush=True)
        if not options.no_peers:
            time_peers(folder)


if __name__ == "__main__":
    main()
