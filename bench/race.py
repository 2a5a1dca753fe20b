"""Times one problem's peers, spending time only where it can change the comparison."""

import math
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from peers.base import CHAINS, Peer
from records import Capped, Result, Run
from scoring import compare, gradients_to_target, peer_scores

# No run is stopped sooner, so that cheap problems have a time for every peer.
SHORTEST_CAP = 5.0
# A setting that is this much slower than the best so far is of no further interest.
LOSING_MARGIN = 1.5
# A bound of this many times our own time is enough, from a peer that is not expected to finish.
AMPLE_LEAD = 12
# A setting gets further seeds until they have taken this long.
SECONDS_FOR_SEEDS = 5.0


@dataclass(frozen=True)
class Limits:
    cap: float
    seeds: int


def cap_for(limit: float, ours: float, best_peer: float, expected: float) -> float:
    """How long a setting may run. 0 if it can neither finish nor give a bound worth having."""
    cap = min(limit, max(SHORTEST_CAP, LOSING_MARGIN * best_peer))
    if expected <= LOSING_MARGIN * cap:
        return cap
    return 0 if limit < 2 * ours else min(cap, max(SHORTEST_CAP, AMPLE_LEAD * ours))


def race(results: dict[str, Result], name: str, peers: Sequence[Peer], limits: Limits) -> None:
    """Adds the peers' runs to `results[name]`, which has ours."""
    for peer in peers:
        with closing(peer):
            try:
                _time_peer(results, name, peer, limits)
            except (RuntimeError, OSError) as error:
                results[name].errors.append(f"{peer.name} failed: {error}")
                print(results[name].errors[-1], file=sys.stderr)


def _time_peer(results: dict[str, Result], name: str, peer: Peer, limits: Limits) -> None:
    result = results[name]
    ours = compare(results, name).ours.seconds
    measured: list[float] = []

    def seconds_per_gradient() -> float:
        if not measured:
            measured.append(peer.seconds_per_gradient())
        return measured[0]

    for setting in peer.settings(len(result.ours[0].variables)):
        sampler = peer.sampler(setting)
        gradients = gradients_to_target(results, name, sampler)
        expected = gradients * seconds_per_gradient() if gradients else 0
        cap = cap_for(limits.cap, ours, _best_seconds(result), expected)
        outcome = peer.run(setting, 1, cap) if cap else 0.0
        if isinstance(outcome, Run):
            result.peers.append(outcome)
            _add_seeds(result, peer, setting, outcome, limits)
        else:
            # Every iteration of warm-up and of as many draws as the target takes a gradient.
            least = (CHAINS * peer.warmup + result.target_ess) * seconds_per_gradient()
            compiling = peer.compile(setting)
            result.capped.append(
                Capped(sampler, max(outcome, least), compiling, seconds_per_gradient())
            )
        found = peer_scores(result)[sampler]
        print(
            f"  {sampler}: {'' if found.exact else '> '}{found.least_seconds:.3g} s",
            file=sys.stderr,
        )


def _add_seeds(result: Result, peer: Peer, setting: str, first: Run, limits: Limits) -> None:
    length = first.warmup_seconds + first.sampling_seconds
    contends = peer_scores(result)[first.sampler].least_seconds <= 2 * _best_seconds(result)
    affordable = int(SECONDS_FOR_SEEDS * (1 if contends else 0.3) / length) + contends
    for seed in range(2, min(limits.seeds, affordable) + 1):
        # A seed that is stopped is left out, which favours the peer.
        if isinstance(outcome := peer.run(setting, seed, max(SHORTEST_CAP, 3 * length)), Run):
            result.peers.append(outcome)


def _best_seconds(result: Result) -> float:
    finished = (peer.least_seconds for peer in peer_scores(result).values() if peer.runs)
    return min(finished, default=math.inf)
