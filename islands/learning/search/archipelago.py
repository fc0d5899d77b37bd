"""Connect one rank's island to the others, through the shared opening and migration."""

from collections.abc import Callable, Mapping

import numpy as np

from bncore.graphs.dag import Graph, connected_order
from islands.common.state import State, part, under
from islands.common.team import Team
from islands.learning.search.island import Island, lasting_state
from islands.learning.search.opening import Opening


class Archipelago:
    """One rank's view of all the islands. Every rank must make the same calls."""

    def __init__(self, island: Island, team: Team, n_migrants: int) -> None:
        self.island = island
        self._n_migrants = n_migrants
        self._is_joined = team.size > 1 and n_migrants > 0
        self._team = team if self._is_joined else Team()
        # On a wide table the opening's passes over all nodes are worthwhile even for one island.
        self._opening = island.opening(self._team) if self._is_joined or island.is_wide else None
        # After the opening, this lists the nodes with neighbours close together.
        self._node_sequence = np.zeros(0, np.int32)

    @property
    def has_opened(self) -> bool:
        """Whether the first descent has ended. Ranks that shared it agree on this."""
        if len(self._node_sequence):
            return True
        return not self._opening and self.island.counts.all_descents > 0

    def run_epoch(self, epoch: int, after_step: Callable[[], None] = lambda: None) -> None:
        """Search for one epoch, calling `after_step` whenever the best graph may have changed."""

        def after_shared_step() -> None:
            self._team.nudge()
            after_step()

        if self._opening:
            self._run_opening(self._opening, after_shared_step)
        elif self._is_joined:
            self._run_with_migration(epoch, after_shared_step)
        else:
            self.island.run_epoch(after_step)
        after_step()

    def _run_opening(self, opening: Opening, after_step: Callable[[], None]) -> None:
        island = self.island

        def keep(graph: Graph) -> None:
            island.keep_if_best(graph)
            after_step()

        opening.run_epoch(lambda: island.best.parents, keep, island.leave_plain_forms)
        if opening.is_done:
            self._end_opening()
        # The island gets the rest of the epoch, which is nothing unless the opening has ended.
        island.run_epoch(after_step)

    def _end_opening(self) -> None:
        """Divide the nodes of rank 0's best graph among the islands, which now search apart."""
        self._opening = None
        if self._team.rank == 0:
            self._node_sequence = connected_order(self.island.best.parents)
        self._node_sequence = self._team.broadcast(self._node_sequence)
        self._assign_home_nodes()
        self.island.follow_opening()

    def _run_with_migration(self, epoch: int, after_step: Callable[[], None]) -> None:
        """Search while graphs travel between the ranks, and then merge those that have arrived."""
        island = self.island
        await_migrants = self._team.start_pass(island.elites(self._n_migrants))
        distance = self._long_distance(epoch)
        await_best = self._team.start_pass(island.elites(1), distance) if distance else list
        island.run_epoch(after_step)
        island.receive(await_migrants())
        for graph in await_best():
            island.take_gains(graph)

    def _long_distance(self, epoch: int) -> int:
        """Return how many ranks ahead the best graph is also sent in this epoch, or 0 for none.

        Beside the ring's step of 1, distances of 2, 4, 8... reach all ranks in log2(ranks) epochs.
        """
        n_distances = (self._team.size - 1).bit_length() - 1
        return 2 << (epoch % n_distances) if n_distances > 0 else 0

    def _assign_home_nodes(self) -> None:
        """Focus the island on its share of the nodes. Shares overlap if ranks outnumber nodes."""
        n_nodes = len(self._node_sequence)
        if n_nodes and self._is_joined:
            start = self._team.rank * n_nodes // self._team.size
            end = (self._team.rank + 1) * n_nodes // self._team.size
            self.island.focus_on(self._node_sequence[start : max(end, start + 1)])

    def state(self) -> State:
        """Return the island's state, with that of the opening if it is still in progress."""
        shared = under("opening", self._opening.state() if self._opening else {})
        return self.island.state() | shared | {"node_sequence": self._node_sequence}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from a saved state, which is empty on a rank that is new to the run."""
        team = self._team
        if any(team.gather_all(bool(state) and "node_sequence" not in state)):
            self._restore_graphs(lasting_state(state))
            return
        opening = self._opening
        saved_opening = part("opening", state)
        self._node_sequence = team.broadcast(state.get("node_sequence", self._node_sequence))
        if not any(team.gather_all(bool(saved_opening))):
            self._opening = None
            if state:
                self.island.restore(state)
            self._assign_home_nodes()
        elif opening and all(team.gather_all(opening.can_restore(saved_opening))):
            # All ranks get the same answer here, because their caches have the same capacity.
            if self.island.restore(state):
                opening.restore(saved_opening)
        elif state:
            # The nodes were divided differently, so the opening begins again from the best graph.
            self.island.keep_if_best(self.island.exactly_scored(Graph(**part("best", state))))

    def _restore_graphs(self, state: State) -> None:
        """Continue from only graphs and counters, as a checkpoint of another release has them.

        If no island had completed a descent, the opening begins again from the best graph.
        """
        if state:
            self.island.restore(state)
        has_descended = any(self._team.gather_all(self.island.counts.all_descents > 0))
        if self._opening and has_descended:
            self._end_opening()
