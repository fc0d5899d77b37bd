"""Write a run as report.html, a single page that works offline."""

from pathlib import Path

from islands.api.reports import report
from islands.cli.parsing import NETWORK_HELP, CommandParser
from islands.common.console import say


def main(arguments: list[str]) -> None:
    """Run `islands report`."""
    parser = CommandParser("report", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help=NETWORK_HELP)
    parser.add_argument(
        "--bootstrap", metavar="DIR", type=Path, help="a bootstrap of the same table, for strengths"
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="default: RUN/report.html, or a model file's name with .html",
    )
    say(f"Wrote {report(**parser.read(arguments), quiet=False).path}.")
