"""Write a run as report.html, one file that needs no network."""

from pathlib import Path

from islands.api.reports import report
from islands.cli.parsing import Parser
from islands.console import say


def main(arguments: list[str]) -> None:
    parser = Parser("report", __doc__)
    parser.add_argument("run", metavar="DIR", type=Path, help="a run or a bootstrap")
    parser.add_argument(
        "--bootstrap", metavar="DIR", type=Path, help="a bootstrap of the same table, for strengths"
    )
    parser.add_argument("--out", metavar="FILE", type=Path, help="default: DIR/report.html")
    say(f"Wrote {report(**parser.read(arguments), quiet=False).path}.")
