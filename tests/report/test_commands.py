"""The report and graph commands, read back by an XML parser and by Graphviz."""

import json
import re
import shutil
import subprocess
import unittest
from xml.etree import ElementTree

from program import FORMAT_1, ProgramTest

NAME = 'σ <b>&amp; "x" \\N'
LEVEL = "</svg><script>'é"
MODEL = f"""
def model(data):
    a = bg.sample({NAME!r}, bg.Normal(0, 1), ["g"])
    b = bg.sample("b", bg.Flat())
    bg.observe("y", bg.Normal(a[data["g"]] + b, 1))
"""
DATA = f"g,y\n{LEVEL},0.5\nplain,1.5\nplain,NA\nplain,2.5\n"


def texts_of(svg: str | bytes) -> list[str | None]:
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def sections_of(page: str) -> dict[str, str]:
    return dict(re.findall(r"<h2>(.*?)</h2>(.*?)</section>", page, re.DOTALL))


class Commands(ProgramTest):
    def inputs(self) -> tuple[str, ...]:
        return self.write("model.py", MODEL), "--data", self.write("data.csv", DATA)

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")

    def test_report_keeps_names_as_text_and_says_what_it_leaves_out(self) -> None:
        self.call("mcmc", *self.inputs(), "--seed", 1, "--output", "fit")
        result = self.call_for_json("report", "fit", "--output", "a.html", "--title", "<i>")
        page = self.read("a.html")
        self.assertNotRegex(page, r"<script|<i>|<link|<img|src=|url\(|href='[^#]")
        self.assertIn("<strong>Converged.", page)

        drawn = [t for svg in re.findall(r"<svg .*?</svg>", page, re.DOTALL) for t in texts_of(svg)]
        self.assertIn(f"{NAME}[{LEVEL}]", drawn)
        self.assertIn(f"{NAME} [g: 2]", drawn)
        table = ElementTree.fromstring(re.findall(r"<table>.*?</table>", page, re.DOTALL)[0])
        self.assertIn(f"{NAME}[{LEVEL}]", [cell.text for cell in table.iter("td")])

        sections = sections_of(page)
        plain = [heading for heading, body in sections.items() if "<svg" not in body]
        self.assertEqual(plain, ["Summary", "Prior check", "Run"])
        self.assertRegex(sections["Prior check"], "Not shown: .*&quot;b&quot;")
        self.assertEqual(len(result["omissions"]), 1)

        self.call("report", "fit", "--output", "b.html", "--title", "<i>")
        self.assertEqual(self.read("b.html"), page)
        self.call("report", "fit", "--output", "c.html", "--no-run-model", "--variables", "b")
        sections = sections_of(self.read("c.html"))
        self.assertIn("Not shown", sections["Model graph"])
        self.assertNotIn("σ", sections["Summary"])

    def test_report_replaces_only_a_report_and_only_by_force(self) -> None:
        command = "report", FORMAT_1, "--no-run-model", "--output"
        self.call(*command, "a.html")
        self.assertIn("--force", self.call(*command, "a.html", status=2)[1])
        self.call(*command, "a.html", "--force", "--title", "Second")
        self.assertIn("<h1>Second</h1>", self.read("a.html"))
        self.call(*command, self.write("mine.html", "<p>Mine"), "--force", status=2)
        self.assertEqual(self.read("mine.html"), "<p>Mine")
        self.call(*command, "b.html", "--variables", "nothing", status=2)
        self.assertEqual(sorted(p.name for p in self.folder.iterdir()), ["a.html", "mine.html"])

    @unittest.skipUnless(shutil.which("dot"), "Graphviz is not installed")
    def test_graphviz_reads_the_graph_as_we_draw_it(self) -> None:
        dot, _ = self.call("graph", *self.inputs())

        def laid_out(form: str) -> bytes:
            return subprocess.check_output(["dot", "-T" + form], input=dot.encode())

        ours = texts_of(self.call("graph", *self.inputs(), "--svg")[0])
        expected = ["g [4]", f"{NAME} [g: 2]", "~ Normal(0, 1)", "b", "y [4]"]
        for texts in (ours, texts_of(laid_out("svg"))):
            self.assertLessEqual(set(expected), set(texts))
        edges = json.loads(laid_out("json"))["edges"]
        self.assertEqual([(e["tail"], e["head"]) for e in edges], [(0, 3), (1, 3), (2, 3)])


if __name__ == "__main__":
    unittest.main()
