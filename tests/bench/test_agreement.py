"""The validation must pass right draws, however correlated, and fail slightly wrong ones."""

import math
import random
import unittest
from statistics import NormalDist

from agreement import PROBABILITIES, Chains, Reference, judge, reference_of

STANDARD = Reference(
    {"mean": 0, "sd": 1, **{name: NormalDist().inv_cdf(p) for name, p in PROBABILITIES.items()}},
    size=10_000,
)


def chains(
    seed: int, count: int = 16, length: int = 200, shift: float = 0, scale: float = 1
) -> Chains:
    """Stationary AR(1) chains of standard normals, whose ESS is a third of their length."""
    source, result = random.Random(seed), []
    for _ in range(count):
        x, chain = source.gauss(0, 1), []
        for _ in range(length):
            x = 0.5 * x + source.gauss(0, math.sqrt(0.75))
            chain.append(shift + scale * x)
        result.append(chain)
    return result


class Agreement(unittest.TestCase):
    def test_right_draws_agree(self) -> None:
        self.assertTrue(judge([chains(seed) for seed in range(5)], STANDARD).agrees)

    def test_a_small_bias_in_every_fit_does_not(self) -> None:
        for shift, scale in [(0.12, 1.0), (0.0, 1.1)]:
            fits = [chains(seed, shift=shift, scale=scale) for seed in range(5)]
            self.assertFalse(judge(fits, STANDARD).agrees)

    def test_one_wrong_fit_does_not(self) -> None:
        fits = [chains(0, shift=0.25), *(chains(seed) for seed in range(1, 5))]
        self.assertFalse(judge(fits, STANDARD).agrees)

    def test_a_long_run_is_worth_its_effective_size(self) -> None:
        # Forty batch means give the variance to within a quarter or so.
        size = reference_of(chains(0, count=4, length=3000)).size
        self.assertTrue(2000 < size < 8000, size)
