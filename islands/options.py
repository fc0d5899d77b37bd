"""The one set of options, shared by the command line, the Python API and checkpoints."""

import csv
import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from islands.errors import InputError, suggestion
from islands.units import parse_duration, parse_megabytes

SCORE_NAMES = {"bic": "BIC", "aic": "AIC", "k2": "K2", "bdeu": "BDeu"}
ALGORITHMS = ("wca", "pbil", "mimic", "boa", "restarts")
DEFAULT_MIX = ("wca", "pbil", "boa", "mimic")
MOST_PARENTS = 48
ARC_HEADERS = (("from", "to"), ("source", "target"), ("parent", "child"))
TIER_HEADERS = (("variable", "tier"), ("node", "tier"), ("name", "tier"), ("column", "tier"))

# A parser takes what the shell or Python gave, and raises ValueError with what it expected.
Parser = Callable[[Any], Any]


def whole(least: int, most: int = 2**63 - 1) -> Parser:
    def parse(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, str) else operator.index(value)
        except (ValueError, TypeError):
            number = least - 1
        if not least <= number <= most:
            upper = f" to {most:,}" if most < 2**63 - 1 or number > most else " up"
            raise ValueError(f"a whole number from {least}{upper}")
        return number

    return parse


def _real(least: float, most: float) -> Parser:
    def parse(value: Any) -> float:
        try:
            number = float(value)
        except (ValueError, TypeError):
            number = math.nan
        if not least <= number <= most:
            raise ValueError(f"a number from {least:g} to {most:g}")
        return number

    return parse


def _one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError("one of " + ", ".join(map(repr, choices)))
        return str(value).lower()

    return parse


def _names(value: Any) -> tuple[str, ...]:
    """A comma-separated list, in which a name with a comma is quoted as in a CSV file."""
    if isinstance(value, str):
        value = [name for row in csv.reader(value.splitlines()) for name in row]
    if not isinstance(value, Iterable):
        raise ValueError("a list of names")
    return tuple(str(name).strip() for name in value if str(name).strip())


def _algorithms(value: Any) -> tuple[str, ...]:
    return tuple(map(_one_of(*ALGORITHMS), _names(value) or [""]))


def _source(value: Any) -> Any:
    """A file's name or, from Python, its rows: pairs, a mapping or a data frame."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if hasattr(value, "itertuples"):
        by_name = {str(name).lower(): name for name in value.columns}
        ends = next(
            (pair for pair in (*ARC_HEADERS, *TIER_HEADERS) if by_name.keys() >= {*pair}), ()
        )
        value = (value[[by_name[end] for end in ends]] if ends else value).itertuples(index=False)
    try:
        pairs = value.items() if isinstance(value, Mapping) else value
        return tuple((str(first), str(second)) for first, second in pairs)
    except (TypeError, ValueError):
        raise ValueError("a file's name or a list of pairs") from None


def _option(group: str, default: Any, parse: Parser, placeholder: str, description: str) -> Any:
    metadata = {"group": group, "parse": parse, "placeholder": placeholder, "help": description}
    return field(default=default, metadata=metadata)


Source = str | tuple[tuple[str, str], ...] | None


@dataclass(frozen=True)
class Options:
    """Each field is also a command-line option, with dashes for underscores."""

    columns: tuple[str, ...] = _option(
        "table", (), _names, "A,B", "use only these columns, even those that look like IDs"
    )
    exclude: tuple[str, ...] = _option("table", (), _names, "A,B", "leave these columns out")
    categorical: tuple[str, ...] = _option(
        "table", (), _names, "A,B", "take each value of these columns as a state; * for all"
    )
    numeric: tuple[str, ...] = _option("table", (), _names, "A,B", "bin these columns")
    bins: int = _option("table", 3, whole(2, 1000), "N", "quantile bins for a measurement")
    missing_values: tuple[str, ...] | None = _option(
        "table", None, _names, "A,B", "what stands for a missing value, besides an empty cell"
    )
    missing: str = _option(
        "table", "impute", _one_of("impute", "state", "drop"), "HOW",
        "impute missing cells, make them a state, or drop their rows",
    )  # fmt: skip
    decimal: str | None = _option(
        "table", None, _one_of(".", ","), "MARK", "the decimal mark, where the table leaves it open"
    )
    encoding: str | None = _option("table", None, str, "NAME", "the table's text encoding")
    sheet: str | None = _option("table", None, str, "NAME", "the workbook's sheet to read")

    score: str = _option("score", "bic", _one_of(*SCORE_NAMES), "NAME", "bic, aic, k2 or bdeu")
    ess: float = _option("score", 1.0, _real(1e-6, 1e6), "X", "BDeu's equivalent sample size")

    max_parents: int | None = _option(
        "knowledge", None, whole(0), "N", "default: log2(rows) for BIC and AIC, 8 for K2 and BDeu"
    )
    require: Source = _option("knowledge", None, _source, "FILE", "from,to arcs that must be there")
    forbid: Source = _option("knowledge", None, _source, "FILE", "from,to arcs that must not")
    tiers: Source = _option(
        "knowledge", None, _source, "FILE", "variable,tier rows; no arc goes to an earlier tier"
    )
    start: Source = _option("knowledge", None, _source, "FILE", "from,to arcs to begin from")

    seed: int = _option("search", 0, whole(0), "N", "fixes the result, with the ranks and epochs")
    algorithms: tuple[str, ...] = _option(
        "search", DEFAULT_MIX, _algorithms, "A,B",
        "any of " + ", ".join(ALGORITHMS) + ", dealt out over the ranks",
    )  # fmt: skip
    migrants: int = _option(
        "search", 1, whole(0, 100), "N", "graphs sent to the next rank each epoch; 0 for none"
    )
    memory: float = _option(
        "search", 128.0, parse_megabytes, "SIZE", "bound on a rank's caches, in MB or as 2G"
    )

    plain: bool = _option(
        "population", False, bool, "", "the algorithms as published, without the local search"
    )
    population: int | None = _option("population", None, whole(4, 10_000), "N", "individuals")
    selected: int | None = _option(
        "population", None, whole(1), "N", "individuals from which an EDA learns its model"
    )
    mutation: str = _option(
        "population", "both", _one_of("none", "bit-flip", "transpose", "both"), "KIND",
        "none, bit-flip, transpose or both",
    )  # fmt: skip
    mutation_rate: float = _option("population", 0.1, _real(0, 1), "X", "γ, under --plain")
    transpose: str = _option(
        "population", "arc", _one_of("arc", "matrix"), "HOW",
        "under --plain, γ is the chance of reversing each arc, or the whole matrix",
    )  # fmt: skip
    learning_rate: float = _option("population", 0.5, _real(1e-6, 1), "X", "PBIL's step")

    epochs: int | None = _option("budget", None, whole(1), "N", "epochs, across all jobs")
    time_limit: float | None = _option(
        "budget", None, parse_duration, "TIME", "search time across all jobs: 20s, 90m, 01:30:00"
    )
    generations: int | None = _option(
        "budget", None, whole(1), "N", "the name for epochs under --plain, where the default is 400"
    )

    walltime: float | None = _option(
        "job", None, parse_duration, "TIME", "this job's allowance; it stops in time to be resumed"
    )
    checkpoint_every: float | None = _option(
        "job", None, parse_duration, "TIME", "default: 60s, or longer if that would cost over 1%"
    )
    quiet: bool = _option("job", False, bool, "", "print only warnings and errors")

    @property
    def epoch_budget(self) -> int | None:
        published = 400 if self.plain and self.time_limit is None else None
        return self.epochs or self.generations or published


def option_fields(*groups: str) -> list[Field[Any]]:
    return [option for option in fields(Options) if option.metadata["group"] in groups]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_value(name: str, value: Any, parse: Parser) -> Any:
    try:
        return parse(value)
    except ValueError as expected:
        raise InputError(f"{flag(name)} takes {expected}, not {value!r}") from None


def parse_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the options that the user gave, and convert them. None stands for not given."""
    parsers = {option.name: option.metadata["parse"] for option in fields(Options)}
    for name in given.keys() - parsers:
        raise InputError(f"there is no option {name!r}{suggestion(name, parsers)}")
    parsed = {
        name: parse_value(name, value, parsers[name])
        for name, value in given.items()
        if value is not None
    }
    if "epochs" in parsed and "generations" in parsed:
        raise InputError("give --epochs or --generations, not both")
    return parsed
