"""Estimate the hidden factors in each row of a table."""

from pathlib import Path

from islands.api.applying import factor_values
from islands.cli.parsing import CommandParser
from islands.cli.warning_lines import warnings_as_lines
from islands.common.console import say
from islands.common.units import counted


def main(arguments: list[str]) -> None:
    """Run `islands factors`."""
    parser = CommandParser("factors", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="the folder of a run with factors")
    parser.add_new_rows()
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="factor_values.csv",
        help="the CSV file to write, with a row for each of the table's (default: %(default)s)",
    )  # fmt: skip
    given = parser.read(arguments)
    with warnings_as_lines():
        found = factor_values(**given)
    say(f"Wrote the factors of {counted(len(found), 'row')} to {given['out']}.")
