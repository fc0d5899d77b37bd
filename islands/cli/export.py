"""Write a run's network for other tools, in the format that the file's suffix names."""

from pathlib import Path

from islands.api.loading import export
from islands.cli.parsing import NETWORK_HELP, CommandParser
from islands.common.console import say


def main(arguments: list[str]) -> None:
    """Run `islands export`."""
    parser = CommandParser("export", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help=NETWORK_HELP)
    parser.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        help=".json, the exact model; .bif or .xmlbif, with probabilities; .graphml; "
        ".dot; .dagitty; .tetrad; .adj.csv, a matrix; .txt for bnlearn's model string",
    )
    parser.add_argument(
        "--bootstrap",
        metavar="DIR",
        type=Path,
        help="a bootstrap of the same table, whose strengths are added to GraphML",
    )
    written, *maps = export(**parser.read(arguments))
    say(f"Wrote {written}.")
    for path in maps:
        say(f"The format cannot hold some names or labels; {path} maps them.")
