"""Runs the commands of docs/tutorial.md, and holds the output that it shows to theirs."""

import re
import subprocess
import unittest

from program import PROGRAM, ROOT, ProgramTest

NUMBER = r"-?\d+(?:\.\d+)?"


def leading_numbers(line: str) -> tuple[str, list[float]]:
    """The name that starts a row of a table, and its first two numbers."""
    name, *cells = line.split()
    return name, [float(cell) for cell in cells if re.fullmatch(NUMBER, cell)][:2]


class Tutorial(ProgramTest):
    def test_commands_give_what_is_shown(self) -> None:
        (self.folder / "examples").symlink_to(ROOT / "examples")
        (self.folder / "build").mkdir()
        (self.folder / "build" / "bayesgpu").symlink_to(PROGRAM)
        text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
        blocks = re.findall(r"```(sh|text)\n(.*?)```", text, re.DOTALL)
        script = "".join(body + "echo NEXT\n" for kind, body in blocks if kind == "sh")
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

        outputs = iter(done.stdout.split("NEXT\n"))
        output = ""
        compared = 0
        for kind, body in blocks:
            if kind == "sh":
                output = next(outputs)
            else:
                compared += self.compare(body, output)
        self.assertEqual(compared, 12)
        for page in re.findall(r"--output (\S+\.html)", script):
            self.assertNotIn("Not shown", next(self.folder.glob(f"*/{page}")).read_text("utf-8"))

    def compare(self, shown: str, output: str) -> int:
        rows = dict(leading_numbers(line) for line in reversed(output.splitlines()) if line.strip())
        compared = 0
        for line in shown.splitlines():
            if not re.match(rf"\S+ +{NUMBER} +{NUMBER}", line):
                continue
            name, (estimate, spread) = leading_numbers(line)
            # Another processor gives other draws. At an ESS of 1,000, two runs' means differ by
            # 0.045 sd, and this is over four times that.
            self.assertAlmostEqual(rows[name][0], estimate, delta=0.2 * abs(spread), msg=line)
            compared += 1
        return compared


if __name__ == "__main__":
    unittest.main()
