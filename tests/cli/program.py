"""Runs the program that $BAYESGPU names, in a scratch folder with a kernel cache of its own."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("BAYESGPU", ROOT / "build" / "bayesgpu")).resolve()
FORMAT_1 = ROOT / "tests" / "store" / "format_1.zarr"
CACHE = tempfile.TemporaryDirectory()


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.environment = {**os.environ, "XDG_CACHE_HOME": CACHE.name}

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def start(self, *arguments: object, **options: Any) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **options,
        )

    def call(self, *arguments: object, status: int = 0, **options: Any) -> tuple[str, str]:
        """Standard output and standard error."""
        process = self.start(*arguments, **options)
        output, errors = process.communicate()
        self.assertEqual(process.returncode, status, output + errors)
        return output, errors

    def call_for_json(self, *arguments: object, status: int = 0) -> Any:
        output, _ = self.call(*arguments, "--json", status=status)
        return json.loads(output, parse_constant=self.fail)
