"""nutpie with its default warm-up, on the gradients of the Stan models. Runs in a worker."""

from contextlib import suppress
from typing import Any

import numpy as np
import nutpie
from nutpie import _lib
from nutpie.compile_stan import CompiledStanModel

from peers import stan_build
from peers.base import CHAINS, ITERATIONS
from peers.draws import write_draws
from processes import peak_bytes
from records import Problem

PROGRESS_MILLISECONDS = 10


class Sampler:
    def __init__(self, problem: Problem, cores: int) -> None:
        self._problem, self._cores = problem, cores
        library = _lib.StanLibrary(str(stan_build.library(problem.model).path))
        data = (problem.folder / "data.json").read_text()
        model = _lib.StanModel(library, {}, {}, {}, 1, data, None)
        self._model = CompiledStanModel(
            dims={}, _coords={}, code="", data=None, library=library, model=model
        )

    def start(self, setting: str, seed: int) -> None:
        adaptation = {"diagonal": "diag", "low-rank": "low_rank"}[setting]
        self._options = {"adaptation": adaptation, "seed": seed, "chains": CHAINS}

    def sample(self) -> None:
        self._sampling = self._begin(draws=ITERATIONS, **self._options)
        # Unlike the public wait, this leaves turning the trace into arrays for later.
        self._sampling._sampler.wait(None)

    def report(self) -> dict[str, Any]:
        memory = peak_bytes()
        trace = self._sampling.wait()
        tuning = trace.warmup_sample_stats.n_steps.values.sum(1)
        kept = trace.sample_stats.n_steps.values.sum(1)
        if list(tuning + kept) != [history[-1][0] for history in self._histories]:
            raise RuntimeError("nutpie did not report the end of every chain.")
        warmup = self._seconds_until(tuning)
        sites = {name: site.values for name, site in trace.posterior.data_vars.items()}
        return write_draws(self._problem, sites) | {
            "warmup_seconds": warmup,
            "sampling_seconds": self._seconds_until(tuning + kept) - warmup,
            "kept_gradients": int(kept.sum()),
            "divergences": int(trace.sample_stats.diverging.sum()),
            "peak_bytes": memory,
        }

    def seconds_per_gradient(self) -> float:
        """Between two reports of progress, so that finding a start and a step size is left out."""
        sampling = self._begin(chains=self._cores, seed=1, maxdepth=5)
        histories = self._histories[: self._cores]
        while not all(len(h) > 2 and h[-1][1] - h[1][1] > 0.5 for h in histories):
            with suppress(TimeoutError):
                sampling._sampler.wait(0.1)
                break
        sampling.cancel()
        spans = [np.subtract(h[-1], h[1] if len(h) > 2 else h[0]) for h in histories]
        steps, seconds = np.sum(spans, 0)
        return float(seconds / steps / self._cores)

    def _begin(self, **options: object) -> Any:
        # Each chain's gradients and running time, as nutpie reports them.
        self._histories = [[(0, 0.0)] for _ in range(CHAINS)]

        def note(chains: list[Any]) -> None:
            for history, chain in zip(self._histories, chains, strict=False):
                if chain.total_num_steps > history[-1][0]:
                    history.append((chain.total_num_steps, chain.runtime_ms / 1000))

        return nutpie.sample(
            self._model,
            cores=self._cores,
            blocking=False,
            progress_bar=False,
            progress_callback=note,
            progress_rate=PROGRESS_MILLISECONDS,
            **options,
        )

    def _seconds_until(self, steps: Any) -> float:
        """As if the chains filled the cores perfectly."""
        times = [
            np.interp(n, *np.transpose(h)) for n, h in zip(steps, self._histories, strict=True)
        ]
        return float(sum(times)) / self._cores
