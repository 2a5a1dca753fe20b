"""Times the summary of many variables against ArviZ's, on the same cores.

Run it with a Python that has ArviZ, such as the one that `make test-interop` installs.
"""

import argparse
import statistics
import time
from pathlib import Path

import arviz
import numpy

from product import Product
from tables import seconds, table

SHAPES = [(4, 1000), (16, 250)]


def arviz_seconds(chains: int, draws: int, entries: int) -> float:
    """Of `arviz.summary`, for draws like those of `bayesgpu-bench summary`."""
    values = numpy.random.default_rng(1).standard_normal((chains, draws, entries))
    for t in range(1, draws):
        values[:, t] += 0.5 * values[:, t - 1]
    tree = arviz.from_dict({"posterior": {"x": values}})
    start = time.perf_counter()
    arviz.summary(tree)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bayesgpu-bench"))
    parser.add_argument("--entries", type=int, default=10_000, help="variables to summarise")
    parser.add_argument(
        "--peer-entries", type=int, help="time ArviZ on only so many, and scale its time up"
    )
    arguments = parser.parse_args()
    peer_entries = arguments.peer_entries or arguments.entries
    product = Product(arguments.program, "cpu")

    # Its first call also imports and compiles.
    arviz_seconds(4, 100, 2)
    rows = []
    for chains, draws in SHAPES:
        sizes = [f"--chains={chains}", f"--draws={draws}", f"--entries={arguments.entries}"]
        ours = statistics.median(product.call("summary", *sizes)["seconds"])
        theirs = arviz_seconds(chains, draws, peer_entries) * arguments.entries / peer_entries
        shape = f"{chains} x {draws:,} x {arguments.entries:,}"
        rows.append([shape, seconds(ours), seconds(theirs), f"{theirs / ours:.1f}"])
    print(table(["chains x draws x variables", "bayesgpu", "ArviZ", "ratio"], rows))
    if peer_entries != arguments.entries:
        print(f"ArviZ's time is scaled from {peer_entries:,} variables.")


if __name__ == "__main__":
    main()
