"""Fits the posteriordb models with default options, and compares them with their references."""

import argparse
import csv
import json
import math
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agreement import Chains, Reference, Verdict, judge, reference_of
from peers import cmdstan
from tables import seconds, table

MODELS = Path(__file__).parent / "models"
NOT_CONVERGED = 3


@dataclass(frozen=True)
class Fit:
    report: dict[str, Any]
    draws: dict[str, Chains]


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode not in (0, NOT_CONVERGED):
        sys.exit(done.stderr)
    return done.stdout


def zero_based(column: str) -> str:
    return re.sub(r"\d+(?=[,\]])", lambda index: str(int(index[0]) - 1), column)


def fit(program: Path, model: Path, data: Path, seed: int) -> Fit:
    with tempfile.TemporaryDirectory() as scratch:
        store, export = Path(scratch) / "fit.zarr", Path(scratch) / "draws.csv"
        options = ["--data", data, "--seed", seed, "--output", store, "--json"]
        report = json.loads(run(program, "mcmc", model, *options))
        run(program, "export", store, "--format", "csv", "--output", export)
        with export.open(newline="") as file:
            columns = list(zip(*csv.reader(file), strict=True))
    length = report["draws"]
    draws = {
        zero_based(name): [
            list(map(float, values[start : start + length]))
            for start in range(0, len(values), length)
        ]
        for name, *values in columns
    }
    return Fit(report, draws)


def references(folder: Path) -> dict[str, Reference]:
    """posteriordb's, or else those of a long run of CmdStan, which is kept."""
    given = folder / "reference.json"
    if given.exists():
        stored = json.loads(given.read_text())["parameters"]
        return {
            key: Reference(row, (row["sd"] / row["mcse_mean"]) ** 2) for key, row in stored.items()
        }
    draws = cmdstan.long_run(folder.name, folder / "data.json")
    return {key: reference_of(chains) for key, chains in draws.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds MODEL/data.json and MODEL/reference.json")
    parser.add_argument("models", nargs="*", help="default: all that the folder has data for")
    parser.add_argument("--program", type=Path, default=Path("build/bayesgpu"))
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    names = args.models or sorted(
        model.stem for model in MODELS.glob("*.py") if (args.folder / model.stem).is_dir()
    )
    if not names:
        sys.exit(f"{args.folder} has no folder for any model in {MODELS}.")

    rows, passed = [], True
    for name in names:
        print(f"Fitting {name}", file=sys.stderr)
        data = args.folder / name / "data.json"
        fits = [fit(args.program, MODELS / f"{name}.py", data, s + 1) for s in range(args.seeds)]
        verdicts: dict[str, Verdict] = {
            key: judge([one.draws[key] for one in fits], reference)
            for key, reference in references(args.folder / name).items()
        }
        key, worst = max(verdicts.items(), key=lambda item: item[1].standard_errors)
        converged = sum(one.report["converged"] for one in fits)
        passed &= worst.agrees
        rows.append(
            [
                name,
                "/".join(sorted({one.report["engine"] for one in fits})),
                f"{converged} of {args.seeds}",
                seconds(math.fsum(one.report["seconds"]["total"] for one in fits) / args.seeds),
                f"{worst.standard_errors:.1f} ({worst.statistic} of {key})",
                "yes" if worst.agrees else "NO",
            ]
        )
    header = ["Model", "Engine", "Converged", "A fit", "Largest gap, in standard errors", "Agrees"]
    print(table(header, rows))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
