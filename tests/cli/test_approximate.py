"""The commands that optimise or approximate."""

import unittest

from program import ROOT, ProgramTest

MTCARS = (
    ROOT / "examples/models/mtcars.py",
    "--data",
    ROOT / "examples/data/mtcars.csv",
    "--seed",
    1,
)


class ApproximateTest(ProgramTest):
    def test_optimize_gives_estimates_and_errors(self) -> None:
        result = self.call_for_json("optimize", *MTCARS)
        self.assertTrue(result["converged"])
        self.assertEqual(set(result["variables"]["slope"]), {"estimate", "se"})
        self.assertAlmostEqual(result["variables"]["slope"]["estimate"], -8.82973, places=5)
        self.assertAlmostEqual(result["variables"]["slope"]["se"], 1.268, places=3)

    def test_a_store_of_format_2_opens(self) -> None:
        store = ROOT / "tests/store/format_2.zarr"
        result = self.call_for_json("summary", store)
        self.assertEqual(result["method"], "optimize")
        self.assertAlmostEqual(result["variables"]["slope"]["estimate"], -8.82973, places=5)
        self.assertAlmostEqual(result["variables"]["slope"]["se"], 1.268, places=3)
        self.assertIn("hp[0]", self.call_for_json("predict", store)["variables"])

    def test_a_good_approximation_succeeds(self) -> None:
        for command in (
            ["laplace"],
            ["pathfinder", "--paths", 4],
            ["advi", "--family", "full_rank"],
        ):
            result = self.call_for_json(*command, *MTCARS, "--draws", 200)
            self.assertEqual((result["method"], result["draws"]), (command[0], 200))
            self.assertLess(result["pareto_k"], 0.7)

    def test_a_poor_approximation_says_so_when_fresh_and_when_stored(self) -> None:
        fresh, _ = self.call("advi", *MTCARS, "--output", "fit.zarr", status=3)
        self.assertIn("POOR APPROXIMATION", fresh)
        self.assertEqual(self.call("summary", "fit.zarr", status=3)[0], fresh)

    def test_pathfinder_starts_chains(self) -> None:
        self.assertTrue(self.call_for_json("mcmc", *MTCARS, "--init", "pathfinder")["converged"])


if __name__ == "__main__":
    unittest.main()
