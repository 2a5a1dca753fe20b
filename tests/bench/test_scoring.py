"""The benchmark's figures are only as honest as its scoring."""

import math
import random
import sys
import tempfile
import time
import unittest
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import records
from peers.base import Peer
from processes import Child
from product import Product
from race import Limits, cap_for, race
from records import Capped, Problem, Result, Run
from report import speed_table, totals
from scoring import Comparison, compare


def statistics(mean: float = 0, sd: float = 1) -> dict[str, float]:
    return {"mean": mean, "mcse_mean": 0.03, "sd": sd, "mcse_sd": 0.02}


def run(sampler: str, seconds: float, mean: float = 0, sd: float = 1) -> Run:
    """Its score is five times `seconds`."""
    return Run(
        sampler=sampler,
        seed=1,
        chains=4,
        compile_seconds=1,
        warmup_seconds=seconds,
        sampling_seconds=seconds,
        kept_gradients=1000,
        seconds_per_gradient=seconds / 1000,
        divergences=0,
        peak_bytes=1,
        min_ess=1000,
        max_rhat=1.001,
        variables={"x": statistics(mean, sd)},
    )


OURS = run("ours", 1)
PEERS = [run("slow", 8), run("fast", 2), run("fast", 3), run("fast", 9)]


def compared(result: Result) -> Comparison:
    return compare({"p": result}, "p")


def against(peers: list[Run], ours: Run = OURS) -> Comparison:
    return compared(Result(4000, 2, [ours], peers))


class Scoring(unittest.TestCase):
    def test_compares_medians_with_the_best_peer(self) -> None:
        comparison = against(PEERS)
        self.assertEqual((comparison.ours.seconds, comparison.ours.cold_seconds), (5, 6))
        self.assertEqual((comparison.ratio, comparison.exact), (3, True))

    def test_a_wrong_or_unconverged_run_scores_nothing(self) -> None:
        for wrong in [
            run("ours", 1, mean=0.3),
            run("ours", 1, sd=0.8),
            run("ours", 1, mean=math.nan),
            replace(OURS, max_rhat=1.02),
            replace(OURS, min_ess=math.nan),
            replace(OURS, variables={}),
        ]:
            with self.subTest(wrong):
                self.assertEqual(against(PEERS, wrong).ratio, 0)

    def test_a_wrong_peer_neither_wins_nor_spoils_the_others(self) -> None:
        self.assertEqual(against([*PEERS, run("wrong", 0.1, mean=5)]).ratio, 3)

    def test_a_reference_overrules_runs_that_agree(self) -> None:
        reference = {"x": {"mean": 1, "sd": 1, "mcse_mean": 0.01}, "derived": statistics()}
        comparison = compared(Result(4000, 2, [run("ours", 1, mean=1)], PEERS, [], reference))
        self.assertEqual((comparison.ours.seconds, comparison.ratio), (5, None))

    def test_thousands_of_parameters_raise_no_false_alarm(self) -> None:
        source = random.Random(1)

        def noisy(base: Run) -> Run:
            entries = (
                statistics(source.gauss(0, 0.03), source.gauss(1, 0.02)) for _ in range(5000)
            )
            return replace(base, variables={f"x[{i}]": entry for i, entry in enumerate(entries)})

        self.assertEqual(against([noisy(run("peer", 2))], noisy(OURS)).ratio, 2)

    def test_a_faster_peer_that_fails_rhat_bounds_the_ratio(self) -> None:
        comparison = against([*PEERS, replace(run("hasty", 2), max_rhat=1.011)])
        self.assertEqual((comparison.ratio, comparison.exact), (2, False))
        self.assertIn("| > 10 s† |", speed_table([comparison]))

    def test_a_capped_peer_bounds_the_ratio_only_if_it_might_have_won(self) -> None:
        for cap, expected in [(10, (2, False)), (20, (3, True))]:
            comparison = compared(Result(4000, 2, [OURS], PEERS, [Capped("capped", cap, 1, 1)]))
            self.assertEqual((comparison.ratio, comparison.exact), expected)

    def test_an_estimate_scales_the_smaller_size_and_survives_the_file(self) -> None:
        results = {
            "gp_small": Result(4000, 2, [OURS], [run("peer", 2)]),
            "gp_large": Result(4000, 2, [OURS], [], [Capped("peer", 30, 1, 0.02)]),
        }
        with tempfile.TemporaryDirectory() as folder:
            records.save(results, Path(folder, "speed.json"))
            comparison = compare(records.load(Path(folder, "speed.json")), "gp_large")
        self.assertIn("| > 30 s (≈ 100 s) | > 6.0 (≈ 20) |", speed_table([comparison]))
        self.assertIn("geometric mean of 1, > 6.0 times", totals([comparison]))


class SteadyPeer(Peer):
    """Its setting "slow" takes ten times the 100,000 gradients of "fast"."""

    name = "peer"

    def __init__(self, gradient: float) -> None:
        super().__init__(Product(Path(), "cpu"), Problem("", "", Path(), {}), cores=2)
        self.gradient = gradient
        self.caps: list[float] = []

    def settings(self, parameters: int) -> list[str]:
        return ["fast", "slow"]

    def compile(self, setting: str) -> float:
        return 1

    def run(self, setting: str, seed: int, cap: float) -> Run | float:
        self.caps.append(cap)
        phase = self.gradient * (20_000 if setting == "fast" else 200_000)
        finished = replace(run(self.sampler(setting), phase), seconds_per_gradient=self.gradient)
        return finished if 2 * phase < cap else cap

    def seconds_per_gradient(self) -> float:
        return self.gradient


class Caps(unittest.TestCase):
    def test_a_size_that_no_setting_could_finish_gets_bounds_and_estimates(self) -> None:
        results = {"gp_small": Result(4000, 2, [OURS]), "gp_large": Result(4000, 2, [run("o", 4)])}
        small, large = SteadyPeer(1e-4), SteadyPeer(1e-2)
        race(results, "gp_small", [small], Limits(cap=30, seeds=1))
        race(results, "gp_large", [large], Limits(cap=30, seeds=1))
        self.assertEqual((small.caps, large.caps), ([30, 15], []))
        self.assertEqual(compare(results, "gp_small").ratio, 2)
        row = "| 20 s | > 80 s (≈ 1,000 s) | > 80 s (≈ 1,500 s) | > 4.0 (≈ 50) |"
        self.assertIn(row, speed_table([compare(results, "gp_large")]))

    def test_a_peer_runs_for_as_long_as_that_can_change_the_ratio(self) -> None:
        self.assertEqual(cap_for(30, ours=1, best_peer=math.inf, expected=0), 30)
        self.assertEqual(cap_for(30, ours=1, best_peer=10, expected=0), 15)
        self.assertEqual(cap_for(30, ours=1, best_peer=math.inf, expected=500), 12)
        self.assertEqual(cap_for(30, ours=20, best_peer=math.inf, expected=500), 0)

    def test_a_stopped_program_takes_its_children_along(self) -> None:
        script = "import os, time\nif not os.fork(): print(os.getpid(), flush=True)\ntime.sleep(60)"
        with closing(Child([sys.executable, "-c", script])) as child:
            status = Path(f"/proc/{child.read_line()}/status")
            with self.assertRaises(TimeoutError):
                child.read_line(time.monotonic() + 0.01)
            self.assertLess(child.cpu_seconds(), 10)

        def alive() -> bool:
            try:
                return "zombie" not in status.read_text()
            except OSError:
                return False

        deadline = time.monotonic() + 10
        while alive() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertFalse(alive())
