"""Answer one question: some variables' distributions, or draws of all, under some conditions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from bncore.arrays import Floats
from islands.data.layout import Layout
from islands.data.schema.dataset import DataMatrix
from islands.data.tables.limits import MAX_LAGS
from islands.inference.conditions import Conditions, Posed, pose, refuse_impossible_families
from islands.inference.marginals import ImpossibleError, Marginal
from islands.inference.posterior import posterior
from islands.inference.table_network import from_tables
from islands.model.network import Network

_MIN_BATCH = 1024  # rows; the particles of sequential Monte Carlo are in proportion
_MAX_BATCH = 4096
_MAX_EMPTY_BATCHES = 8


def reaching(network: Network, targets: Sequence[int], conditions: Conditions) -> Network:
    """Return the network, unrolled to a memory's length before the earliest step in question."""
    if not network.n_lags:
        return network
    named = (*targets, *conditions.observed, *conditions.interventions)
    lag = max([network.n_lags, *map(Layout(network.n_nodes, MAX_LAGS).lag, named)])
    return network.unroll(1 + lag - network.n_lags + network.memory)


@contextmanager
def _naming_subjects(posed: Posed) -> Iterator[None]:
    """Have an ImpossibleError name the variables that the events are about, and not the events."""
    try:
        yield
    except ImpossibleError as error:
        nodes = {posed.subjects.get(node, node) for node in error.nodes}
        raise ImpossibleError(sorted(nodes), error.is_certain) from None


def _marginals(posed: Posed, targets: list[int], levels: Sequence[float]) -> list[Marginal]:
    with _naming_subjects(posed):
        refuse_impossible_families(posed.network, posed.row)
        return posterior(posed.network, posed.row, targets).marginals(levels)


def answer_question(
    network: Network, targets: list[int], conditions: Conditions, levels: Sequence[float]
) -> list[Marginal]:
    """Return each target's distribution, with quantiles at `levels`, or raise ImpossibleError."""
    network = reaching(network, targets, conditions)
    quick = from_tables(network, targets, conditions)
    rest = [target for target, found in zip(targets, quick, strict=True) if found is None]
    others = iter(_marginals(pose(network, conditions), rest, levels) if rest else ())
    return [next(others) if found is None else Marginal(np.array(found)) for found in quick]


class ConditionalSampler:
    """Draws independent rows under some conditions. It raises ImpossibleError if it cannot."""

    def __init__(self, network: Network, conditions: Conditions) -> None:
        self._network = network = reaching(network, (), conditions)
        self._conditions = conditions
        self._posed = pose(network, conditions)
        _marginals(self._posed, [], ())  # which checks the evidence
        self.is_exact = True  # until some rows come from sequential Monte Carlo

    def _batch(self, n_rows: int, rng: np.random.Generator) -> Floats:
        """Return some rows' codes and values, with shape (variables, rows)."""
        n_nodes = self._network.n_nodes
        given = posterior(self._posed.network, self._posed.row, range(n_nodes))
        found = given.draws(n_rows, rng, is_strict=True)
        self.is_exact &= found.is_exact
        table = np.vstack(found.columns, dtype=float)
        is_kept = found.is_possible.repeat(n_rows)
        # Rounding its sources may move a derived value out of its range.
        for node, allowed in self._conditions.ranges.items():
            if node < n_nodes:
                is_kept &= allowed.holds(table[node])
        return table[:, is_kept]

    def __call__(self, n_rows: int, rng: np.random.Generator) -> DataMatrix:
        """Draw rows. Of a network with lags, each is the present step of a series of its own."""
        size = min(max(n_rows, _MIN_BATCH), _MAX_BATCH)
        batches = []
        n_drawn = 0
        while n_drawn < n_rows:
            batches.append(self._batch(size, rng))
            n_drawn += batches[-1].shape[1]
            if not n_drawn and len(batches) == _MAX_EMPTY_BATCHES:
                raise ImpossibleError(self._conditions.observed, is_certain=False)
        return self._network.as_data(np.hstack(batches)[:, :n_rows])
