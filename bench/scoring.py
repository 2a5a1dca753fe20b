"""How runs are judged and compared. It knows no sampler, and every doubt goes against us."""

import math
from dataclasses import dataclass
from statistics import NormalDist, median, median_high, median_low

from catalogue import SMALLER
from records import Result, Run, Variables

MAX_RHAT = 1.01
# A run that narrowly fails R-hat still says where the posterior is.
MAX_RHAT_OF_A_WITNESS = 1.05
# The chance that a right run is called wrong, however many parameters it has.
FALSE_ALARMS = 1e-5
# In posterior sds. Standard errors are themselves estimates, and too small for heavy tails.
NEGLIGIBLE_GAP = 0.1


def seconds_to_ess(run: Run, target_ess: float) -> float:
    if not run.min_ess > 0:
        return math.inf
    return run.warmup_seconds + run.sampling_seconds * target_ess / run.min_ess


def consensus(witnesses: list[Run]) -> Variables:
    """The median of each statistic, over the runs that have mixed."""
    mixed = [run.variables for run in witnesses if run.max_rhat < MAX_RHAT_OF_A_WITNESS]
    return {
        key: {name: median(other[key][name] for other in mixed) for name in statistics}
        for key, statistics in (mixed[0] if mixed else {}).items()
        if all(key in other for other in mixed)
    }


def error_in(run: Run, witnesses: list[Run], reference: Variables) -> str | None:
    """A mean or sd far from the reference's or, where that has none, from the witnesses'."""
    truth = consensus(witnesses)
    if truth and truth.keys() != run.variables.keys():
        return "other parameters than the other runs'"
    truth |= {key: known for key, known in reference.items() if key in run.variables}
    standard_errors = -NormalDist().inv_cdf(FALSE_ALARMS / max(4 * len(truth), 2))
    for key, known in truth.items():
        own = run.variables[key]
        # A reference lacks the error of its sd, which shrinks with that of its mean.
        errors = {"mcse_sd": own["mcse_sd"] * known["mcse_mean"] / own["mcse_mean"]} | known
        for name in ["mean", "sd"]:
            noise = standard_errors * math.hypot(own[f"mcse_{name}"], errors[f"mcse_{name}"])
            if not abs(own[name] - known[name]) <= max(NEGLIGIBLE_GAP * known["sd"], noise):
                return f"{name} of {key} is {own[name]:.4g}, not {known[name]:.4g}"
    return None


@dataclass(frozen=True)
class Score:
    """One sampler's median over seeds.

    `seconds` is infinite unless it scored. `least_seconds` also believes runs that failed R-hat
    or were capped, so that neither flatters the other side.
    """

    sampler: str
    seconds: float
    least_seconds: float
    compile_seconds: float
    seconds_per_gradient: float
    runs: list[Run]
    faults: list[str]

    @property
    def exact(self) -> bool:
        return self.seconds == self.least_seconds

    @property
    def cold_seconds(self) -> float:
        return self.compile_seconds + self.least_seconds


def score(runs: list[Run], result: Result, ours: bool) -> Score:
    times, least_times, faults = [], [], []
    for run in runs:
        time = seconds_to_ess(run, result.target_ess)
        if not run.max_rhat < MAX_RHAT or not math.isfinite(time):
            faults.append(f"seed {run.seed}: R-hat {run.max_rhat:.4f}, ESS {run.min_ess:.0f}")
            times.append(math.inf)
            least_times.append(math.inf if ours else time)
            continue
        witnesses = [other for other in result.peers if other is not run]
        if error := error_in(run, witnesses, result.reference):
            faults.append(f"seed {run.seed}: {error}")
            time = math.inf
        times.append(time)
        least_times.append(time)
    middle = median_high if ours else median_low
    return Score(
        sampler=runs[0].sampler,
        seconds=middle(times),
        least_seconds=middle(least_times),
        # Only the first run finds the cache empty.
        compile_seconds=runs[0].compile_seconds,
        seconds_per_gradient=median(run.seconds_per_gradient for run in runs),
        runs=runs,
        faults=faults,
    )


def peer_scores(result: Result) -> dict[str, Score]:
    scores = {
        c.sampler: Score(
            c.sampler, math.inf, c.seconds, c.compile_seconds, c.seconds_per_gradient, [], []
        )
        for c in result.capped
    }
    for sampler in dict.fromkeys(run.sampler for run in result.peers):
        scores[sampler] = score([r for r in result.peers if r.sampler == sampler], result, False)
    return scores


def gradients_to_target(results: dict[str, Result], problem: str, sampler: str) -> float:
    """What the sampler spent on a smaller size of the model, finished or not. 0 if unknown."""
    gradients = 0.0
    while problem := SMALLER.get(problem, ""):
        found = peer_scores(results[problem]).get(sampler) if problem in results else None
        if found and math.isfinite(found.least_seconds):
            gradients = max(gradients, found.least_seconds / found.seconds_per_gradient)
            if found.runs:
                break
    return gradients


@dataclass(frozen=True)
class Comparison:
    """`estimates` are the seconds that capped peers would take, where a smaller size tells."""

    problem: str
    ours: Score
    peers: dict[str, Score]
    estimates: dict[str, float]

    @property
    def best_peer(self) -> Score | None:
        timed = [peer for peer in self.peers.values() if math.isfinite(peer.least_seconds)]
        return min(timed, key=lambda peer: peer.least_seconds, default=None)

    @property
    def ratio(self) -> float | None:
        """How many times sooner we are than the best peer, at least. None if no peer has a time."""
        return self.best_peer.least_seconds / self.ours.seconds if self.best_peer else None

    @property
    def exact(self) -> bool:
        return self.best_peer is not None and self.best_peer.exact

    @property
    def estimated_ratio(self) -> float | None:
        if self.best_peer is None:
            return None
        times = (self.estimates.get(name, peer.least_seconds) for name, peer in self.peers.items())
        return min(times) / self.ours.seconds


def compare(results: dict[str, Result], problem: str) -> Comparison:
    result = results[problem]
    peers = peer_scores(result)
    estimates = {
        name: max(peer.least_seconds, gradients * peer.seconds_per_gradient)
        for name, peer in peers.items()
        if not peer.runs and (gradients := gradients_to_target(results, problem, name))
    }
    return Comparison(problem, score(result.ours, result, True), peers, estimates)


def geometric_mean(ratios: list[float]) -> float:
    return float(math.prod(ratios) ** (1 / len(ratios)))
