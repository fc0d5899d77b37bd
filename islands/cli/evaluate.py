"""Give the log-likelihood of new rows under a run's network, beside that with no arcs."""

import json
from pathlib import Path

from islands.api.fitted_network import Evaluation
from islands.api.networks import evaluate
from islands.cli.parsing import CommandParser
from islands.cli.warning_lines import warnings_as_lines
from islands.console import say
from islands.units import counted

_MAX_NAME_WIDTH = 30


def _print(found: Evaluation) -> None:
    say(f"Log-likelihood of {counted(found.rows, 'row')}, in nats a row; higher is better.\n")
    parts = found.variables[["log_likelihood", "log_likelihood_no_arcs"]].itertuples()
    lines = [("(all)", found.log_likelihood, found.log_likelihood_no_arcs), *parts]
    width = min(max(len(name) for name, _, _ in lines), _MAX_NAME_WIDTH)
    say(f"{'':{width}}  {'network':>11}  {'no arcs':>11}  {'gain':>11}")
    for name, network, no_arcs in lines:
        say(f"{name:{width}}  {network:11.4f}  {no_arcs:11.4f}  {network - no_arcs:11.4f}")
    if found.blank_cells:
        say(f"\nMissing values, which were integrated out: {counted(found.blank_cells, 'cell')}.")


def main(arguments: list[str]) -> None:
    """Run `islands evaluate`."""
    parser = CommandParser("evaluate", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's or a bootstrap's folder")
    parser.add_new_rows()
    parser.add_argument("--json", action="store_true", help="print JSON")
    given = parser.read(arguments)
    as_json = given.pop("json")
    with warnings_as_lines():
        found = evaluate(**given)
    if as_json:
        facts = {name: value for name, value in vars(found).items() if name != "by_row"}
        say(json.dumps(facts | {"variables": found.variables.to_dict("index")}))
    else:
        _print(found)
