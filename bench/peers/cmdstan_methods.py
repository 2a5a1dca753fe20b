"""CmdStan's optimiser and approximations with their defaults, timed without start-up or reading."""

import math
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean

from peers.cmdstan import Output, command
from processes import Child
from records import Approximation, Problem

OPTIMISER_BEGINS = "Initial log joint"


def approximate(problem: Problem, method: str, seed: int, cores: int, cap: float) -> Approximation:
    """Raises RuntimeError if CmdStan fails, and TimeoutError after `cap` seconds."""
    deadline = time.monotonic() + cap
    file = problem.folder / "approximation.csv"

    def timed(words: list[str], begins: str, ends: str = "", output: Path = file) -> float:
        """From the line that has `begins` to the one that has `ends`, or else to the end."""
        program = command(problem.model, words, problem.folder / "data.json", seed, output)
        with closing(Child([*program, "sig_figs=12"])) as child:
            lines = [(x, time.monotonic()) for x in iter(lambda: child.read_line(deadline), None)]
            last = time.monotonic()
        start = next(when for line, when in lines if begins in line)
        return next((when for line, when in lines if ends and ends in line), last) - start

    skipped_rows = 0
    if method == "optimize":
        seconds = timed(["optimize"], OPTIMISER_BEGINS, "Optimization terminated")
    elif method == "laplace":
        mode = problem.folder / "mode.csv"
        seconds = timed(
            ["optimize", "jacobian=1"], OPTIMISER_BEGINS, "Optimization terminated", mode
        )
        seconds += timed(["laplace", f"mode={mode}"], "Calculating Hessian")
    elif method == "pathfinder":
        # As if its paths ran side by side.
        seconds = timed(["pathfinder"], OPTIMISER_BEGINS) / cores
    else:
        family = f"algorithm={method.replace('_', '')}"
        seconds = timed(["variational", family], "Gradient evaluation", "Drawing a sample")
        skipped_rows = 1  # The approximation's mean.

    output = Output.read(file)
    if len(output.rows) <= skipped_rows:
        raise RuntimeError("CmdStan wrote no result.")
    variables = {}
    for key in output.keys:
        draws = output.column(key)[skipped_rows:]
        mean = fmean(draws)
        variables[key] = {
            "mean": mean,
            "sd": math.dist(draws, [mean] * len(draws)) / math.sqrt(len(draws)),
        }
    return Approximation(seconds, variables)
