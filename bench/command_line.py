"""The options and set-up that the benchmarks share."""

import argparse
import os
from pathlib import Path

from peers.base import CHAINS
from processes import end_children_on_signals
from product import Product


def parser(description: str) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    add = result.add_argument
    add("--program", type=Path, default=Path("build/bayesgpu-bench"))
    add("--out", type=Path, default=Path("build/results"), help="the folder for the results")
    add("--folder", type=Path, help="posteriordb's MODEL/data.json and MODEL/reference.json")
    # Any more would be of use only to us, since the peers run one chain on each.
    most_cores = min(len(os.sched_getaffinity(0)), CHAINS)
    add("--cores", type=int, choices=range(1, most_cores + 1), default=most_cores)
    return result


def begin(args: argparse.Namespace, longest_call: float) -> Product:
    """Pins this process and all that it starts to the same cores."""
    end_children_on_signals()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    args.out.mkdir(parents=True, exist_ok=True)
    return Product(args.program, "cpu", lambda: longest_call, args.folder)


def publish(args: argparse.Namespace, name: str, text: str) -> None:
    print(text)
    (args.out / f"{name}.md").write_text(text + "\n")
