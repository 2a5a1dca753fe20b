"""Whether draws agree with a reference posterior, within the Monte Carlo error of both.

Each statistic is a mean over draws, so its error comes from the spread of the chains' own means.
That needs no estimate of an effective sample size from the sampler that is being judged.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, pstdev, pvariance, quantiles, variance

Chains = list[list[float]]

PROBABILITIES = {"q2.5": 0.025, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q97.5": 0.975}
# Right draws fail one of 25,000 comparisons this wide about once in ten or twenty validations.
MAX_STANDARD_ERRORS = 5


@dataclass(frozen=True)
class Reference:
    """One parameter's mean, sd and quantiles, and how many independent draws they are worth."""

    statistics: dict[str, float]
    size: float


@dataclass(frozen=True)
class Verdict:
    statistic: str
    standard_errors: float

    @property
    def agrees(self) -> bool:
        return self.standard_errors <= MAX_STANDARD_ERRORS


def reference_of(chains: Chains, batches: int = 10) -> Reference:
    """From a few long chains, which are worth the lesser ESS of the mean and the variance."""
    draws = [x for chain in chains for x in chain]
    mean, cuts = fmean(draws), quantiles(draws, n=40)
    statistics = {"mean": mean, "sd": pstdev(draws)}
    statistics |= {name: cuts[round(40 * p) - 1] for name, p in PROBABILITIES.items()}
    length = len(chains[0]) // batches
    sizes = [float(len(draws))]
    for terms in [draws, [(x - mean) ** 2 for x in draws]]:
        means = [fmean(terms[i : i + length]) for i in range(0, len(terms), length)]
        sizes.append(len(means) * pvariance(terms) / variance(means))
    return Reference(statistics, min(sizes))


def judge(fits: list[Chains], reference: Reference) -> Verdict:
    """The largest gap of any statistic, in any one fit or in all of them together."""
    known = reference.statistics

    def below(cut: float) -> Callable[[float], float]:
        return lambda x: float(x <= cut)

    expectations: dict[str, tuple[Callable[[float], float], float]] = {
        "mean": (lambda x: x, known["mean"]),
        "sd": (lambda x: (x - known["mean"]) ** 2, known["sd"] ** 2),
        **{name: (below(known[name]), p) for name, p in PROBABILITIES.items()},
    }
    verdicts = []
    for name, (term, expected) in expectations.items():
        gaps = [[[term(x) - expected for x in chain] for chain in fit] for fit in fits]
        verdicts.append(Verdict(name, _largest_gap(gaps, reference.size)))
    return max(verdicts, key=lambda verdict: verdict.standard_errors)


def _largest_gap(fits: list[Chains], reference_size: float) -> float:
    chains = [chain for fit in fits for chain in fit]
    # The variance of a chain's mean times its length, around its own fit's mean.
    spread = math.fsum(len(fit[0]) * (len(fit) - 1) * variance(map(fmean, fit)) for fit in fits) / (
        len(chains) - len(fits)
    )
    of_reference = fmean(x * x for chain in chains for x in chain) / reference_size

    def gap(group: Chains) -> float:
        count = sum(map(len, group))
        mean = math.fsum(map(math.fsum, group)) / count
        return abs(mean) / math.sqrt(spread / count + of_reference)

    largest = max(map(gap, [*fits, chains]))
    return largest if math.isfinite(largest) else math.inf
