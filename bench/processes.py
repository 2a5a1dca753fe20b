"""Child processes that can be given up on."""

import contextlib
import math
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

_running: set["Child"] = set()


def peak_bytes(process: int | str = "self") -> int:
    """0 for one that has ended. getrusage's figure would start from that of the parent."""
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text()):
            return 1024 * int(found[1])
    return 0


def end_children_on_signals() -> None:
    """They are in groups of their own, which a signal to ours does not reach."""

    def end(number: int, _: object) -> None:
        for child in list(_running):
            child.kill()
        sys.exit(128 + number)

    for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]:
        signal.signal(number, end)


class Child:
    """A program that is read line by line. Closing it ends its whole process group."""

    def __init__(self, command: Sequence[object]) -> None:
        self.peak_bytes = 0
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._unread = b""
        self._process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            process_group=0,
        )
        _running.add(self)

    def send(self, line: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(line.encode() + b"\n")

    def read_line(self, deadline: float = math.inf) -> str | None:
        """None at the end. Raises TimeoutError, or RuntimeError if the program has failed."""
        assert self._process.stdout
        while b"\n" not in self._unread:
            self.peak_bytes = max(self.peak_bytes, peak_bytes(self._process.pid))
            left = deadline - time.monotonic()
            if select.select([self._process.stdout], [], [], max(0, min(left, 0.2)))[0]:
                if not (more := self._process.stdout.read(1 << 16)):
                    self._check_status()
                    return None
                self._unread += more
            elif left <= 0:
                raise TimeoutError
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            if self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        with self._process, self._errors:
            _running.discard(self)

    def _check_status(self) -> None:
        if status := self._process.wait():
            self._errors.seek(0)
            ending = self._errors.read()[-1500:].decode(errors="replace")
            raise RuntimeError(f"status {status}: {ending}")
