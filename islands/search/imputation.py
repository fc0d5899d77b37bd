"""Missing values: stochastic structural EM, as a stage before the long search.

Each round learns a network from the completed table, and redraws the missing cells from it. The
first draw is from each column's own frequencies, so an arc has to earn its place on the cells that
were observed. Cells are drawn, not set to their likeliest value, which would invent dependence.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints, Unsigned
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import parent_lists
from islands.data.dataset import MISSING, Cells
from islands.models.gibbs import redraw
from islands.optimisers.settings import Breeding
from islands.scores.score import Score
from islands.search.forms import MemeticPlan
from islands.search.plan import Plan
from islands.search.quick_search import QuickSearch
from islands.search.streams import IMPUTATION, random_stream
from islands.state import State

ROUNDS = 12
_SWEEPS = 5
_EPOCH_WORK = 1e7  # short, since each round goes on from the graph of the last


@dataclass
class Imputation:
    """The missing cells as they stand between two rounds."""

    codes: Unsigned  # in the order of `cells.codes[cells.codes == MISSING]`
    values: Floats  # likewise
    parents: Ints  # of the network that they were drawn from
    rounds: int = 0

    @classmethod
    def first(cls, cells: Cells, start: Ints, rng: np.random.Generator) -> "Imputation":
        codes = [_draws(column, column == MISSING, rng) for column in cells.codes]
        values = [_draws(column, np.isnan(column), rng) for column in cells.values]
        return cls(np.concatenate(codes), np.concatenate([np.zeros(0), *values]), start)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Imputation":
        return cls(arrays["codes"], arrays["values"], arrays["parents"], arrays["rounds"].item())

    def arrays(self) -> State:
        drawn = {"codes": self.codes, "values": self.values}
        return drawn | {"parents": self.parents, "rounds": np.array([self.rounds])}

    def fill(self, cells: Cells) -> Cells:
        codes, values = cells.codes.copy(), cells.values.copy()
        codes[cells.codes == MISSING], values[np.isnan(values)] = self.codes, self.values
        return cells._replace(codes=codes, values=values)

    def redrawn(
        self, score: Score, cells: Cells, parents: Ints, n_sweeps: int, rng: np.random.Generator
    ) -> "Imputation":
        filled, is_missing = self.fill(cells), cells.codes == MISSING
        redraw(score, filled, is_missing, parents, n_sweeps, rng)
        drawn = filled.codes[is_missing], filled.values[np.isnan(cells.values)]
        return Imputation(*drawn, parents, self.rounds + 1)


def _draws(column: np.ndarray, is_missing: Bools, rng: np.random.Generator) -> np.ndarray:
    seen = column[~is_missing]
    pool = seen if len(seen) else np.zeros(1, column.dtype)  # a resample may miss them all
    return rng.choice(pool, len(column) - len(seen))


def complete_from(score: Score, cells: Cells, arcs: Ints) -> Cells:
    """Fill the table from a given graph, with no search."""
    parents, rng = parent_lists(arcs, len(cells.arity)), random_stream(0, IMPUTATION)
    first = Imputation.first(cells, parents, rng)
    return first.redrawn(score, cells, parents, ROUNDS * _SWEEPS, rng).fill(cells)


class Imputer:
    """The rounds, an epoch at a time. `stream` gives each round its random numbers."""

    def __init__(
        self,
        plan: Plan,
        cells: Cells,
        constraints: Constraints,
        imputation: Imputation,
        stream: Callable[[int], np.random.Generator],
    ) -> None:
        self._plan = MemeticPlan(plan.score, plan.searching, Breeding(), epoch_work=_EPOCH_WORK)
        self._cells, self._constraints, self._stream = cells, constraints, stream
        self.imputation = imputation
        self._begin_round()

    @property
    def is_done(self) -> bool:
        return self.imputation.rounds == ROUNDS

    def _begin_round(self) -> None:
        self._rng, start = self._stream(self.imputation.rounds + 1), self.imputation.parents
        table = self._plan.score.prepare(self.imputation.fill(self._cells))
        island = self._plan.island(table, self._constraints, start, "wca", self._rng)
        self._search = QuickSearch(island)

    def step(self) -> None:
        self._search.step()
        if self._search.is_done:
            parents = self._search.island.best.parents
            self.imputation = self.imputation.redrawn(
                self._plan.score, self._cells, parents, _SWEEPS, self._rng
            )
            if not self.is_done:
                self._begin_round()

    def state(self) -> State:
        """The round in hand."""
        return self._search.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._search.restore(state)
