"""Command lines, built from the one set of options."""

import argparse
from typing import Any, NoReturn

from islands.errors import InputError, suggestion
from islands.options import option_fields, parse_options
from islands.settings import flag

_TITLES = {
    "table": "reading the table",
    "score": "score",
    "knowledge": "prior knowledge",
    "search": "search",
    "population": "the algorithms' own settings",
    "budget": "budget (with none, the run ends when it has stopped improving)",
    "job": "this job",
}
ALL_GROUPS = tuple(_TITLES)


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, *groups: str) -> None:
        super().__init__(f"islands {command}", description=description, allow_abbrev=False)
        self._groups = groups
        for group in groups:
            section = self.add_argument_group(_TITLES[group])
            for option in option_fields(group):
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

    def read(self, arguments: list[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
        """The command's own arguments, and the shared options that were given."""
        parsed, unknown = self.parse_known_args(arguments)
        if unknown:
            word = unknown[0].partition("=")[0]
            nearest = suggestion(word, self._option_string_actions) if word[:1] == "-" else ""
            self.error(f"unknown argument {unknown[0]}{nearest}")
        given = {o.name: getattr(parsed, o.name) for o in option_fields(*self._groups)}
        return parsed, parse_options(given)
