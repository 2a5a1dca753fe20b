"""Times bayesgpu against CmdStan on the same cores, and prints the ratios."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from peers import cmdstan
from product import Product
from scoring import compare
from tables import comparison_table, seconds, table

PEERS = [cmdstan.runs]


def main() -> None:
    available = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "problems",
        nargs="*",
        default=["mtcars", "reedfrogs_pooled", "reedfrogs_multilevel"],
        help="also eight_schools, logistic_small, logistic_large, and those of --folder",
    )
    parser.add_argument("--program", type=Path, default=Path("build/bayesgpu-bench"))
    parser.add_argument(
        "--folder", type=Path, help="MODEL/data.json for the models of bench/models"
    )
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--target-ess", type=float, default=4000)
    # Any more would be of use only to us, since CmdStan runs one chain on each.
    most_cores = min(len(available), cmdstan.CHAINS)
    parser.add_argument("--cores", type=int, choices=range(1, most_cores + 1), default=most_cores)
    parser.add_argument("--json", type=Path, help="where to write every run")
    args = parser.parse_args()

    os.sched_setaffinity(0, available[: args.cores])
    product = Product(args.program, "cpu", folder=args.folder)
    comparisons, whole_fits, record = [], [], {}
    for name in args.problems:
        print(f"Timing {name}", file=sys.stderr)
        problem = product.problem(name)
        peers = [run for peer in PEERS for run in peer(product, problem, args.seeds, args.cores)]
        ours, whole = product.fit(
            name, seeds=args.seeds, threads=args.cores, target_ess=args.target_ess
        )
        comparisons.append(compare(name, ours, peers, args.target_ess))
        whole_fits.append([name, seconds(whole["empty_cache"]), seconds(whole["warm_cache"])])
        record[name] = {"whole_fit_seconds": whole, "runs": [asdict(run) for run in ours + peers]}

    print(f"Time to an ESS of {args.target_ess:,.0f}: cores {args.cores}, seeds {args.seeds}\n")
    print(comparison_table(comparisons))
    print("\nA whole fit with default options\n")
    print(table(["Problem", "Empty cache", "Warm cache"], whole_fits))
    if args.json:
        args.json.write_text(json.dumps(record, indent=1))


if __name__ == "__main__":
    main()
