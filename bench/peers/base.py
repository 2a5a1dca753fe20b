"""What the benchmark asks of a peer."""

from abc import ABC, abstractmethod

from product import Product
from records import Problem, Run

CHAINS = 4
ITERATIONS = 1000


class Peer(ABC):
    """One program on one problem."""

    name: str
    warmup = ITERATIONS

    def __init__(self, product: Product, problem: Problem, cores: int) -> None:
        self.product, self.problem, self.cores = product, problem, cores

    @abstractmethod
    def settings(self, parameters: int) -> list[str]:
        """Those worth running on a model of this size, with the likeliest best first."""

    @abstractmethod
    def compile(self, setting: str) -> float:
        """Compiles unless that was done before. Returns the CPU seconds that it took then."""

    @abstractmethod
    def run(self, setting: str, seed: int, cap: float) -> Run | float:
        """The fit, or the seconds after which it was stopped. Loading and compiling are free."""

    @abstractmethod
    def seconds_per_gradient(self) -> float:
        """From a short run, with all cores at work."""

    def close(self) -> None:  # noqa: B027
        """Ends what is still running."""

    def sampler(self, setting: str) -> str:
        return f"{self.name} {setting}"
