"""Builds the Stan models for this processor: as CmdStan's programs, and as libraries for nutpie.

A build is kept for as long as its source and flags stay the same, with the CPU time that it took.
"""

import hashlib
import os
import re
import resource
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

VERSION = "2.39"
DEPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bayesgpu-deps"
PREFIX = DEPS / "cmdstan"
HOME = PREFIX / "bin" / "cmdstan"
SOURCES = Path(__file__).parent / "stan"
MAKE_VARIABLES = [
    f"CXX={PREFIX}/bin/{os.uname().machine}-conda-linux-gnu-g++",
    "O=3",
    "STAN_CPP_OPTIMS=true",
    "STANCFLAGS=--O1",
]
CXXFLAGS = "-march=native"


@dataclass(frozen=True)
class Build:
    path: Path
    cpu_seconds: float


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def program(model: str) -> Build:
    folder = _folder()

    def build(target: Path) -> float:
        # The package's main.o was built without these flags, on which Eigen's layout depends.
        main = f"CMDSTAN_MAIN={shutil.copy2(HOME / 'src/cmdstan/main.cpp', folder)}"
        _make(main, str(folder / "main.o"))
        return _make(main, str(target))

    return _kept(folder, model, "", build)


def library(model: str) -> Build:
    rules = SOURCES / "library.mk"
    parts = [rules, SOURCES / "library.h", SOURCES / "library.cpp"]

    def build(target: Path) -> float:
        flags = ["-f", "makefile", "-f", str(rules), "STAN_THREADS=true"]
        flags += [f"SOURCES={SOURCES.resolve()}", f"FOLDER={target.parent}"]
        _make(*flags, "shared-parts")
        return _make(*flags, str(target))

    return _kept(_folder() / digest(*map(Path.read_text, parts)), model, ".so", build)


def _folder() -> Path:
    cpu = re.search(r"^(flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return DEPS / "stan-models" / digest(VERSION, *MAKE_VARIABLES, CXXFLAGS, cpu and cpu[0])


def _kept(folder: Path, model: str, suffix: str, build: Callable[[Path], float]) -> Build:
    source = (SOURCES / f"{model}.stan").read_text()
    target = folder / f"{model}_{digest(source)}{suffix}"
    record = target.with_suffix(".seconds")
    if not (target.exists() and record.exists()):
        _install()
        print(f"Compiling {model}{suffix or '.stan'}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        target.with_suffix(".stan").write_text(source)
        record.write_text(str(build(target)))
    return Build(target, float(record.read_text()))


def _install() -> None:
    if list(PREFIX.glob("conda-meta/cmdstan-*.json")):
        return
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if conda is None:
        sys.exit("CmdStan comes from conda-forge: install micromamba or conda, then try again.")
    channel = ["--override-channels", "-c", "conda-forge"]
    command = [conda, "create", "-y", "-p", str(PREFIX), *channel, f"cmdstan={VERSION}"]
    subprocess.run(command, stdout=sys.stderr, check=True)


def _make(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        ["make", "-s", "-C", str(HOME), *MAKE_VARIABLES, *arguments],
        env={"PATH": os.environ["PATH"], "CXXFLAGS": CXXFLAGS},
        stdout=sys.stderr,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
