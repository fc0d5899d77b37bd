"""Build command-line parsers from the settings that each part of the program declares."""

import argparse
from collections.abc import Collection
from dataclasses import Field, fields
from typing import Any, NoReturn

from islands.api.keywords import FileKeywords
from islands.api.quantiles import DEFAULT_QUANTILES
from islands.common.errors import InputError, suggestion
from islands.common.settings import flag
from islands.data.tables.settings import Reading

NETWORK_HELP = "the folder of a run or a bootstrap, or a model file: JSON, BIF or XMLBIF"


class _JoinLists(argparse.Action):
    """Join the values of a list option that is given twice. argparse would keep only the last."""

    def __call__(self, parser: Any, given: Any, value: Any, option: str | None = None) -> None:
        before = getattr(given, self.dest)
        setattr(given, self.dest, value if before is None else f"{before},{value}")


def _add_option(section: argparse._ArgumentGroup, option: Field[Any]) -> None:
    text = option.metadata["help"].replace("%", "%%")
    default = option.default
    if default:
        text += f" (default: {','.join(default) if isinstance(default, tuple) else default})"
    kind: dict[str, Any] = {"metavar": option.metadata["placeholder"]}
    if default is False:
        kind = {"action": "store_true"}
    elif kind["metavar"] == "A,B":
        kind["action"] = _JoinLists
    section.add_argument(flag(option.name), default=None, help=text, **kind)


class CommandParser(argparse.ArgumentParser):
    """The parser of one command. It raises InputError where argparse would exit."""

    def __init__(self, command: str, description: str | None, *parts: Any) -> None:
        """Add the options of `parts`, classes of settings whose docstrings are their headings."""
        super().__init__(f"islands {command}", description=description, allow_abbrev=False)
        for part in parts:
            section = self.add_argument_group(part.__doc__)
            for option in fields(part):
                _add_option(section, option)

    def add_new_rows(self) -> None:
        """Add a table of new rows, and the options that say how its file is written."""
        self.add_argument(
            "table", metavar="TABLE", help="new rows, with the columns of the run's table"
        )
        heading = "reading the table, where it differs from the run's"
        self.add_options(heading, Reading, FileKeywords.__annotations__)

    def add_options(self, heading: str, part: Any, names: Collection[str]) -> None:
        """Add some of the options of a class of settings, under a heading."""
        section = self.add_argument_group(heading)
        for option in fields(part):
            if option.name in names:
                _add_option(section, option)

    def add_seed(self) -> None:
        """Add the option that seeds a command's random draws."""
        self.add_argument("--seed", metavar="N", default=0, help="the random seed (default: 0)")

    def add_quantiles(self) -> None:
        """Add the option that chooses the quantiles of a continuous variable."""
        self.add_argument(
            "--quantiles", metavar="P,Q", default=",".join(map(str, DEFAULT_QUANTILES)),
            help="the quantiles of continuous variables, or 'none' (default: %(default)s)",
        )  # fmt: skip

    def add_conditions(self) -> None:
        """Add the options for evidence and interventions, each of which may be repeated."""
        self.add_argument(
            "--given", metavar="NAME=VALUE", nargs="+", action="extend",
            help="evidence: rain=yes, season=spring,summer, age=30..40, 'age>40' or 'soil!=clay'",
        )  # fmt: skip
        self.add_argument(
            "--do", metavar="NAME=VALUE", nargs="+", action="extend",
            help="interventions: variables that are set from outside",
        )  # fmt: skip

    def error(self, message: str) -> NoReturn:
        """Raise InputError for a command line that cannot be parsed."""
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def read(self, arguments: list[str]) -> dict[str, Any]:
        """Return the arguments by name, for the API to check. Options not given are None."""
        parsed, unknown = self.parse_known_args(arguments)
        if unknown:
            word = unknown[0].partition("=")[0]
            nearest = suggestion(word, self._option_string_actions) if word[:1] == "-" else ""
            self.error(f"unknown argument {unknown[0]}{nearest}")
        return vars(parsed)
