"""Prior, predict, derive, waic, loo and compare, on the reedfrogs examples."""

import unittest

from program import ROOT, ProgramTest

MODELS = ROOT / "examples" / "models"
FROGS = ROOT / "examples" / "data" / "reedfrogs.csv"
NEW_TANK = "density,pred,size\n1000,pred,small\n"


class Workflow(ProgramTest):
    def fit(self, name: str) -> None:
        model = MODELS / f"reedfrogs_{name}.py"
        self.call("mcmc", model, "--data", FROGS, "--seed", 1, "--draws", 1000, "--output", name)

    def test_prior_needs_no_outcome(self) -> None:
        data = self.write("new.csv", NEW_TANK)
        arguments = ["prior", MODELS / "reedfrogs_pooled.py", "--data", data, "--seed", 1]
        found = self.call_for_json(*arguments, "--output", "prior")["variables"]
        # The logit is symmetric about 0.
        survivors = found["surv[0]"]
        self.assertAlmostEqual(survivors["mean"], 500, delta=4.5 * survivors["mcse_mean"])
        self.assertEqual(self.call_for_json("summary", "prior")["variables"], found)
        group = self.call_for_json("summary", "prior", "--group", "prior_predictive")
        self.assertEqual(list(group["variables"]), ["surv[0]"])

    def test_reedfrogs_are_compared_and_predicted(self) -> None:
        self.fit("pooled")
        self.fit("multilevel")
        waic = self.call_for_json("waic", "pooled")
        self.assertAlmostEqual(waic["waic"], 262.3, delta=1)
        self.assertEqual(waic["waic"], -2 * waic["elpd"])
        self.assertIn("WAIC is unreliable for", waic["warnings"][0])
        loo = self.call_for_json("loo", "pooled", "--output", "both")
        self.assertEqual(len(loo["pareto_k"]), 48)
        self.assertEqual(self.call_for_json("loo", "both"), loo)
        best, worst = self.call_for_json("compare", "pooled", "multilevel")["models"]
        self.assertEqual(best["name"], "multilevel")
        self.assertAlmostEqual(worst["elpd_diff"], loo["elpd"] - best["elpd"])

        means = self.call_for_json("summary", "pooled")["variables"]
        gap = self.call_for_json("derive", "pooled", "gap = beta[1] - beta[0]")["variables"]["gap"]
        self.assertAlmostEqual(gap["mean"], means["beta[1]"]["mean"] - means["beta[0]"]["mean"])

        data = self.write("new.csv", NEW_TANK)
        _, errors = self.call("predict", "multilevel", "--data", data, status=2)
        self.assertRegex(errors, r'sample\("z"\).* --redraw')
        tank = self.call_for_json("predict", "multilevel", "--data", data, "--redraw", "z")
        self.assertEqual(list(tank["variables"]), ["z[0]", "surv[0]"])
        self.call("predict", "both", "--with-fit", "--output", "all")
        export = ["export", "all", "--group", "posterior_predictive", "--format", "csv"]
        self.call(*export, "--output", "y.csv")
        self.assertIn('"surv[48]"', (self.folder / "y.csv").read_text().splitlines()[0])


if __name__ == "__main__":
    unittest.main()
