"""Fill in a table's missing values from a network, and leave its other cells as they are."""

from pathlib import Path

from islands.api.applying import impute_to_file
from islands.cli.parsing import NETWORK_HELP, CommandParser
from islands.cli.warning_lines import warnings_as_lines
from islands.common.console import say
from islands.common.units import counted


def main(arguments: list[str]) -> None:
    """Run `islands impute`."""
    parser = CommandParser("impute", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help=NETWORK_HELP)
    parser.add_new_rows()
    parser.add_argument(
        "--draws", metavar="N",
        help="draw N completed tables, for multiple imputation (default: one, of best guesses)",
    )  # fmt: skip
    parser.add_seed()
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="imputed.csv",
        help="the CSV file to write (default: imputed.csv)",
    )  # fmt: skip
    given = parser.read(arguments)
    with warnings_as_lines():
        completed = impute_to_file(**given)
    how = f"{counted(int(given['draws']), 'draw')} of" if given["draws"] else "best guesses for"
    say(f"Wrote {given['out']}, with {how} {counted(completed.n_imputed, 'missing value')}.")
