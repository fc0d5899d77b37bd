"""Declare settings, and parse and validate their values.

Each part of the program keeps its settings in a dataclass whose fields are made by `option`. Every
field is both a Python keyword argument and a command-line option, with dashes for underscores.
"""

import csv
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import field
from typing import Any

from islands.common.errors import InputError

# A parser converts a string from the shell or a value from Python. If that is invalid, it raises a
# ValueError whose message describes a valid value, such as "a number from 0 to 1".
Parser = Callable[[Any], Any]

_MAX_INT64 = 2**63 - 1


def whole(minimum: int, maximum: int = _MAX_INT64) -> Parser:
    """Return a parser of integers from `minimum` to `maximum`, inclusive."""

    def parse(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, str) else operator.index(value)
        except (ValueError, TypeError):
            number = minimum - 1
        if not minimum <= number <= maximum or isinstance(value, bool):
            upper = f" to {maximum:,}" if maximum < _MAX_INT64 or number > maximum else " up"
            raise ValueError(f"a whole number from {minimum}{upper}")
        return number

    return parse


def real(minimum: float, maximum: float) -> Parser:
    """Return a parser of real numbers from `minimum` to `maximum`, inclusive."""

    def parse(value: Any) -> float:
        try:
            number = float(value)
        except (ValueError, TypeError):
            number = math.nan
        if not minimum <= number <= maximum or isinstance(value, bool):
            raise ValueError(f"a number from {minimum:g} to {maximum:g}")
        return number

    return parse


def one_of(*choices: str) -> Parser:
    """Return a parser that accepts one of these lower-case words, in any case."""

    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError("one of " + ", ".join(map(repr, choices)))
        return str(value).lower()

    return parse


def name_list(value: Any) -> tuple[str, ...]:
    """Parse a sequence of names, or a comma-separated string with the quoting of a CSV file."""
    if isinstance(value, str):
        value = [name for row in csv.reader(value.splitlines()) for name in row]
    if not isinstance(value, Iterable):
        raise ValueError("a list of names")
    return tuple(str(name).strip() for name in value if str(name).strip())


def switch(value: Any) -> bool:
    """Parse True or False. Strings are refused, since even "False" would count as true."""
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def text(value: Any) -> str:
    """Accept any string, and refuse other types."""
    if not isinstance(value, str):
        raise ValueError("a name")
    return value


def option(default: Any, parse: Parser, placeholder: str, description: str) -> Any:
    """Return a dataclass field that declares an option.

    `placeholder` stands for the value in `--help`, and `description` is the help text.
    """
    metadata = {"parse": parse, "placeholder": placeholder, "help": description}
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    """Return the command-line spelling of a setting: `time_limit` becomes `--time-limit`."""
    return "--" + name.replace("_", "-")


def parse_value(name: str, value: Any, parse: Parser) -> Any:
    """Parse the value of the option `name`, or raise an InputError that says what it takes."""
    try:
        return parse(value)
    except InputError:
        raise
    except ValueError as expected:
        raise InputError(f"{flag(name)} takes {expected}, not {value!r}") from None
