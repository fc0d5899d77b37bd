"""Command lines, built from the parts' settings."""

import argparse
from dataclasses import fields
from typing import Any, NoReturn

from islands.errors import InputError, suggestion
from islands.settings import flag


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, *parts: Any) -> None:
        """`parts` are classes of settings. Each one's docstring is its heading in the help."""
        super().__init__(f"islands {command}", description=description, allow_abbrev=False)
        for part in parts:
            section = self.add_argument_group(part.__doc__)
            for option in fields(part):
                text, default = option.metadata["help"].replace("%", "%%"), option.default
                if default:
                    shown = ",".join(default) if isinstance(default, tuple) else default
                    text += f" (default: {shown})"
                kind = {"metavar": option.metadata["placeholder"]}
                if default is False:
                    kind = {"action": "store_true"}
                section.add_argument(flag(option.name), default=None, help=text, **kind)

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
