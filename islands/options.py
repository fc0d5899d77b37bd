"""The one set of options, shared by the command line, the Python API and checkpoints."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from islands.data.settings import Priors, Reading
from islands.errors import InputError, suggestion
from islands.settings import Parser, name_list, one_of, parse_value, real, switch, whole
from islands.units import parse_duration, parse_megabytes

SCORE_NAMES = {"bic": "BIC", "aic": "AIC", "k2": "K2", "bdeu": "BDeu"}
ALGORITHMS = ("wca", "pbil", "mimic", "boa", "restarts")
DEFAULT_MIX = ("wca", "pbil", "boa", "mimic")
MOST_PARENTS = 48


def _algorithms(value: Any) -> tuple[str, ...]:
    return tuple(map(one_of(*ALGORITHMS), name_list(value) or [""]))


def _option(group: str, default: Any, parse: Parser, placeholder: str, description: str) -> Any:
    metadata = {"group": group, "parse": parse, "placeholder": placeholder, "help": description}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options(Priors, Reading):
    """Each field is also a command-line option, with dashes for underscores."""

    score: str = _option("score", "bic", one_of(*SCORE_NAMES), "NAME", "bic, aic, k2 or bdeu")
    ess: float = _option("score", 1.0, real(1e-6, 1e6), "X", "BDeu's equivalent sample size")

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
        "population", False, switch, "", "the algorithms as published, without the local search"
    )
    population: int | None = _option("population", None, whole(4, 10_000), "N", "individuals")
    selected: int | None = _option(
        "population", None, whole(1), "N", "individuals from which an EDA learns its model"
    )
    mutation: str = _option(
        "population", "both", one_of("none", "bit-flip", "transpose", "both"), "KIND",
        "none, bit-flip, transpose or both",
    )  # fmt: skip
    mutation_rate: float = _option("population", 0.1, real(0, 1), "X", "γ, under --plain")
    transpose: str = _option(
        "population", "arc", one_of("arc", "matrix"), "HOW",
        "under --plain, γ is the chance of reversing each arc, or the whole matrix",
    )  # fmt: skip
    learning_rate: float = _option("population", 0.5, real(1e-6, 1), "X", "PBIL's step")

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
    quiet: bool = _option("job", False, switch, "", "print only warnings and errors")

    @property
    def epoch_budget(self) -> int | None:
        published = 400 if self.plain and self.time_limit is None else None
        return self.epochs or self.generations or published


def option_fields(*groups: str) -> list[Field[Any]]:
    group_of = {option.name: "table" for option in fields(Reading)}
    return [
        option
        for option in fields(Options)
        if option.metadata.get("group", group_of.get(option.name, "knowledge")) in groups
    ]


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
