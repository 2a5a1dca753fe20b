import warnings

import arviz
import numpy as np
import pandas
import xarray
from fits import DRAWS, MATRIX, SHAPES, ReaderTest
from numpy.testing import assert_allclose, assert_array_equal
from program import FORMAT_1


def open_quietly(path: object) -> xarray.DataTree:
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return xarray.open_datatree(path, engine="zarr").load()


class ArviZ(ReaderTest):
    def test_diagnostics_agree(self) -> None:
        for chains, thin in SHAPES:
            with self.subTest(chains=chains, thin=thin):
                ours = self.fit(chains, thin)["variables"]
                tree = open_quietly(self.folder / "fit")
                draws = tree.posterior.to_dataset()[["B", "σ"]]
                self.assertEqual(draws["B"].shape, (chains, DRAWS, 2, 3))
                theirs = {
                    "mean": draws.mean(["chain", "draw"]),
                    "ess_bulk": arviz.ess(draws, method="bulk"),
                    "ess_tail": arviz.ess(draws, method="tail", prob=(0.05, 0.95)),
                    "mcse_mean": arviz.mcse(draws, method="mean"),
                }
                # ArviZ gives no R-hat for one chain.
                if chains > 1:
                    theirs["rhat"] = arviz.rhat(draws)
                for name, values in theirs.items():
                    matrix = [[ours[f"B[{i},{j}]"][name] for j in range(3)] for i in range(2)]
                    assert_allclose(values["B"], matrix, rtol=1e-6, err_msg=name)
                    assert_allclose(values["σ"], ours["σ"][name], rtol=1e-6, err_msg=name)

    def test_loo_and_predictions(self) -> None:
        self.fit(4, 1)
        ours = self.call_for_json("loo", "fit", "--output", "both")
        self.call("predict", "both", "--with-fit", "--output", "all")
        tree = open_quietly(self.folder / "all")
        self.assertEqual(tree.posterior_predictive["y"].dims[2:], tree.observed_data["y"].dims)
        # ArviZ takes one relative efficiency for all observations, so its tails differ a little.
        assert_allclose(arviz.loo(tree).elpd, ours["elpd"], rtol=0.01)

    def test_layout(self) -> None:
        self.fit(chains=4, thin=1)
        tree = open_quietly(self.folder / "fit")
        posterior = tree.posterior
        self.assertEqual(set(posterior.data_vars), {"B", "σ", "zero", "a_b.c,d", "chain_2"})
        self.assertEqual(posterior["B"].dims, ("chain", "draw", "g", "B_dim_1"))
        assert_allclose(posterior["B"].sel(g="right").mean(["chain", "draw"]), [10, 11, 12], 0.01)
        assert_array_equal(posterior["zero"], 0)
        assert_array_equal(posterior["a_b.c,d"], 2 * posterior["σ"])
        self.assertEqual(posterior["a_b.c,d"].attrs["long_name"], "a/b.c,d")
        self.assertEqual(posterior.attrs["inference_library"], "bayesgpu")
        self.assertEqual(tree.sample_stats["diverging"].dtype, bool)
        self.assertEqual(tree.sample_stats["n_steps"].dtype, np.int64)
        assert_array_equal(tree.observed_data["y"], [0, 0.5, np.nan, 4])
        assert_array_equal(tree.constant_data["g"], [0, 1, 0, 0])
        self.assertEqual(tree.constant_data["g"].attrs["levels"], ["left", "right"])
        self.assertEqual(tree.bayesgpu_inputs["model_file"].to_numpy().tobytes().decode(), MATRIX)
        self.assertIn("B[right, 2]", arviz.summary(tree, var_names=["B"]).index)

        self.call("export", "fit", "--format", "csv", "--output", "draws.csv")
        table = pandas.read_csv(self.folder / "draws.csv", converters={"B[2,3]": float})
        assert_array_equal(table["B[2,3]"], posterior["B"][..., 1, 2].to_numpy().ravel())

    def test_other_groups_and_types(self) -> None:
        tree = open_quietly(FORMAT_1)
        self.assertEqual(tree.prior["sigma"].shape, (1, 5))
        self.assertEqual(tree.log_likelihood["y"].dims[2:], tree.observed_data["y"].dims)
        self.assertEqual(tree.constant_data["N"].item(), 3)
        self.assertEqual(tree.constant_data["none"].shape, (0, 2))
        assert_array_equal(tree.constant_data["mask"], [True, False, True])
        self.assertEqual(list(tree.posterior["pred"].to_numpy()), ["no", "prédateur"])

    def test_several_chunks(self) -> None:
        model = (
            "def model(data: dict[str, torch.Tensor]):\n"
            '    bg.deterministic("wide", bg.sample("x", bg.Normal(0, 1)) + torch.arange(30000))\n'
        )
        options = ["--chains", 2, "--draws", 101, "--variables", "x", "--output", "fit"]
        self.call("mcmc", self.write("wide.py", model), *options, status=3)
        posterior = open_quietly(self.folder / "fit").posterior
        self.assertEqual(posterior["wide"].encoding["chunks"], (1, 51, 30000))
        expected = posterior["x"].to_numpy()[..., None] + np.arange(30000)
        assert_array_equal(posterior["wide"], expected)
