"""Markdown tables, and the numbers in them."""

import math
from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(
        [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
        + [f"| {' | '.join(row)} |" for row in rows]
    )


def figure(value: float) -> str:
    """To two significant digits, which is all that timings have."""
    if not math.isfinite(value) or value == 0:
        return f"{value:g}"
    if abs(value) >= 1e9:
        return f"{value:.1e}"
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.{max(0, 1 - math.floor(math.log10(abs(rounded))))}f}"


def seconds(value: float) -> str:
    return f"{figure(value)} s" if math.isfinite(value) else "No score"


def megabytes(count: float) -> str:
    return f"{figure(count / 1e6)} MB"
