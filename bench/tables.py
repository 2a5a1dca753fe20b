"""Results as Markdown."""

import math
from collections.abc import Sequence

from scoring import Comparison, Score


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in [header, rule, *rows]
    )


def seconds(value: float) -> str:
    return f"{value:.3g} s" if math.isfinite(value) else "no score"


def comparison_table(comparisons: list[Comparison]) -> str:
    def cell(score: Score | None) -> str:
        if score is None:
            return "not run"
        divergences = f" ({score.divergences} divergences)" if score.divergences else ""
        return seconds(score.seconds) + divergences

    peers = list(dict.fromkeys(peer.sampler for c in comparisons for peer in c.peers))
    rows = [
        [
            c.problem,
            cell(c.ours),
            *(cell(next((s for s in c.peers if s.sampler == peer), None)) for peer in peers),
            "-" if c.ratio is None else f"{c.ratio:.1f}",
        ]
        for c in comparisons
    ]
    lines = [table(["Problem", "bayesgpu", *peers, "Times sooner"], rows), ""]
    ratios = [c.ratio for c in comparisons if c.ratio is not None]
    if ratios:
        lines.append(
            f"Geometric mean of {len(ratios)}: {math.prod(ratios) ** (1 / len(ratios)):.1f}"
        )
    lines += [
        f"- {c.problem}, {score.sampler}, scored nothing at {fault}"
        for c in comparisons
        for score in [c.ours, *c.peers]
        for fault in score.faults
    ]
    return "\n".join(lines)
