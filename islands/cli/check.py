"""Show how a table will be read, and check the constraints on it, without running anything."""

from islands.api.checking import check
from islands.cli.parsing import CommandParser
from islands.common.console import say
from islands.learning.options import PARTS


def main(arguments: list[str]) -> None:
    """Run `islands check`."""
    parser = CommandParser("check", __doc__, *PARTS)
    parser.add_argument("table", metavar="TABLE")
    given = parser.read(arguments)
    given["quiet"] = bool(given["quiet"])
    say(str(check(**given)))
