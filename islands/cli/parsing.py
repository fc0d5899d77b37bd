"""Command lines, built from the parts' settings."""

import argparse
from dataclasses import Field, fields
from typing import Any, NoReturn

from islands.api.keywords import FileKeywords
from islands.errors import InputError, suggestion
from islands.settings import flag
from islands.tables.settings import Reading


class _Joining(argparse.Action):
    """A list that is given twice goes on, where argparse would drop the first in silence."""

    def __call__(self, parser: Any, given: Any, value: Any, option: str | None = None) -> None:
        before = getattr(given, self.dest)
        setattr(given, self.dest, value if before is None else f"{before},{value}")


def _add_option(section: argparse._ArgumentGroup, option: Field[Any]) -> None:
    text, default = option.metadata["help"].replace("%", "%%"), option.default
    if default:
        text += f" (default: {','.join(default) if isinstance(default, tuple) else default})"
    kind: dict[str, Any] = {"metavar": option.metadata["placeholder"]}
    if default is False:
        kind = {"action": "store_true"}
    elif kind["metavar"] == "A,B":
        kind["action"] = _Joining
    section.add_argument(flag(option.name), default=None, help=text, **kind)


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, *parts: Any) -> None:
        """`parts` are classes of settings. Each one's docstring is its heading in the help."""
        super().__init__(f"islands {command}", description=description, allow_abbrev=False)
        for part in parts:
            section = self.add_argument_group(part.__doc__)
            for option in fields(part):
                _add_option(section, option)

    def add_new_rows(self) -> None:
        """A table to be read by a run's schema, which leaves open how its file is written."""
        self.add_argument("table", metavar="TABLE", help="with the columns of the run's table")
        section = self.add_argument_group("reading the table, where it differs from the run's")
        for option in fields(Reading):
            if option.name in FileKeywords.__annotations__:
                _add_option(section, option)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def read(self, arguments: list[str]) -> dict[str, Any]:
        """The arguments by name, for the API to check. An option that was not given is None."""
        parsed, unknown = self.parse_known_args(arguments)
        if unknown:
            word = unknown[0].partition("=")[0]
            nearest = suggestion(word, self._option_string_actions) if word[:1] == "-" else ""
            self.error(f"unknown argument {unknown[0]}{nearest}")
        return vars(parsed)
