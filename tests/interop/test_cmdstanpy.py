import cmdstanpy
import xarray
from fits import DRAWS, SHAPES, ReaderTest
from numpy.testing import assert_allclose, assert_array_equal

# Version 1 reads the comments in the CSV files, and version 2 the JSON files beside them.
read = getattr(cmdstanpy, "from_output_files", cmdstanpy.from_csv)


class CmdStanPy(ReaderTest):
    def test_reads_the_same_draws(self) -> None:
        for chains, thin in SHAPES:
            with self.subTest(chains=chains, thin=thin):
                self.fit(chains, thin)
                self.call("export", "fit", "--format", "stan-csv", "--output", "stan", "--force")
                stan = read(str(self.folder / "stan"))
                tree = xarray.open_datatree(self.folder / "fit", engine="zarr")
                self.assertEqual((stan.chains, stan.thin), (chains, thin))
                self.assertEqual(stan.num_draws_sampling, DRAWS)
                self.assertEqual(set(stan.stan_variables()), {"B", "σ", "zero", "a_b_c_d", "chain"})

                # Version 1 takes a folder's files in no particular order.
                order = [int(str(name)[:-4].rsplit("_")[-1]) - 1 for name in files_of(stan)]
                matrix = stan.stan_variable("B").reshape(chains, DRAWS, 2, 3)
                assert_array_equal(matrix, tree.posterior["B"][order])
                for theirs, ours in [("lp__", "lp"), ("n_leapfrog__", "n_steps")]:
                    values = stan.method_variables()[theirs].T
                    assert_array_equal(values, tree.sample_stats[ours][order])
                assert_array_equal(stan.step_size, tree.sample_stats["step_size"][order, -1])
                # The entries of B are independent with sd 0.1, which the metric learns.
                assert_allclose(stan.inv_metric[:, :6], 0.01, rtol=0.5)


def files_of(stan: cmdstanpy.CmdStanMCMC) -> list[str]:
    return list(getattr(stan, "runset", stan).csv_files)
