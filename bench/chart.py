"""The comparison with the peers, as a picture: a row of marks for each problem."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from report import samplers_of
from scoring import Comparison, Score

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ["#d55e00", "#e69f00", "#cc79a7", "#0072b2", "#56b4e9", "#009e73"]
PANELS: dict[str, Callable[[Score], float]] = {
    "Seconds to the target ESS": lambda score: score.least_seconds,
    "The same from a cold start": lambda score: score.cold_seconds,
    "Microseconds a gradient": lambda score: 1e6 * score.seconds_per_gradient,
}


def draw_chart(comparisons: list[Comparison], path: Path) -> None:
    colours = dict(zip(samplers_of(comparisons), COLOURS, strict=False))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure = Figure(figsize=(11, 1.5 + 0.27 * len(comparisons)), layout="constrained")
        panels = figure.subplots(1, len(PANELS), sharey=True, width_ratios=[3, 2, 2])
        for axes, (title, value) in zip(panels, PANELS.items(), strict=True):
            _draw_panel(axes, comparisons, colours, value, is_time=axes is not panels[-1])
            axes.set_title(title)
        for row, c in enumerate(comparisons):
            for name, estimate in c.estimates.items():
                panels[0].plot(estimate, row, "o", color=colours[name], fillstyle="none")
        panels[0].set_yticks(range(len(comparisons)), [c.problem for c in comparisons])
        panels[0].set_ylim(len(comparisons) - 0.5, -0.5)
        keys = [_key("bayesgpu", "D", "black"), *(_key(n, "o", c) for n, c in colours.items())]
        keys += [_key("At least", ">", "grey"), _key("Estimate", "o", "grey", fillstyle="none")]
        figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _draw_panel(
    axes: Any,
    comparisons: list[Comparison],
    colours: dict[str, str],
    value: Callable[[Score], float],
    is_time: bool,
) -> None:
    for row, c in enumerate(comparisons):
        for name, peer in c.peers.items():
            if math.isfinite(value(peer)):
                marker = ">" if is_time and not peer.exact else "o"
                axes.plot(value(peer), row, marker, color=colours[name], alpha=0.85)
        if math.isfinite(value(c.ours)):
            axes.plot(value(c.ours), row, "D", color="black", markersize=5)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:,g}")
    axes.grid(color="#e4e4e4")
    axes.tick_params(which="both", length=0, labelbottom=False)
    axes.tick_params(which="major", labelbottom=True)
    axes.spines[:].set_visible(False)


def _key(label: str, marker: str, colour: str, **style: str) -> Any:
    return Line2D([], [], label=label, marker=marker, color=colour, linestyle="", **style)
