"""Find which arcs are causal even if some causes were not measured: the run's PAG."""

from pathlib import Path

from islands.api.causes import pag
from islands.cli.parsing import CommandParser
from islands.common.console import say
from islands.model.graphs.pag import ARROW, TAIL


def main(arguments: list[str]) -> None:
    """Run `islands pag`."""
    parser = CommandParser("pag", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="the folder of a run or a bootstrap")
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="the CSV file to write (default: RUN/pag.csv)"
    )
    given = parser.read(arguments)
    out = given["out"] or given["run"] / "pag.csv"
    found = pag(given["run"], out=out)
    marks = [set(ends) for ends in zip(found["from_mark"], found["to_mark"], strict=True)]
    n_causal = marks.count({TAIL, ARROW})
    n_confounded = marks.count({ARROW})
    say(
        f"Wrote {out}. Of {len(marks):,} edges, {n_causal:,} are causal, {n_confounded:,} come "
        f"from a hidden cause, and {len(marks) - n_causal - n_confounded:,} could be either."
    )
    say("\n".join(found.attrs["notes"]))
