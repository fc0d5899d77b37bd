"""Describe how a command differs from the saved run that it would continue."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from islands.common.settings import flag
from islands.data.schema.dataset import Dataset
from islands.data.tables.settings import Reading
from islands.learning.optimisers.settings import Evolution
from islands.learning.options import Options, names_in
from islands.learning.problem import Problem
from islands.learning.scores.settings import Scoring
from islands.running.checkpoints.migration import comparable_knowledge

_FIXED_OPTIONS = [
    *names_in(Scoring),
    "time",
    "series",
    "lags",
    "seed",
    "algorithms",
    *names_in(Evolution),
]


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "unset"
    return "unset" if value is None else str(value)


def option_differences(saved: Options, new: Options, names: Iterable[str]) -> list[str]:
    """Return a phrase for each of the named options whose value has changed."""
    before = saved.flat()
    now = new.flat()
    return [
        f"{flag(name)} was {_as_text(before[name])} and is now {_as_text(now[name])}"
        for name in names
        if before[name] != now[name]
    ]


def _first_data_difference(before: Dataset, now: Dataset) -> str:
    if unshared := set(before.names) ^ set(now.names):
        return f"only one has the column {min(unshared)!r}"
    if before.n_rows != now.n_rows:
        return f"{before.n_rows:,} rows then, {now.n_rows:,} now"
    old_columns = before.data.columns()
    new_columns = now.data.columns()
    for node, (old, new) in enumerate(zip(before.variables, now.variables, strict=True)):
        has_same_values = np.array_equal(old_columns[node], new_columns[node], equal_nan=True)
        if old.states != new.states or not has_same_values:
            return f"column {old.name!r} has other values"
    return "the experiments differ"


def data_difference(saved: Problem, now: Dataset, options: Options) -> str:
    """Return a phrase that says why the dataset `now` is not the saved one."""
    if reading := option_differences(saved.options, options, names_in(Reading)):
        return f"the data are read differently ({', '.join(reading)})"
    before = saved.dataset
    detail = _first_data_difference(before, now)
    return f"the data in {now.source} differ from those read from {before.source} ({detail})"


def differences(saved: Problem, new: Problem) -> list[str]:
    """Return the reasons why the saved run cannot continue as `new`, which has the same data.

    The budgets, the number of migrants and the memory may change freely.
    """
    found = option_differences(saved.options, new.options, _FIXED_OPTIONS)
    before, now = comparable_knowledge(saved, new.knowledge)
    # The default limit is computed from the table, and the run keeps the one that it began with.
    has_other_option = saved.options.knowledge.max_parents != new.options.knowledge.max_parents
    if has_other_option and before.max_parents != now.max_parents:
        found.append(f"--max-parents was {before.max_parents} and is now {now.max_parents}")
    if before.prior != now.prior:  # the constraints below include some of it
        return [*found, "the probabilities given by --prior differ"]
    if not np.array_equal(before.forbidden, now.forbidden):
        found.append("the arcs forbidden by --forbid and --tiers differ")
    if not np.array_equal(before.required, now.required):
        found.append("the arcs required by --require differ")
    elif not np.array_equal(before.start, now.start):  # which includes the required arcs
        found.append("the graph given by --start differs")
    return found
