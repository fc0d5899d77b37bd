"""The options of the command line as typed keywords, so that editors can complete them."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict, TypeVar, get_args, get_type_hints

import numpy as np

from islands.common.settings import parse_value, whole
from islands.learning.options import Options

Location = str | os.PathLike[str]
Names = str | Iterable[str]
Duration = str | float
# A graph or tiers. `Any` stands for frames and networkx graphs, which are not imported here.
Pairs = Location | Iterable[tuple[str, str]] | Mapping[str, Any] | Any

# Prior probabilities of arcs. `Any` is as above.
Weights = Location | Iterable[tuple[str, str, float]] | Mapping[tuple[str, str], float] | Any

Function = TypeVar("Function", bound=Callable[..., Any])


class FileKeywords(TypedDict, total=False):
    """The options that say how a table's file is written."""

    missing_values: Names | Mapping[str, Any] | None
    no_header: bool
    variables_in_rows: bool
    decimal: Literal[".", ","] | None
    encoding: str | None
    sheet: str | None


class ScoreKeywords(FileKeywords, total=False):
    """The options for reading a table and scoring a graph on it."""

    columns: Names
    exclude: Names
    categorical: Names
    numeric: Names
    bins: int | None
    missing: Literal["impute", "state", "drop"]
    interventions: str | None
    counts: str | None
    time: str | None
    series: str | None
    lags: int | Literal["auto"] | None
    score: Literal["mdl", "bic", "aic", "k2", "bdeu"]
    ess: float
    arc_price: float | None
    penalty_factor: float | None
    factors: int | None
    quiet: bool


class LearnKeywords(ScoreKeywords, total=False):
    """All the options of a run."""

    max_parents: int | None
    require: Pairs
    forbid: Pairs
    tiers: Pairs
    start: Pairs
    prior: Weights
    seed: int
    algorithms: Names
    migrants: int
    memory: str | float
    plain: bool
    population: int | None
    selected: int | None
    mutation: Literal["none", "bit-flip", "transpose", "both"]
    mutation_rate: float
    transpose: Literal["arc", "matrix"]
    learning_rate: float
    epochs: int | None
    time_limit: Duration | None
    generations: int | None
    walltime: Duration | None
    checkpoint_every: Duration | None


def spelled_out(function: Function) -> Function:
    """Replace `**options` in a function's signature by its keywords, for `help` and notebooks."""
    signature = inspect.signature(function)
    defaults = Options().flat() | {"quiet": True}
    *named, options = signature.parameters.values()
    named += (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name])
        for name in get_type_hints(get_args(options.annotation)[0])
    )
    function.__signature__ = signature.replace(parameters=named)  # type: ignore[attr-defined]
    return function


def seeded(seed: Any) -> np.random.Generator:
    """Check the user's seed, and return its random generator."""
    return np.random.default_rng(parse_value("seed", seed, whole(0)))
