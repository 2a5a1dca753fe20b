"""Times our approximations beside CmdStan's, and our samplers beside each other and BlackJAX's."""

import argparse
import json
import math
import subprocess
import sys
from contextlib import closing
from statistics import fmean, median

import catalogue
import command_line
from peers import cmdstan_methods
from peers.python_peers import BlackJax
from product import Product
from records import Approximation, Problem, Result, Run, Variables, load_reference
from report import time_of
from scoring import score
from tables import figure, seconds, table

METHODS = {
    "optimize": "Optimiser",
    "laplace": "Laplace",
    "pathfinder": "Pathfinder",
    "mean_field": "ADVI, mean-field",
    "full_rank": "ADVI, full-rank",
}
APPROXIMATED = [
    *["mtcars", "reedfrogs_multilevel", "gp_small", "network_small"],
    *["logistic_tiny", "logistic_small"],
]
SAMPLERS = ["nuts", "hmc", "rwmh", "slice"]
BESIDE_CHEES = [*catalogue.CHEAP, "irt"]
TARGET_ESS = 4000
SEEDS = 3
SECONDS_FOR_SEEDS = 1.5
LONGEST_APPROXIMATION = 10
# To start the program and compile a model, on top of the cap.
SECONDS_TO_START = 2


def errors(approximation: Approximation, truth: Variables) -> tuple[float, float]:
    """Of the means and of the sds, in posterior sds: the root mean square over parameters."""

    def error(name: str) -> float:
        gaps = ((approximation.variables[k][name] - t[name]) / t["sd"] for k, t in truth.items())
        return math.sqrt(fmean(gap * gap for gap in gaps))

    return error("mean"), error("sd")


def cmdstan_runs(problem: Problem, method: str, cores: int) -> tuple[list[Approximation], str]:
    """Also what to say if there are none. Seeds that fail are left out, which favours CmdStan."""
    runs: list[Approximation] = []
    for seed in range(1, SEEDS + 1):
        if sum(run.seconds for run in runs) > SECONDS_FOR_SEEDS:
            break
        try:
            runs.append(
                cmdstan_methods.approximate(problem, method, seed, cores, LONGEST_APPROXIMATION)
            )
        except RuntimeError as error:
            print(f"  CmdStan, seed {seed}: {str(error)[-200:]}", file=sys.stderr)
        except TimeoutError:
            return runs, f"Stopped at {seconds(LONGEST_APPROXIMATION)}"
    return runs, "Failed"


def approximation_row(
    product: Product, problem: Problem, method: str, truth: Variables, cores: int
) -> list[str]:
    name = problem.name
    print(f"{name}, {method}", file=sys.stderr)
    try:
        runs = product.call(
            "approximate",
            name,
            method=method,
            seeds=SEEDS,
            seconds=SECONDS_FOR_SEEDS,
            threads=cores,
        )
        ours = [Approximation(**run) for run in runs]
    except (RuntimeError, subprocess.TimeoutExpired) as error:
        print(f"  {error}", file=sys.stderr)
        ours = []
    theirs, failure = cmdstan_runs(problem, method, cores)

    def log_density(run: Approximation) -> float:
        point = json.dumps({key: known["mean"] for key, known in run.variables.items()})
        try:
            return float(product.call("density", name, stdin=point.encode()) or -math.inf)
        except RuntimeError:
            return -math.inf

    def accuracy(runs: list[Approximation]) -> str:
        if not runs:
            return ""
        if method == "optimize":
            return f"{log_density(runs[0]):.4f}"
        of_means, of_sds = zip(*(errors(run, truth) for run in runs), strict=True)
        return f"{figure(median(of_means))}, {figure(median(of_sds))}"

    times = [median(run.seconds for run in runs) if runs else math.inf for runs in [ours, theirs]]
    return [
        METHODS[method],
        name,
        seconds(times[0]) if ours else "Failed",
        seconds(times[1]) if theirs else failure,
        figure(times[1] / times[0]) if ours and theirs else "",
        accuracy(ours) + ("" if all(run.clean for run in ours) else " (warns)"),
        accuracy(theirs),
    ]


def approximations(args: argparse.Namespace, product: Product) -> str:
    by_method: dict[str, list[list[str]]] = {method: [] for method in METHODS}
    for name in args.problems or APPROXIMATED:
        truth = product.fit(name, seeds=1, sampler="nuts")[0].variables
        with product.problem(name) as problem:
            for method, rows in by_method.items():
                rows.append(approximation_row(product, problem, method, truth, args.cores))
    rows = [row for rows in by_method.values() for row in rows]
    header = ["Method", "Problem", "bayesgpu", "CmdStan", "Times sooner"]
    return (
        "### Optimisation and approximations\n\n"
        f"{table([*header, 'Our accuracy', 'Its accuracy'], rows)}\n\n"
        "An optimiser's accuracy is the log density that it reached. The others' is the error of "
        "the means and of the standard deviations, as a root mean square in posterior standard "
        "deviations. 1,000 exact draws would have about 0.035, 0.025."
    )


def sampler_row(args: argparse.Namespace, product: Product, name: str) -> list[str]:
    print(f"{name}, samplers", file=sys.stderr)
    result = Result(TARGET_ESS, args.cores, reference=load_reference(args.folder, name))

    def cell(runs: list[Run], ours: bool = True) -> str:
        found = score(runs, result, ours)
        for fault in found.faults:
            print(f"  {fault}", file=sys.stderr)
        return time_of(found)

    options = {"seeds": SEEDS, "seconds": min(args.cap / 4, 1), "threads": args.cores}
    result.peers = product.fit(name, sampler="nuts", **options)
    # The others get as long as it takes to lose to NUTS clearly.
    cap = max(args.cap, 2 * max(run.warmup_seconds + run.sampling_seconds for run in result.peers))
    hurried = Product(args.program, "cpu", lambda: cap + SECONDS_TO_START, args.folder)
    cells = [cell(result.peers)]
    for sampler in SAMPLERS[1:]:
        try:
            cells.append(cell(hurried.fit(name, sampler=sampler, **options)))
        except subprocess.TimeoutExpired:
            cells.append(f"Stopped at {seconds(cap)}")
    if name not in BESIDE_CHEES and not args.problems:
        return [name, *cells, "Not run"]
    with (
        product.problem(name) as problem,
        closing(BlackJax(product, problem, args.cores, iterations=BlackJax.warmup)) as peer,
    ):
        outcome = peer.run(peer.settings(0)[0], 1, 3 * cap)
    chees = cell([outcome], False) if isinstance(outcome, Run) else f"Stopped at {seconds(outcome)}"
    return [name, *cells, chees]


def samplers(args: argparse.Namespace, product: Product) -> str:
    names = args.problems or [*catalogue.CHEAP, *(catalogue.POSTERIORDB if args.folder else [])]
    rows = [sampler_row(args, product, name) for name in names]
    return (
        f"### Samplers: the time to an ESS of {TARGET_ESS:,}\n\n"
        f"{table(['Problem', *(f'`{name}`' for name in SAMPLERS), 'BlackJAX ChEES'], rows)}"
    )


def main() -> None:
    parts = {part.__name__: part for part in [approximations, samplers]}
    parser = command_line.parser(__doc__)
    parser.add_argument("problems", nargs="*")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--cap", type=float, default=2, help="the least seconds for a sampler (2)")
    args = parser.parse_args()
    product = command_line.begin(args, longest_call=90)
    for name in [args.only] if args.only else parts:
        command_line.publish(args, name, parts[name](args, product))


if __name__ == "__main__":
    main()
