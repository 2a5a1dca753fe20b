"""NumPyro's NUTS and BlackJAX's ChEES in float64, on the NumPyro models. Runs in a worker.

Both are opened up, so that compiling is done once and can be left out of the time.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import numpyro
from jax.flatten_util import ravel_pytree
from numpyro.infer import NUTS, init_to_feasible
from numpyro.infer.util import constrain_fn, initialize_model, potential_energy

from peers import numpyro_models
from peers.base import CHAINS, ITERATIONS
from peers.draws import write_draws
from peers.stan_build import DEPS, digest
from processes import peak_bytes
from records import Problem

CACHE = DEPS / "jax-cache"
# From this size of data on, chains that share each pass over it beat chains on separate cores.
ENTRIES_TO_VECTORISE = 1_000_000


@dataclass(frozen=True)
class Phases:
    """`sample` gives positions, gradient counts and divergences, each as [chain, draw, ...]."""

    begin: Callable[[Any, Any], Any]
    warm_up: Callable[[Any], Any]
    sample: Callable[[Any], tuple[Any, Any, Any]]


def nuts(
    potential: Any, dense: bool, spread: Any, iterations: int, keys: Any, starts: Any
) -> Phases:
    kernel = NUTS(potential_fn=potential, dense_mass=dense)

    def step(state: Any, _: None) -> tuple[Any, Any]:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.num_steps, state.diverging)

    begin = jax.vmap(lambda key, start: kernel.init(key, iterations, start))
    advance = spread(lambda state: jax.lax.scan(step, state, length=iterations))
    phase = advance.lower(begin(keys, starts)).compile()
    return Phases(begin, lambda state: phase(state)[0], lambda state: phase(state)[1])


def chees(potential: Any, iterations: int, keys: Any, starts: Any) -> Phases:
    import blackjax
    import optax

    def log_density(position: Any) -> Any:
        return -potential(position)

    chains = len(starts)
    adaptation = blackjax.chees_adaptation(log_density, chains, mass_matrix_estimation="diagonal")
    # The optimiser of Hoffman, Radul and Sountsov (2021).
    optimiser = optax.adam(0.025, b1=0, b2=0.95)
    functions: dict[str, Any] = {}

    def warm_up(begun: Any) -> Any:
        key, later = jax.random.split(begun[0][0])
        (states, tuned), _ = adaptation.run(key, begun[1], 0.1, optimiser, iterations)
        functions.update({name: tuned.pop(name) for name in list(tuned) if callable(tuned[name])})
        return later, states, tuned

    def sample(adapted: Any) -> Any:
        key, states, tuned = adapted
        kernel = jax.vmap(blackjax.dhmc(log_density, **tuned, **functions).step)

        def step(states: Any, key: Any) -> tuple[Any, Any]:
            states, info = kernel(jax.random.split(key, chains), states)
            return states, (states.position, info.num_integration_steps, info.is_divergent)

        _, draws = jax.lax.scan(step, states, jax.random.split(key, iterations))
        return jax.tree.map(lambda x: x.swapaxes(0, 1), draws)

    lowered = jax.jit(warm_up).lower((keys, starts))
    sampling = jax.jit(sample).lower(lowered.out_info).compile()
    return Phases(lambda *begun: begun, lowered.compile(), sampling)


def _timed(function: Callable[[Any], Any], state: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = jax.block_until_ready(function(state))
    return result, time.perf_counter() - start


class Sampler:
    def __init__(
        self,
        problem: Problem,
        cores: int,
        device: str = "cpu",
        iterations: int = ITERATIONS,
        vectorised: bool | None = None,
    ) -> None:
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_num_cpu_devices", CHAINS)
        jax.config.update("jax_compilation_cache_dir", str(CACHE))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        numpyro.enable_validation(False)
        data = {
            name: np.fromfile(problem.folder / f"{name}.f64").reshape(shape)
            for name, shape in problem.shapes.items()
        }
        if vectorised is None:
            entries = sum(map(np.size, data.values()))
            vectorised = device != "cpu" or entries >= ENTRIES_TO_VECTORISE
        self._problem, self._iterations, self._vectorised = problem, iterations, vectorised
        self._identity = (problem.name, device, iterations, vectorised, jax.__version__)
        self._phases: dict[str, Phases] = {}

        model = partial(getattr(numpyro_models, problem.model), data)
        initialize = partial(initialize_model, model=model, init_strategy=init_to_feasible)
        shapes = jax.eval_shape(lambda key: initialize(key).param_info.z, jax.random.key(0))
        flat, unravel = ravel_pytree({name: np.zeros(site.shape) for name, site in shapes.items()})
        self._dim = len(flat)
        self._potential = jax.jit(lambda z: potential_energy(model, (), {}, unravel(z)))
        self._constrain = jax.jit(jax.vmap(lambda z: constrain_fn(model, (), {}, unravel(z))))

    def compile(self, setting: str) -> float:
        if not self._record(setting).exists():
            self._compiled(setting)
        return float(self._record(setting).read_text())

    def start(self, setting: str, seed: int) -> None:
        self._current = self._compiled(setting)
        begun = self._current.begin(*self._starts(self._chains(setting), seed))
        self._state = jax.block_until_ready(begun)

    def sample(self) -> None:
        state, self._warmup_seconds = _timed(self._current.warm_up, self._state)
        self._draws, self._sampling_seconds = _timed(self._current.sample, state)

    def report(self) -> dict[str, Any]:
        memory = peak_bytes()
        positions, gradients, diverging = map(np.asarray, self._draws)
        sites = {
            name: np.reshape(np.asarray(site), positions.shape[:2] + site.shape[1:])
            for name, site in self._constrain(positions.reshape(-1, self._dim)).items()
        }
        return write_draws(self._problem, sites) | {
            "warmup_seconds": self._warmup_seconds,
            "sampling_seconds": self._sampling_seconds,
            "kept_gradients": int(gradients.sum()),
            "divergences": int(diverging.sum()),
            "peak_bytes": memory,
        }

    def seconds_per_gradient(self) -> float:
        """Of the gradient alone, in a compiled loop."""

        def descend(start: Any, count: Any) -> Any:
            gradient = jax.grad(self._potential)
            return jax.lax.fori_loop(0, count, lambda _, z: z - 1e-12 * gradient(z), start)

        starts, count, seconds = np.zeros((CHAINS, self._dim)), 1, 0.0
        loop = self._spread(descend, CHAINS, in_axes=(0, None))
        jax.block_until_ready(loop(starts, count))
        while seconds < 0.3:
            count *= 3
            _, seconds = _timed(partial(loop, starts), count)
        return seconds / (count * CHAINS)

    def _record(self, setting: str) -> Path:
        return CACHE / f"{digest(self._identity, setting)}.seconds"

    def _compiled(self, setting: str) -> Phases:
        if setting in self._phases:
            return self._phases[setting]
        start, chains = time.process_time(), self._chains(setting)
        example = (self._iterations, *self._starts(chains, 0))
        if setting.startswith("ChEES"):
            phases = chees(self._potential, *example)
        else:
            spread = partial(self._spread, chains=chains)
            phases = nuts(self._potential, setting.startswith("dense"), spread, *example)
        if not self._record(setting).exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            self._record(setting).write_text(str(time.process_time() - start))
        return self._phases.setdefault(setting, phases)

    def _spread(self, function: Any, chains: int, **options: object) -> Any:
        """As NumPyro's chain_method of "vectorized" or "parallel"."""
        if self._vectorised or chains > CHAINS:
            return jax.jit(jax.vmap(function, **options))
        return jax.pmap(function, **options)

    @staticmethod
    def _chains(setting: str) -> int:
        return int(setting.partition(" ")[2] or CHAINS)

    def _starts(self, chains: int, seed: int) -> tuple[Any, Any]:
        """NumPyro's default: uniform in (-2, 2), and drawn again until the density is finite."""
        random = np.random.default_rng(seed)
        candidates = (random.uniform(-2, 2, self._dim) for _ in range(100 * chains))
        finite = (z for z in candidates if math.isfinite(self._potential(z)))
        starts = np.stack([next(finite) for _ in range(chains)])
        return jax.random.split(jax.random.key(seed), chains), starts
