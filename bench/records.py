"""What the benchmark measures, and the JSON file that keeps it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

# By a key such as "beta[0]": its mean and sd, and their standard errors mcse_mean and mcse_sd.
Variables = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Problem:
    """Problems of one `model` differ only in their data.

    `folder` holds those as data.json, and each of `shapes` as float64 in NAME.f64.
    """

    name: str
    model: str
    folder: Path
    shapes: dict[str, list[int]]


@dataclass(frozen=True)
class Run:
    """A finished fit. Seconds are those of all cores working together."""

    sampler: str
    seed: int
    chains: int
    compile_seconds: float
    warmup_seconds: float
    sampling_seconds: float
    kept_gradients: int
    seconds_per_gradient: float
    divergences: int
    peak_bytes: int
    min_ess: float
    max_rhat: float
    variables: Variables
    engine: str = ""
    method: str = ""


@dataclass(frozen=True)
class Capped:
    """A fit that would have taken longer than `seconds`."""

    sampler: str
    seconds: float
    compile_seconds: float
    seconds_per_gradient: float


@dataclass(frozen=True)
class Approximation:
    """An optimum, which is a mean with an sd of 0, or the moments of approximate draws."""

    seconds: float
    variables: Variables
    clean: bool = True


@dataclass
class Result:
    """All that is known of one problem."""

    target_ess: float
    cores: int
    ours: list[Run] = field(default_factory=list)
    peers: list[Run] = field(default_factory=list)
    capped: list[Capped] = field(default_factory=list)
    reference: Variables = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)


def load(path: Path) -> dict[str, Result]:
    lists = {"ours": Run, "peers": Run, "capped": Capped}
    return {
        name: Result(**kept | {key: [kind(**x) for x in kept[key]] for key, kind in lists.items()})
        for name, kept in (json.loads(path.read_text()) if path.exists() else {}).items()
    }


def save(results: dict[str, Result], path: Path) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps({name: asdict(result) for name, result in results.items()}))
    draft.replace(path)


def load_reference(folder: Path | None, problem: str) -> Variables:
    """posteriordb's, or nothing."""
    if folder is None or not (path := folder / problem / "reference.json").exists():
        return {}
    parameters: Variables = json.loads(path.read_text())["parameters"]
    return parameters
