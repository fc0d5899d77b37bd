"""One rank's island among the others: the shared opening, territories and migration."""

from collections.abc import Callable, Mapping

import numpy as np

from bncore.graphs.dag import Graph, connected_order
from islands.search.island import Island
from islands.state import State, part, under
from islands.team import Team


class Archipelago:
    """Every rank makes the same calls."""

    def __init__(self, island: Island, team: Team, n_migrants: int) -> None:
        self._is_joined = team.size > 1 and n_migrants > 0
        self.island, self._n_migrants = island, n_migrants
        self._team = team if self._is_joined else Team()
        # On a wide table the opening's thorough passes pay even for one island.
        self._opening = island.opening(self._team) if self._is_joined or island.is_wide else None
        self._lineup = np.zeros(0, np.int32)  # the nodes, neighbours together, once it has ended

    @property
    def has_opened(self) -> bool:
        """The same on all ranks, if they are joined."""
        return len(self._lineup) > 0 or (not self._opening and self.island.counts.all_descents > 0)

    def run_epoch(self, epoch: int, after_step: Callable[[], None] = lambda: None) -> None:
        island, team = self.island, self._team

        def keep_moving() -> None:
            team.nudge()
            after_step()

        def keep(graph: Graph) -> None:
            island.keep_if_best(graph)
            keep_moving()

        if opening := self._opening:
            opening.run_epoch(island.best.parents, keep)
            if opening.is_done:
                self._opening = None
                self._lineup = team.broadcast(
                    self._lineup if team.rank else connected_order(island.best.parents)
                )
                island.follow_opening()
                self._settle()
            island.run_epoch(keep_moving)  # which has nothing left to spend, unless that has ended
        elif self._is_joined:
            await_migrants = team.start_pass(island.elites(self._n_migrants))
            distance = self._leap(epoch)
            await_best = team.start_pass(island.elites(1), distance) if distance else list
            island.run_epoch(keep_moving)
            island.receive(await_migrants())
            for graph in await_best():
                island.take_gains(graph)
        else:
            island.run_epoch(after_step)
        after_step()

    def _leap(self, epoch: int) -> int:
        """With the ring's step of 1, leaps of 2, 4, 8... reach all ranks in log2(ranks) epochs."""
        n_leaps = (self._team.size - 1).bit_length() - 1
        return 2 << epoch % n_leaps if n_leaps > 0 else 0

    def _settle(self) -> None:
        """Take a stretch of the lineup, which overlaps its neighbours' if there are few nodes."""
        n_nodes, rank, size = len(self._lineup), self._team.rank, self._team.size
        if n_nodes and self._is_joined:
            start = rank * n_nodes // size
            self.island.focus_on(self._lineup[start : max((rank + 1) * n_nodes // size, start + 1)])

    def state(self) -> State:
        shared = under("opening", self._opening.state() if self._opening else {})
        return self.island.state() | shared | {"lineup": self._lineup}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """`state` is empty on a rank that is new."""
        opening, saved, team = self._opening, part("opening", state), self._team
        self._lineup = team.broadcast(state.get("lineup", self._lineup))
        if not any(team.gather_all(bool(saved))):
            self._opening = None
            if state:
                self.island.restore(state)
            self._settle()
        elif opening and all(team.gather_all(opening.can_restore(saved))):
            if self.island.restore(state):  # the same on all, as their caches have one size
                opening.restore(saved)
        elif state:  # the nodes were dealt out otherwise, so it begins again from the best graph
            self.island.keep_if_best(Graph(**part("best", state)))
