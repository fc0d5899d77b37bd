"""A network's probability tables, laid out for the kernel that answers a single question."""

from weakref import WeakKeyDictionary

import numpy as np

from bncore.arrays import Ints
from bncore.single_question import NO_TABLE, ProbabilityTables, weigh_states
from islands.inference.conditions import Conditions
from islands.model.network import Network


class TableNetwork:
    """Answers the questions in which every variable that matters has a table of probabilities."""

    def __init__(self, network: Network) -> None:
        members = [[*parents, node] for node, parents in enumerate(network.parents)]
        tables = [family.table for family in network.families]
        entries = [np.zeros(0) if table is None else table.ravel() for table in tables]
        sizes = np.array(list(map(len, entries)))
        self._arity = list(map(len, network.states))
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


_LAID_OUT: WeakKeyDictionary[Network, TableNetwork] = WeakKeyDictionary()


def from_tables(
    network: Network, targets: list[int], conditions: Conditions
) -> list[list[float] | None]:
    """Return each target's probabilities, or None where the question needs more than tables."""
    named = (*targets, *conditions.interventions)
    if conditions.values or conditions.ranges or not all(network.states[n] for n in named):
        return [None] * len(targets)
    if (tables := _LAID_OUT.get(network)) is None:
        tables = _LAID_OUT[network] = TableNetwork(network)
    observed = [(node, state, 0) for node, own in conditions.states.items() for state in own]
    is_set = [(node, state, 1) for node, state in conditions.interventions.items()]
    facts = np.array([*observed, *is_set], np.int64).reshape(-1, 3)
    return [tables.probabilities(target, facts) for target in targets]
