"""Show the rows of a table to `posterior`, each with the steps around it if it is in a series."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from islands.data.rows import Rows
from islands.data.time.timeline import Timeline
from islands.data.time.unrolling import unrolled_rows
from islands.model.network import Network

_CELLS_AT_ONCE = 1_000_000  # rows times columns times draws


class Window(NamedTuple):
    """Some of a table's rows, as rows of a network that is unrolled over their neighbours."""

    network: Network
    rows: Rows
    nodes: range  # the network's columns that hold the rows themselves
    places: Ints  # the rows' numbers in the table


class Windows:
    """Cuts a table into windows. Without a timeline, a row's window is the row itself."""

    def __init__(self, network: Network, timeline: Timeline | None, n_ahead: int = 0) -> None:
        self._network = network
        self._timeline = timeline
        self._n_ahead = n_ahead
        self._positions = timeline.positions if timeline else np.zeros(0, np.intp)

    def of(
        self, table: Rows, places: Ints, n_behind: Ints | int = 0, n_draws: int = 1
    ) -> Iterator[Window]:
        """Yield the rows at `places` in batches, with so many steps behind them that have arcs."""
        n_steps = np.ones(len(places), np.intp)
        if timeline := self._timeline:
            # A window reaches no further back than the parents of its series' first row.
            n_earlier = timeline.rows_since_gap(self._positions[places])
            n_steps += self._n_ahead + np.minimum(n_behind, n_earlier)
        for own_steps in np.unique(n_steps).tolist():
            network = self._network.unroll(own_steps)
            own = places[n_steps == own_steps]
            size = max(_CELLS_AT_ONCE // (network.layout.width * n_draws), 1)
            for start in range(0, len(own), size):
                yield self._window(network, table, own[start : start + size])

    def _window(self, network: Network, table: Rows, places: Ints) -> Window:
        layout = network.layout
        if not self._timeline:
            return Window(network, table.take(places), layout.nodes_at(0), places)
        rows = unrolled_rows(table, self._timeline, layout, self._positions[places], self._n_ahead)
        return Window(network, rows, layout.nodes_at(self._n_ahead), places)
