"""Fits for other programs to read."""

from typing import Any

from program import ProgramTest

# Each entry of B has its own mean, 10 * row + column, which shows any mix-up of the axes.
MATRIX = """
def model(data: dict[str, torch.Tensor]):
    centre = 10 * torch.arange(2).unsqueeze(1) + torch.arange(3)
    B = bg.sample("B", bg.Normal(centre, 0.1), ["g", 3])
    sigma = bg.sample("σ", bg.Exponential(1))
    bg.deterministic("zero", 0 * sigma)
    bg.deterministic("a/b.c,d", 2 * sigma)
    bg.deterministic("chain", B.sum())
    bg.observe("y", bg.Normal(data["x"], sigma))
"""
DATA = "g,x,y\nleft,0,0\nright,1,0.5\nleft,2,NA\nleft,3,4\n"
SHAPES = [(4, 1), (1, 1), (11, 3)]
DRAWS = 2000


class ReaderTest(ProgramTest):
    def fit(self, chains: int, thin: int) -> Any:
        """Saves to the folder "fit", and returns the JSON summary."""
        return self.call_for_json(
            *["mcmc", self.write("matrix.py", MATRIX), "--data", self.write("data.csv", DATA)],
            *["--chains", chains, "--thin", thin, "--draws", DRAWS, "--seed", 1],
            *["--output", "fit", "--force"],
        )
