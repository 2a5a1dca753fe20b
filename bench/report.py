"""The comparison with the peers, as Markdown."""

import math
from collections.abc import Callable
from statistics import median

from records import Result
from scoring import Comparison, Score, consensus, geometric_mean
from tables import figure, megabytes, seconds, table

LEGEND = """\
"> x" is a lower bound: the run was capped, or (†) it failed R-hat and x is the time that it would \
have scored. "≈" marks an estimate from a smaller size of the model. Divergences, over all seeds, \
are in brackets."""


def samplers_of(comparisons: list[Comparison]) -> list[str]:
    return sorted({name for c in comparisons for name in c.peers}, key=str.lower)


def time_of(score: Score, estimate: float = 0) -> str:
    text = seconds(score.least_seconds)
    if not score.exact:
        text = f"> {text}{'†' if score.runs else ''}"
    if estimate > score.least_seconds:
        text += f" (≈ {seconds(estimate)})"
    divergences = sum(run.divergences for run in score.runs)
    return text + (f" [{divergences}]" if divergences else "")


def speed_table(comparisons: list[Comparison]) -> str:
    def time(c: Comparison, score: Score) -> str:
        return time_of(score, c.estimates.get(score.sampler, 0))

    return _by_sampler(comparisons, time, {"Times sooner": _ratio})


def report(results: dict[str, Result], comparisons: list[Comparison]) -> str:
    def cold(_: Comparison, score: Score) -> str:
        return ("" if score.exact else "> ") + seconds(score.cold_seconds)

    def cold_ratio(c: Comparison) -> str:
        best = min(c.peers.values(), key=lambda peer: peer.cold_seconds, default=None)
        if best is None:
            return ""
        return ("" if best.exact else "> ") + figure(best.cold_seconds / c.ours.cold_seconds)

    def gradient(_: Comparison, score: Score) -> str:
        return figure(1e6 * score.seconds_per_gradient)

    def efficiency(_: Comparison, score: Score) -> str:
        rates = [1000 * run.min_ess / run.kept_gradients for run in score.runs]
        return figure(median(rates)) if rates else ""

    def memory(_: Comparison, score: Score) -> str:
        return megabytes(score.runs[0].peak_bytes) if score.runs else ""

    ours: dict[str, Callable[[Comparison], str]] = {
        "Times sooner": cold_ratio,
        "Our compiling": lambda c: seconds(c.ours.compile_seconds),
        "Our engine": lambda c: "/".join(sorted({run.engine for run in c.ours.runs})),
        "Our sampler": lambda c: "/".join(sorted({run.method for run in c.ours.runs})),
    }
    setups = {f"an ESS of {r.target_ess:,.0f} on {r.cores} cores" for r in results.values()}
    sections = [
        f"### Time to {', or '.join(sorted(setups))}",
        speed_table(comparisons),
        LEGEND,
        totals(comparisons),
        "### From a cold start: compiling, and then that time",
        _by_sampler(comparisons, cold, ours),
        "### Microseconds for each gradient, with the sampler's own work",
        _by_sampler(comparisons, gradient, {}),
        "### ESS for each 1,000 gradients after warm-up",
        _by_sampler(comparisons, efficiency, {}),
        "### Peak memory, with libraries and data",
        _by_sampler(comparisons, memory, {}),
        notes(results, comparisons),
    ]
    return "\n\n".join(filter(None, sections))


def totals(comparisons: list[Comparison]) -> str:
    exact = {c.problem for c in comparisons if c.exact}

    def line(title: str, ratios: dict[str, float], mark: str) -> str:
        worst = min(ratios, key=ratios.__getitem__)
        mean = figure(geometric_mean(list(ratios.values())))
        return (
            f"- {title}: geometric mean of {len(ratios)}, {'' if ratios.keys() <= exact else mark}"
            f"{mean} times sooner; worst, {'' if worst in exact else mark}"
            f"{figure(ratios[worst])} on {worst}."
        )

    bounds = {c.problem: c.ratio for c in comparisons if c.ratio is not None}
    estimates = {c.problem: c.estimated_ratio for c in comparisons if c.estimated_ratio is not None}
    lines = [line("Measured", bounds, "> ")] if bounds else []
    if exact and exact != bounds.keys():
        lines.append(line("Without bounds", {k: v for k, v in bounds.items() if k in exact}, ""))
    if estimates != bounds:
        lines.append(line("With estimates", estimates, "≈ "))
    return "\n".join(lines)


def notes(results: dict[str, Result], comparisons: list[Comparison]) -> str:
    lines = [
        f"{c.problem}, {score.sampler}, scored nothing at {fault}"
        for c in comparisons
        for score in [c.ours, *c.peers.values()]
        for fault in score.faults
    ]
    for name, result in results.items():
        lines += [f"{name}, {' '.join(error.split())[:200]}" for error in result.errors]
        if not result.ours:
            lines.append(f"{name}: our fit failed, and is missing from the tables")
        elif not result.reference and not consensus(result.peers):
            lines.append(f"{name}: no peer finished, so our posterior is checked by R-hat alone")
    return "\n".join(f"- {line}" for line in lines)


def _ratio(c: Comparison) -> str:
    if c.ratio is None or c.estimated_ratio is None:
        return ""
    if not math.isfinite(c.ours.seconds):
        return "0"
    text = figure(c.ratio) if c.exact else f"> {figure(c.ratio)}"
    return text + (f" (≈ {figure(c.estimated_ratio)})" if c.estimated_ratio > c.ratio else "")


def _by_sampler(
    comparisons: list[Comparison],
    cell: Callable[[Comparison, Score], str],
    further: dict[str, Callable[[Comparison], str]],
) -> str:
    peers = samplers_of(comparisons)
    rows = [
        [
            c.problem,
            cell(c, c.ours),
            *(cell(c, c.peers[name]) if name in c.peers else "Not run" for name in peers),
            *(column(c) for column in further.values()),
        ]
        for c in comparisons
    ]
    return table(["Problem", "bayesgpu", *peers, *further], rows)
