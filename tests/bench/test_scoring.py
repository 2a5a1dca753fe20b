"""The benchmark's figures are only as honest as its scoring."""

import math
import unittest
from dataclasses import replace

from product import Run
from scoring import compare


def run(sampler: str, seconds: float, mean: float = 0, sd: float = 1) -> Run:
    return Run(
        sampler=sampler,
        seed=1,
        chains=4,
        warmup_seconds=seconds,
        sampling_seconds=seconds,
        gradients=None,
        divergences=0,
        min_ess=1000,
        max_rhat=1.001,
        variables={"x": {"mean": mean, "mcse_mean": 0.03, "sd": sd, "mcse_sd": 0.02}},
    )


PEERS = [run("slow", 8), run("fast", 2), run("fast", 3), run("fast", 9)]


class Scoring(unittest.TestCase):
    def test_compares_medians_with_the_best_peer(self) -> None:
        comparison = compare("p", [run("ours", 1)], PEERS, 4000)
        self.assertEqual(comparison.ours.seconds, 1 + 4)
        self.assertEqual(comparison.ratio, 3)

    def test_a_wrong_or_unconverged_run_scores_nothing(self) -> None:
        right = run("ours", 1)
        for wrong in [
            run("ours", 1, mean=0.3),
            run("ours", 1, sd=0.8),
            run("ours", 1, mean=math.nan),
            replace(right, max_rhat=1.02),
            replace(right, min_ess=math.nan),
            replace(right, variables={}),
        ]:
            with self.subTest(wrong):
                self.assertEqual(compare("p", [wrong], PEERS, 4000).ratio, 0)

    def test_a_wrong_peer_neither_wins_nor_spoils_the_others(self) -> None:
        comparison = compare("p", [run("ours", 1)], [*PEERS, run("wrong", 0.1, mean=5)], 4000)
        self.assertEqual(comparison.ratio, 3)
