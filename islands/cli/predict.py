"""Predict one column of a table from the rest of each row."""

from pathlib import Path

from islands.api.applying import predict
from islands.cli.parsing import NETWORK_HELP, CommandParser
from islands.cli.warning_lines import warnings_as_lines
from islands.common.console import say
from islands.common.units import counted


def main(arguments: list[str]) -> None:
    """Run `islands predict`."""
    parser = CommandParser("predict", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help=NETWORK_HELP)
    parser.add_new_rows()
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the column to predict")
    parser.add_quantiles()
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="predictions.csv",
        help="the CSV file for the predictions, one for each row (default: predictions.csv)",
    )  # fmt: skip
    given = parser.read(arguments)
    with warnings_as_lines():
        predictions = predict(**given)
    say(f"Wrote {counted(len(predictions), 'prediction')} to {given['out']}.")
