"""Forecast the steps that follow the last rows of a time series."""

from pathlib import Path

from islands.api.applying import forecast
from islands.cli.parsing import CommandParser
from islands.cli.warning_lines import warnings_as_lines
from islands.common.console import say
from islands.common.units import counted


def main(arguments: list[str]) -> None:
    """Run `islands forecast`."""
    parser = CommandParser("forecast", __doc__)
    parser.add_argument(
        "run", metavar="RUN", type=Path, help="the folder of a run with lags, or its JSON model"
    )
    parser.add_new_rows()
    parser.add_argument("--steps", metavar="K", default=1, help="how far ahead (default: 1)")
    parser.add_quantiles()
    parser.add_seed()
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="forecast.csv",
        help="the CSV file to write, with a row for each step (default: forecast.csv)",
    )  # fmt: skip
    given = parser.read(arguments)
    with warnings_as_lines():
        found = forecast(**given)
    say(f"Wrote {counted(len(found), 'row')} of forecasts to {given['out']}.")
