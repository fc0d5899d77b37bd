"""Draw a table from a network, and write its true arcs beside it."""

from pathlib import Path

from islands.api.applying import sample_to_file
from islands.cli.parsing import CommandParser
from islands.common.console import say


def main(arguments: list[str]) -> None:
    """Run `islands sample`."""
    parser = CommandParser("sample", __doc__)
    parser.add_argument(
        "network",
        metavar="NETWORK",
        help="a network file, a run, the size of a random network, or garden (the tutorial's)",
    )
    parser.add_argument("--rows", metavar="N", required=True, help="the number of rows to draw")
    parser.add_conditions()
    parser.add_seed()
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="sample.csv",
        help=".csv, .tsv or either with .gz (default: sample.csv); the arcs go to NAME.true.csv",
    )  # fmt: skip
    parser.add_argument("--force", action="store_true", help="overwrite those files")
    given = parser.read(arguments)
    arcs_file, notes = sample_to_file(**given)
    say(f"Wrote {int(given['rows']):,} rows to {given['out']}, and their true arcs to {arcs_file}.")
    for note in notes:
        say(note)
