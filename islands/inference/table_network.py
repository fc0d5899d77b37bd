"""A model's probability tables, laid out for the kernel that answers a single question."""

import numpy as np

from bncore.arrays import Ints
from bncore.single_question import NO_TABLE, ProbabilityTables, weigh_states
from islands.model.network import Model


class TableNetwork:
    """Answers the questions in which every variable that matters has a table of probabilities."""

    def __init__(self, model: Model) -> None:
        members = [[*parents, node] for node, parents in enumerate(model.parents)]
        tables = [family.table for family in model.families]
        entries = [np.zeros(0) if table is None else table.ravel() for table in tables]
        sizes = np.array(list(map(len, entries)))
        self._arity = list(map(len, model.states))
        self._tables = ProbabilityTables(
            np.array(self._arity),
            np.cumsum([0, *map(len, members)]),
            np.concatenate(members),
            np.where(sizes > 0, sizes.cumsum() - sizes, NO_TABLE),
            np.concatenate([*entries, [1.0]]),
        )

    def probabilities(self, target: int, facts: Ints) -> list[float] | None:
        """Return a target's probabilities, or None wherever `weigh_states` fails."""
        weights = np.empty(self._arity[target])
        if not weigh_states(self._tables, target, facts, weights):
            return None
        numbers = weights.tolist()
        total = sum(numbers)
        return [number / total for number in numbers]
