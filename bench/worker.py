"""Serves a peer that is a Python library: a line of JSON calls a method, and one answers it."""

import importlib
import json
import os
import sys
from pathlib import Path

from records import Problem


def main() -> None:
    # What a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    setup = json.loads(sys.argv[2])
    fields = setup.pop("problem")
    problem = Problem(**fields | {"folder": Path(fields["folder"])})
    sampler = importlib.import_module(sys.argv[1]).Sampler(problem, **setup)
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(sampler, method)(**arguments)), file=answers)


if __name__ == "__main__":
    main()
