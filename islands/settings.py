"""How a part of the program declares its settings, and the parsers that check them.

Each field of a part's settings is also a command-line option, with dashes for underscores.
"""

import csv
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import field
from typing import Any

from islands.errors import InputError

# A parser takes what the shell or Python gave, and raises ValueError with what it expected.
Parser = Callable[[Any], Any]


def whole(least: int, most: int = 2**63 - 1) -> Parser:
    def parse(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, str) else operator.index(value)
        except (ValueError, TypeError):
            number = least - 1
        if not least <= number <= most or isinstance(value, bool):
            upper = f" to {most:,}" if most < 2**63 - 1 or number > most else " up"
            raise ValueError(f"a whole number from {least}{upper}")
        return number

    return parse


def real(least: float, most: float) -> Parser:
    def parse(value: Any) -> float:
        try:
            number = float(value)
        except (ValueError, TypeError):
            number = math.nan
        if not least <= number <= most or isinstance(value, bool):
            raise ValueError(f"a number from {least:g} to {most:g}")
        return number

    return parse


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError("one of " + ", ".join(map(repr, choices)))
        return str(value).lower()

    return parse


def name_list(value: Any) -> tuple[str, ...]:
    """A comma-separated list, in which a name with a comma is quoted as in a CSV file."""
    if isinstance(value, str):
        value = [name for row in csv.reader(value.splitlines()) for name in row]
    if not isinstance(value, Iterable):
        raise ValueError("a list of names")
    return tuple(str(name).strip() for name in value if str(name).strip())


def switch(value: Any) -> bool:
    """Text is refused, since any text but the empty one would count as true."""
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a name")
    return value


def option(default: Any, parse: Parser, placeholder: str, description: str) -> Any:
    metadata = {"parse": parse, "placeholder": placeholder, "help": description}
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_value(name: str, value: Any, parse: Parser) -> Any:
    try:
        return parse(value)
    except InputError:
        raise
    except ValueError as expected:
        raise InputError(f"{flag(name)} takes {expected}, not {value!r}") from None
