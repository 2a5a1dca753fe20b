"""How runs are judged and compared. It knows no model and no sampler."""

import math
from dataclasses import dataclass
from statistics import median

from product import Run

MAX_RHAT = 1.01
# A right run fails one of a few hundred comparisons this wide about once in thousands.
MAX_STANDARD_ERRORS = 5


@dataclass(frozen=True)
class Score:
    """A sampler's median over seeds. A run with a fault counts as taking for ever."""

    sampler: str
    seconds: float
    divergences: int
    faults: list[str]


def seconds_to_ess(run: Run, target_ess: float) -> float:
    return run.warmup_seconds + run.sampling_seconds * target_ess / run.min_ess


def fault(run: Run, witnesses: list[Run]) -> str | None:
    """Why the run scores nothing: its R-hat, or a mean or sd far from the witnesses' median."""
    if not run.max_rhat < MAX_RHAT or not run.min_ess > 0:
        return f"R-hat {run.max_rhat:.4f}, ESS {run.min_ess:.0f}"
    if not witnesses:
        return None
    if run.variables.keys() != witnesses[0].variables.keys():
        return "other parameters than the witnesses'"
    for key, own in run.variables.items():
        for statistic in ["mean", "sd"]:
            expected = median(other.variables[key][statistic] for other in witnesses)
            error = median(other.variables[key][f"mcse_{statistic}"] for other in witnesses)
            tolerance = MAX_STANDARD_ERRORS * math.hypot(own[f"mcse_{statistic}"], error)
            if not abs(own[statistic] - expected) <= tolerance:
                return f"{statistic} of {key} is {own[statistic]:.4g}, not {expected:.4g}"
    return None


def score(runs: list[Run], peer_runs: list[Run], target_ess: float) -> list[Score]:
    """One score for each sampler among `runs`, whose posteriors the other peer runs vouch for."""
    scores = []
    for sampler in dict.fromkeys(run.sampler for run in runs):
        own = [run for run in runs if run.sampler == sampler]
        times, faults = [], []
        for run in own:
            witnesses = [w for w in peer_runs if w is not run and fault(w, []) is None]
            reason = fault(run, witnesses)
            times.append(math.inf if reason else seconds_to_ess(run, target_ess))
            faults += [f"seed {run.seed}: {reason}"] if reason else []
        scores.append(Score(sampler, median(times), sum(run.divergences for run in own), faults))
    return scores


@dataclass(frozen=True)
class Comparison:
    problem: str
    ours: Score
    peers: list[Score]

    @property
    def ratio(self) -> float | None:
        """How many times sooner we are than the best peer. None if no peer scored."""
        best = min((peer.seconds for peer in self.peers), default=math.inf)
        return best / self.ours.seconds if math.isfinite(best) else None


def compare(problem: str, ours: list[Run], peers: list[Run], target_ess: float) -> Comparison:
    return Comparison(problem, score(ours, peers, target_ess)[0], score(peers, peers, target_ess))
