"""Whether two commands mean the same run."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from islands.knowledge.knowledge import Knowledge
from islands.optimisers.settings import Evolution
from islands.schema.dataset import Dataset
from islands.scores.settings import Scoring
from islands.settings import flag
from islands.tables.settings import Reading
from islands.tasks.options import Options, names_in
from islands.tasks.problem import Problem

_FIXED = [*names_in(Scoring), "seed", "algorithms", *names_in(Evolution)]


def _show(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "unset"
    return "unset" if value is None else str(value)


def option_differences(saved: Options, new: Options, names: Iterable[str]) -> list[str]:
    before, now = saved.flat(), new.flat()
    return [
        f"{flag(name)} was {_show(before[name])} and is now {_show(now[name])}"
        for name in names
        if before[name] != now[name]
    ]


def data_difference(saved: Problem, now: Dataset, options: Options) -> str:
    before = saved.dataset
    reading = option_differences(saved.options, options, names_in(Reading))
    if reading:
        return f"the data are read differently ({', '.join(reading)})"
    if changed := sorted(set(before.names) ^ set(now.names)):
        detail = f"only one has the column {changed[0]!r}"
    elif before.n_rows != now.n_rows:
        detail = f"{before.n_rows:,} rows then, {now.n_rows:,} now"
    else:
        olds, news = before.data.columns(), now.data.columns()
        changes = (
            f"column {old.name!r} has other values"
            for node, (old, fresh) in enumerate(zip(before.variables, now.variables, strict=True))
            if old.states != fresh.states or not np.array_equal(olds[node], news[node], True)
        )
        detail = next(changes, "the experiments differ")
    return f"the data in {now.source} differ from those read from {before.source} ({detail})"


def _apart_from(knowledge: Knowledge, nodes: list[int]) -> Knowledge:
    """Return the knowledge without the constraints that touch these variables."""
    if not nodes:
        return knowledge
    is_kept = ~np.isin(np.arange(knowledge.n_nodes), nodes)
    forbidden = knowledge.forbidden
    if len(forbidden):
        forbidden = forbidden[is_kept] & np.packbits(is_kept, bitorder="little")
    return replace(
        knowledge,
        required=knowledge.required[is_kept[knowledge.required].all(axis=1)],
        forbidden=forbidden if forbidden.any() else np.zeros((0, 0), np.uint8),
        start=knowledge.start[is_kept[knowledge.start].all(axis=1)],
    )


def differences(saved: Problem, new: Problem) -> list[str]:
    """Why the saved run cannot go on as `new`. Budgets, migrants and memory may change freely."""
    found = option_differences(saved.options, new.options, _FIXED)
    # Checkpoints of format 2 hold the constraints of derived columns among the user's own. Their
    # mark is that the column is forbidden to be its own parent.
    merged = [node for node in saved.identities.sources if saved.knowledge.forbids(node, node)]
    before = _apart_from(saved.knowledge, merged)
    now = _apart_from(new.knowledge, merged)
    if (
        before.max_parents != now.max_parents
        and saved.options.knowledge.max_parents != new.options.knowledge.max_parents
    ):
        found.append(f"--max-parents was {before.max_parents} and is now {now.max_parents}")
    if not np.array_equal(before.forbidden, now.forbidden):
        found.append("the arcs forbidden by --forbid and --tiers differ")
    if not np.array_equal(before.required, now.required):
        found.append("the arcs required by --require differ")
    elif not np.array_equal(before.start, now.start):
        found.append("the graph given by --start differs")
    return found
