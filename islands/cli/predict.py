"""Predict one column of a table from the rest of each row."""

from pathlib import Path

from islands.api.networks import predict
from islands.api.quantiles import DEFAULT_QUANTILES
from islands.cli.parsing import CommandParser
from islands.cli.warning_lines import warnings_as_lines
from islands.console import say
from islands.units import counted


def main(arguments: list[str]) -> None:
    """Run `islands predict`."""
    parser = CommandParser("predict", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's or a bootstrap's folder")
    parser.add_new_rows()
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the column to predict")
    parser.add_argument(
        "--quantiles", metavar="P,Q", default=",".join(map(str, DEFAULT_QUANTILES)),
        help="a continuous target's quantiles, or 'none' (default: %(default)s)",
    )  # fmt: skip
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="predictions.csv",
        help="the CSV file for the predictions, one for each row (default: predictions.csv)",
    )  # fmt: skip
    given = parser.read(arguments)
    with warnings_as_lines():
        predictions = predict(**given)
    say(f"Wrote {counted(len(predictions), 'prediction')} to {given['out']}.")
