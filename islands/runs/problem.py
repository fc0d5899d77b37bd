"""What a run is about, and whether two commands mean the same run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.dag import parent_lists
from bncore.scores.discrete import new_discrete_scorer
from bncore.scores.evaluation import local_scores
from bncore.scores.table import build_table
from islands.data.dataset import Dataset
from islands.data.knowledge import Knowledge, read_knowledge
from islands.data.reading import read_dataset
from islands.errors import InputError
from islands.optimisers.optimiser import PUBLISHED_SIZE
from islands.options import Options, option_fields
from islands.search.memory import check_memory
from islands.settings import flag

MOST_PLAIN_VARIABLES = 64
_MOST_PLAIN_CELLS = 500_000_000  # a generation cannot be interrupted, and this one takes seconds
_FIXED = ["score", "ess", "seed", "algorithms", *(o.name for o in option_fields("population"))]


@dataclass
class Problem:
    options: Options
    dataset: Dataset
    knowledge: Knowledge


def score_arcs(codes: Unsigned, arity: Ints, arcs: Ints, options: Options) -> float:
    scorer = new_discrete_scorer(build_table(codes, arity), options.score, options.ess)
    return float(local_scores(scorer, parent_lists(arcs, len(arity))).sum())


def check_options(options: Options, dataset: Dataset) -> None:
    n_variables = len(dataset.variables)
    check_memory(options, n_variables)
    if options.plain and n_variables > MOST_PLAIN_VARIABLES:
        raise InputError(
            f"--plain takes up to {MOST_PLAIN_VARIABLES} variables, and the table has "
            f"{n_variables:,}. It searches all {n_variables * (n_variables - 1):,} arc bits with "
            "no local search, and at that size ends far below a hill climber. Leave --plain out"
        )
    for name in ("generations", "mutation_rate", "transpose"):
        if not options.plain and getattr(options, name) != getattr(Options, name):
            raise InputError(f"{flag(name)} is a setting of the published algorithms: add --plain")
    size = options.population or (PUBLISHED_SIZE if options.plain else None)
    if options.plain and size and size * dataset.codes.size > _MOST_PLAIN_CELLS:
        raise InputError(
            f"--plain may read the whole table for each of {size} offspring, and takes up to "
            f"{_MOST_PLAIN_CELLS // size:,} cells, not {dataset.codes.size:,}. Leave --plain out"
        )
    if options.selected and (size is None or options.selected > size):
        raise InputError(f"--selected {options.selected} needs a --population at least as large")


def read_problem(table: Any, options: Options) -> Problem:
    dataset = read_dataset(table, options)
    check_options(options, dataset)
    return Problem(options, dataset, read_knowledge(dataset, options))


def _show(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "unset"
    return "unset" if value is None else str(value)


def option_differences(saved: Options, new: Options, names: list[str]) -> list[str]:
    return [
        f"{flag(name)} was {_show(getattr(saved, name))} and is now {_show(getattr(new, name))}"
        for name in names
        if getattr(saved, name) != getattr(new, name)
    ]


def _data_difference(saved: Problem, new: Problem) -> str:
    before, now = saved.dataset, new.dataset
    reading = option_differences(
        saved.options, new.options, [o.name for o in option_fields("table")]
    )
    if reading:
        return f"the data are read differently ({', '.join(reading)})"
    if changed := sorted(set(before.names) ^ set(now.names)):
        detail = f"only one has the column {changed[0]!r}"
    elif before.n_rows != now.n_rows:
        detail = f"{before.n_rows:,} rows then, {now.n_rows:,} now"
    else:
        detail = next(
            f"column {old.name!r} has other values"
            for node, (old, fresh) in enumerate(zip(before.variables, now.variables, strict=True))
            if old.states != fresh.states or (before.codes[node] != now.codes[node]).any()
        )
    return f"the data in {now.source} differ from those read from {before.source} ({detail})"


def differences(saved: Problem, new: Problem) -> list[str]:
    """Why the saved run cannot go on as `new`. Budgets, migrants and memory may change freely."""
    found = option_differences(saved.options, new.options, _FIXED)
    if saved.dataset.digest != new.dataset.digest:
        return [*found, _data_difference(saved, new)]
    before, now = saved.knowledge, new.knowledge
    if (
        before.max_parents != now.max_parents
        and saved.options.max_parents != new.options.max_parents
    ):
        found.append(f"--max-parents was {before.max_parents} and is now {now.max_parents}")
    if not np.array_equal(before.forbidden, now.forbidden):
        found.append("the arcs forbidden by --forbid and --tiers differ")
    if not np.array_equal(before.required, now.required):
        found.append("the arcs required by --require differ")
    elif not np.array_equal(before.start, now.start):
        found.append("the graph given by --start differs")
    return found


def with_given(saved: Options, given: dict[str, Any]) -> Options:
    """The options of a resumed run. A new budget replaces the whole of the old one."""
    budget = {option.name: None for option in option_fields("budget")}
    cleared: dict[str, Any] = budget if budget.keys() & given else {}
    return replace(saved, **{**cleared, "walltime": None, "quiet": False, **given})
