"""How a worker hands over its draws."""

from typing import Any

import numpy as np

from records import Problem


def write_draws(problem: Problem, sites: dict[str, Any]) -> dict[str, Any]:
    """Writes sites of shape [chain, draw, ...] as [chain, draw, key], and describes that file."""
    draws = np.concatenate([np.reshape(s, (*s.shape[:2], -1)) for s in sites.values()], axis=2)
    draws.tofile(problem.folder / "draws")
    keys = [
        f"{name}[{','.join(map(str, index))}]" if index else name
        for name, site in sites.items()
        for index in np.ndindex(site.shape[2:])
    ]
    return {"keys": keys, "chains": len(draws)}
