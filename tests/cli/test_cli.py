import math
import os
import resource
import shutil
import signal
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from program import FORMAT_1, ROOT, ProgramTest

MTCARS = [ROOT / "examples/models/mtcars.py", "--data", ROOT / "examples/data/mtcars.csv"]
GROUPS = """
def model(data: dict[str, torch.Tensor]):
    mean = bg.sample("mean", bg.Normal(0, 1), ["g"])
    scale = bg.sample("scale", bg.Exponential(2))
    bg.observe("y", bg.Normal(mean[data["g"]], scale * data["unit"]))
"""


def normal_log_density(x: float, mean: float, sd: float) -> float:
    return -(((x - mean) / sd) ** 2 + math.log(2 * math.pi)) / 2 - math.log(sd)


class Commands(ProgramTest):
    def refused(self, *arguments: object, saying: str) -> None:
        output, errors = self.call(*arguments, status=2)
        self.assertEqual(output, "")
        self.assertEqual(errors.count("\n"), 1, errors)
        self.assertIn(saying, errors)

    def names(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir())

    def interrupt(self, *arguments: object, when: Callable[[], object]) -> None:
        process = self.start(*arguments)
        while process.poll() is None and not when():
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.communicate(), ("", "bayesgpu: interrupted\n"))
        self.assertEqual(process.returncode, 130)

    def test_a_fit_is_right_and_its_store_says_the_same(self) -> None:
        fit = self.call_for_json("mcmc", *MTCARS, "--seed", 1, "--output", "fit")
        keys = "status converged warnings engine device chains draws gradients divergences seconds"
        self.assertEqual(list(fit), [*keys.split(), "method", "variables"])
        self.assertEqual(list(fit["variables"]), ["intercept", "slope", "sigma", "lp"])
        self.assertEqual((fit["converged"], fit["engine"]), (True, "compiled"))
        slope = fit["variables"]["slope"]
        # Under flat priors the mean is the least-squares slope.
        self.assertAlmostEqual(slope["mean"], -8.829731, delta=4 * slope["mcse_mean"])
        self.assertEqual(self.call_for_json("summary", "fit"), fit)

        table, _ = self.call("summary", "fit", "--variables", "sigma,lp")
        self.assertEqual([row.split()[0] for row in table.splitlines()[1:3]], ["sigma", "lp"])
        self.refused("mcmc", *MTCARS, "--output", "fit", saying="set --force to replace")
        self.call("export", "fit", "--format", "csv", "--output", "draws.csv")
        rows = (self.folder / "draws.csv").read_text().splitlines()
        self.assertEqual(len(rows), 1 + fit["chains"] * fit["draws"])

    def test_a_short_fit_has_status_3_and_strings_for_nan(self) -> None:
        start = '{"intercept": 300, "slope": -8, "sigma": 45}'
        options = ["--chains", 2, "--draws", 3, "--warmup", 0, "--step-size", 1e-9, "--init", start]
        fit = self.call_for_json("mcmc", *MTCARS, *options, "--inverse-metric", "[1,2,3]", status=3)
        self.assertEqual((fit["converged"], fit["chains"], fit["draws"]), (False, 2, 3))
        self.assertEqual(fit["variables"]["sigma"]["ess_bulk"], "NaN")
        self.assertAlmostEqual(fit["variables"]["sigma"]["mean"], 45, delta=0.01)

    def test_logp_of_merged_data_read_with_flags(self) -> None:
        (self.folder / "rows.csv").write_bytes("x|x\ng|y\né|1,5\nz|-999\nz|0,25\n".encode("cp1252"))
        result = self.call_for_json(
            *["logp", "--data", "rows.csv", "--data", self.write("unit.json", '{"unit": 1}')],
            *[self.write("model.py", GROUPS), "--categorical", "g=é,z", "--missing", "-999"],
            *["--encoding", "cp1252", "--delimiter", "|", "--decimal", ",", "--header-line", 2],
            *["--at", '{"mean": [1, -1], "scale": 0.5}'],
        )
        sites = {
            "mean": 2 * normal_log_density(1, 0, 1),
            "scale": math.log(2) - 1,
            "y": normal_log_density(1.5, 1, 0.5) + normal_log_density(0.25, -1, 0.5),
        }
        self.assertEqual(list(result["sites"]), list(sites))
        gradient = result["gradient"]
        for actual, expected in zip(
            [
                result["log_density"],
                *result["sites"].values(),
                *gradient["mean"],
                gradient["scale"],
            ],
            # The Jacobian of scale = exp(u) adds u.
            [sum(sites.values()) + math.log(0.5), *sites.values(), 1, 6, -1 + 1 + 7.25 - 2],
            strict=True,
        ):
            self.assertAlmostEqual(actual, expected, places=12)

    def test_bad_usage_names_the_flag(self) -> None:
        self.refused("mcmc", *MTCARS, "--max-depth", 99, saying="bayesgpu: --max-depth: got 99")
        self.refused("mcmc", *MTCARS, "--seed", -1, saying='--seed: got "-1"')
        self.refused("mcmc", *MTCARS, "--variables", "slop", saying='"slope"')
        self.refused("logp", *MTCARS, "--at", '{"slope": 1}', saying='--at: it lacks "intercept"')
        self.refused("sample", saying="The commands are")

    def test_bad_files_get_one_line(self) -> None:
        words = self.write("words.csv", "hp,mpg\n1,2\n3,`force`\n5,6\n")
        self.refused("mcmc", MTCARS[0], "--data", words, saying='"`force`" at line 3')
        self.refused("mcmc", self.write("empty.py", ""), saying="empty.py")
        self.refused("summary", words, saying="is a file")
        shutil.copytree(FORMAT_1, self.folder / "fit")
        self.write("fit/posterior/sigma/c.0.0", "cut")
        self.refused("export", "fit", "--format", "csv", "--output", "out", saying="has 3 bytes")

    def test_the_summary_is_printed_though_the_disk_fills(self) -> None:
        self.call("compile", *MTCARS)
        # With nowhere to compile, only the cache can supply the kernel.
        self.environment["TMPDIR"] = os.devnull
        limit = (40_000, 40_000)
        output, errors = self.call(
            *["mcmc", *MTCARS, "--seed", 1, "--draws", 1000, "--output", "fit"],
            *["--engine", "compiled", "--device", "cpu"],
            status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
        )
        self.assertIn("Converged", output)
        self.assertIn('not saved. Cannot write "fit"', errors)
        self.assertEqual(self.names(), [])

    def test_an_interrupt_while_compiling_leaves_nothing(self) -> None:
        self.environment |= {"XDG_CACHE_HOME": os.devnull, "TMPDIR": str(self.folder)}
        self.environment["BAYESGPU_CXX"] = self.write("./slow", "#!/bin/sh\nsleep 2\n")
        (self.folder / "slow").chmod(0o700)
        self.interrupt(
            *["mcmc", *MTCARS, "--device", "cpu", "--output", "fit"],
            when=lambda: list(self.folder.glob("bayesgpu-*/log")),
        )
        self.assertEqual(self.names(), ["slow"])

    def test_an_interrupt_while_saving_keeps_the_old_fit(self) -> None:
        shutil.copytree(FORMAT_1, self.folder / "fit")
        model = self.write(
            "wide.py",
            "def model(data: dict[str, torch.Tensor]):\n"
            '    bg.deterministic("wide", bg.sample("x", bg.Normal(0, 1)) * torch.ones(100000))\n',
        )
        self.interrupt(
            *["mcmc", model, "--chains", 8, "--draws", 200, "--output", "fit", "--force"],
            when=lambda: list(self.folder.glob(".bayesgpu-*/new/posterior/wide/c.*")),
        )
        self.assertEqual(self.names(), ["fit", "wide.py"])
        root = Path("zarr.json")
        self.assertEqual((self.folder / "fit" / root).read_bytes(), (FORMAT_1 / root).read_bytes())

    def test_doctor_and_compiling_for_a_gpu(self) -> None:
        report = self.call_for_json("doctor")
        self.assertEqual(set(report["self_test"].values()), {"passed"})
        self.assertEqual(self.call("--version")[0], f"bayesgpu {report['version']}\n")
        self.environment["XDG_CACHE_HOME"] = str(self.folder)
        self.call("compile", *MTCARS, "--target", "sm_90", status=0 if report["cuda"] else 1)
        cubins = [path for path in self.folder.glob("*/*") if b"\x7fELF" in path.read_bytes()]
        self.assertEqual(len(cubins), 1 if report["cuda"] else 0)

    def test_help_shows_an_example(self) -> None:
        self.assertIn("Example:\n  bayesgpu export", self.call("export", "--help")[0])


if __name__ == "__main__":
    unittest.main()
