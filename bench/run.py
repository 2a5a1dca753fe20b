"""Times bayesgpu against CmdStan, nutpie and NumPyro on the same cores, and prints the tables."""

import argparse
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import catalogue
import command_line
import records
from chart import draw_chart
from peers.base import Peer
from peers.cmdstan import CmdStan
from peers.python_peers import NumPyro, Nutpie
from product import Product
from race import SHORTEST_CAP, Limits, race
from records import Result
from report import report
from scoring import compare

PEERS: dict[str, type[Peer]] = {"nutpie": Nutpie, "CmdStan": CmdStan, "NumPyro": NumPyro}
SECONDS_FOR_OUR_SEEDS = 40
LONGEST_CALL = 600


def parse_arguments() -> argparse.Namespace:
    parser = command_line.parser(__doc__)
    add = parser.add_argument
    add("problems", nargs="*", help=f"of {', '.join(catalogue.ALL)}; default: a quick subset")
    add("--all", action="store_true", help="every problem that there are data for")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--seeds", type=int, default=3, help="the most that a sampler gets (3)")
    add("--target-ess", type=float, default=4000)
    add("--cap", type=float, default=30, help="the most seconds that a peer's run gets (30)")
    add("--minutes", type=float, help="lower the cap as needed to finish in about this long")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="skip the problems that speed.json has")
    add("--ours", action="store_true", help="time bayesgpu again, and keep the peers' times")
    add("--report", action="store_true", help="only remake the tables and chart from speed.json")
    add("--prepare", action="store_true", help="only install and compile the peers")
    args = parser.parse_args()
    if not args.problems:
        has_data = [n for n in catalogue.ALL if args.folder or n not in catalogue.POSTERIORDB]
        args.problems = has_data if args.all else catalogue.QUICK
    for name in args.problems:
        if name not in catalogue.ALL:
            parser.error(f"there is no problem {name}; choose from {', '.join(catalogue.ALL)}")
        if (
            name in catalogue.POSTERIORDB
            and not Path(args.folder or "", name, "data.json").exists()
        ):
            parser.error(f"{name} needs a --folder that holds {name}/data.json")
    return args


def prepare(args: argparse.Namespace, product: Product, name: str) -> None:
    with product.problem(name) as problem:
        for kind in args.peers:
            with closing(PEERS[kind](product, problem, args.cores)) as peer:
                peer.compile(peer.settings(0)[0])


def measure(
    args: argparse.Namespace, product: Product, results: dict[str, Result], name: str, cap: float
) -> None:
    ours = product.fit(
        name,
        "--empty-cache",
        seeds=args.seeds,
        seconds=SECONDS_FOR_OUR_SEEDS,
        threads=args.cores,
        target_ess=args.target_ess,
    )
    kept = results.get(name)
    if args.ours and kept and (kept.target_ess, kept.cores) == (args.target_ess, args.cores):
        kept.ours = ours
        return
    results[name] = Result(
        args.target_ess, args.cores, ours, reference=records.load_reference(args.folder, name)
    )
    print(f"  bayesgpu: {compare(results, name).ours.seconds:.3g} s", file=sys.stderr)
    if args.peers and not args.ours:
        with product.problem(name) as problem:
            peers = [PEERS[kind](product, problem, args.cores) for kind in args.peers]
            race(results, name, peers, Limits(cap, args.seeds))


def affordable_cap(cap: float, seconds_left: float, names: list[str]) -> float:
    """Shares the time left among five settings a problem, and the work around them."""
    # Peers finish the other problems, or most settings are stopped early by the one that does.
    shares = sum(1 if name in [*catalogue.LARGE, "logistic_small"] else 0.3 for name in names)
    return max(min(cap, SHORTEST_CAP), min(cap, (seconds_left / shares - 40) / 5))


def main() -> int:
    args = parse_arguments()
    product = command_line.begin(args, LONGEST_CALL)
    results = records.load(args.out / "speed.json")
    names = [n for n in args.problems if not args.report and not (args.resume and n in results)]
    deadline = time.monotonic() + 60 * (args.minutes or float("inf"))
    failed = False
    for done, name in enumerate(names):
        cap = affordable_cap(args.cap, deadline - time.monotonic(), names[done:])
        print(f"{time.strftime('%X')} {name}", file=sys.stderr)
        if args.prepare:
            prepare(args, product, name)
            continue
        try:
            measure(args, product, results, name, cap)
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            print(error, file=sys.stderr)
            # An earlier time must not stand for a fit that now fails.
            results.setdefault(name, Result(args.target_ess, args.cores)).ours = []
        failed |= not results[name].ours or bool(results[name].errors)
        records.save(results, args.out / "speed.json")

    if not args.prepare:
        ordered = {name: results[name] for name in catalogue.ALL if name in results}
        comparisons = [compare(ordered, name) for name in ordered if ordered[name].ours]
        if not comparisons:
            sys.exit(f"{args.out / 'speed.json'} has no fit of ours.")
        text = report(ordered, comparisons)
        command_line.publish(args, "speed", text)
        draw_chart(comparisons, args.out / "speed.svg")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
