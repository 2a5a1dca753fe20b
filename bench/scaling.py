"""How bayesgpu's cost follows the machine, the size of a problem, the engine and the precision."""

from typing import Any

import command_line
from product import Product
from tables import figure, megabytes, table

# Short runs of shallow trees, so that both sizes do the same work for each step.
BRIEF = {"seeds": 1, "chains": 16, "warmup": 25, "draws": 10, "max_depth": 3, "sampler": "nuts"}
# What grows, in which problem, by which option, from what, and with which other options.
TENFOLD: list[tuple[str, str, str, int, dict[str, int]]] = [
    ("Rows", "logistic_small", "rows", 10_000, {}),
    ("Rows", "crossed_large", "rows", 30_000, {"columns": 1000}),
    ("Predictors", "logistic_small", "columns", 54, {"rows": 5000}),
    ("Levels", "crossed_large", "columns", 2000, {"rows": 40_000}),
    ("Steps in time", "volatility_large", "rows", 300, {}),
    ("Chains", "crossed_small", "chains", 16, {}),
    ("Chains", "reedfrogs_multilevel", "chains", 160, {"draws": 200}),
    ("Draws", "reedfrogs_multilevel", "draws", 2000, {}),
]


class Scaling:
    def __init__(self, product: Product, cores: int) -> None:
        self._product, self._cores = product, cores

    def matrix_rate(self) -> str:
        """Share of the machine's rate of float64 matrix products"""
        peak = self._product.call("product", threads=self._cores, seconds=1)["flops"] / 1e9
        rows = [["Square matrices of 1,024, in LibTorch", figure(peak), ""]]
        for name, entries in [("logistic_small", 50_000 * 54), ("logistic_large", 500_000 * 54)]:
            # A multiplication and an addition for each entry, forwards and backwards.
            rate = 4 * entries / self._gradient(name)["ns"]
            rows.append([f"The gradient of {name}", figure(rate), f"{rate / peak:.0%}"])
        return table(["Work", "GFLOP/s", "Share"], rows)

    def tenfold(self) -> str:
        """Ten times the size"""
        # LibTorch's own hundreds of megabytes would hide any growth.
        idle = self._fit("mtcars")["peak_bytes"]
        rows = []
        for what, name, option, size, others in TENFOLD:
            fits = [self._fit(name, **others | {option: n}) for n in [size, 10 * size]]
            times = [f["seconds"]["sampling"] if option == "draws" else _step(f) for f in fits]
            memory = [max(fit["peak_bytes"] - idle, 1e6) for fit in fits]
            rows.append(
                [
                    f"{what} of {name.removesuffix('_small').removesuffix('_large')}",
                    f"{size:,}",
                    figure(times[1] / times[0]),
                    f"{figure(memory[1] / memory[0])}, to {megabytes(memory[1])}",
                ]
            )
        return table(["What grows", "From", "Times the time a step", "Times the memory"], rows) + (
            "\n\nFor draws, the time is that of all sampling. Memory is that beyond a tiny fit's."
        )

    def threads(self) -> str:
        """Two threads against one, for each step of a fit"""
        cases: list[tuple[str, dict[str, int]]] = [
            ("reedfrogs_multilevel", {"draws": 5000, "max_depth": 10}),
            ("volatility_large", {"draws": 100, "max_depth": 5}),
            *((n, {"chains": c}) for n in ["logistic_small", "crossed_large"] for c in [16, 4]),
        ]
        rows = []
        for name, options in cases:
            one, two = (self._fit(name, threads=threads, **options) for threads in [1, 2])
            rows.append([name, str(one["chains"]), f"{_step(one) / _step(two):.2f}"])
        return table(["Problem", "Chains", "Times as fast"], rows)

    def autograd(self) -> str:
        """The autograd engine against its bare batched gradient"""
        rows = []
        for name in ["mtcars", "reedfrogs_multilevel", "logistic_tiny", "crossed_small"]:
            gradient = self._gradient(name, engine="autograd")
            fit = self._fit(name, engine="autograd", warmup=100, draws=50, max_depth=4)
            costs = [gradient["ns"], 1e9 * _step(fit) / fit["chains"]]
            bare = gradient["ns_bare"]
            rows.append([name, figure(bare), *(f"{cost / bare:.2f}" for cost in costs)])
        return table(["Problem", "Bare, in ns", "The engine, times that", "A whole fit"], rows)

    def source(self) -> str:
        """Nanoseconds for a compiled gradient, by the model's language"""
        rows = []
        for name in ["mtcars", "reedfrogs_pooled", "reedfrogs_multilevel", "eight_schools"]:
            gradients = [self._gradient(name, *flags) for flags in [[], ["--from-source"]]]
            times = [g.get("ns_in_a_tile_on_one_thread", g["ns"]) for g in gradients]
            rows.append([name, *map(figure, times), f"{times[1] / times[0]:.2f}"])
        return table(["Problem", "C++", "Source file", "Ratio"], rows)

    def precision(self) -> str:
        """Microseconds for a gradient, by the precision on rows"""
        rows = []
        for name in ["logistic_small", "logistic_large", "crossed_large", "network_large"]:
            gradients = [self._gradient(name, precision=p) for p in ["float64", "float32"]]
            times = [gradient["ns"] / 1e3 for gradient in gradients]
            used = gradients[1]["precision"] == "float32"
            gain = f"{times[0] / times[1]:.2f}" if used else "Too coarse"
            rows.append([name, *map(figure, times), gain])
        return table(["Problem", "float64", "float32", "Times as fast"], rows)

    def _gradient(self, name: str, *flags: str, engine: str = "compiled", **options: Any) -> Any:
        report = self._product.call(
            "gradient", name, *flags, engine=engine, threads=self._cores, **options
        )[name][engine]
        if "error" in report:
            raise RuntimeError(f"{name} does not compile: {report['error']}")
        return report

    def _fit(self, name: str, **options: object) -> Any:
        chosen: dict[str, Any] = BRIEF | {"threads": self._cores} | options
        return self._product.call("fit", name, **chosen)[name]["runs"][0]


def _step(fit: Any) -> float:
    """The seconds in which every chain takes one leapfrog step."""
    seconds = fit["seconds"]["warmup"] + fit["seconds"]["sampling"]
    return float(seconds * fit["chains"] / fit["gradients"])


def main() -> None:
    parts = ["matrix_rate", "tenfold", "threads", "autograd", "source", "precision"]
    parser = command_line.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    scaling = Scaling(command_line.begin(args, longest_call=120), args.cores)
    for name in args.only:
        part = getattr(scaling, name)
        command_line.publish(args, f"scaling_{name}", f"### {part.__doc__}\n\n{part()}\n")


if __name__ == "__main__":
    main()
