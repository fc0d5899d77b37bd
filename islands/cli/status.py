"""Show a live or finished run."""

from pathlib import Path

from islands.api.reports import status
from islands.cli.parsing import CommandParser
from islands.common.console import say
from islands.common.units import counted, format_duration
from islands.learning.pairs.progress import describe_scan
from islands.running.checkpoints.format import RECORD_TYPES


def main(arguments: list[str]) -> None:
    """Run `islands status`."""
    parser = CommandParser("status", __doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder = parser.read(arguments)["folder"]
    facts = status(folder)
    say(f"{folder}: {facts['state']}")
    if facts.get("score") is not None:
        say(f"best score:  {facts['score']:.2f}")
    if facts.get("improved_at") is not None:
        say(
            f"improved:    {format_duration(facts['seconds'] - facts['improved_at'])} of search ago"
        )
    for unit in {record_type.work_unit for record_type in RECORD_TYPES}:
        if f"{unit}s" in facts:
            work = counted(facts[f"{unit}s"], unit)
            say(f"searched:    {format_duration(facts['seconds'])}, {work}")
    if facts.get("pair_scan"):
        say(f"pair scan:   {describe_scan(facts['pair_scan'])}")
    age = facts["checkpoint_age"]
    say("checkpoint:  " + ("none yet" if age is None else f"{format_duration(age)} old"))
    if facts.get("islands"):
        say(f"\n{'island':>6}  {'algorithm':9}  {'score':>14}  useful migrants")
    for number, island in enumerate(facts.get("islands", ())):
        score = "" if island["score"] is None else f"{island['score']:.2f}"
        useful = f"{island['useful_migrants']:,} of {island['migrants']:,}"
        say(f"{number:6}  {island['algorithm']:9}  {score:>14}  {useful}")
