"""Missing values: stochastic structural EM, as a stage before the long search.

Each round learns a network from the completed table, and redraws the missing cells from it. The
first draw is from each column's own frequencies, so an arc has to earn its place on the cells that
were observed. Cells are drawn, not set to their likeliest value, which would invent dependence.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints, Unsigned
from bncore.graphs.dag import parent_lists
from islands.imputation.gibbs import redraw
from islands.schema.dataset import MISSING, DataMatrix
from islands.scores.score import Score
from islands.search.streams import IMPUTATION, random_stream
from islands.state import State
from islands.team import Team

ROUNDS = 12  # at most
SWEEPS = 5  # in a round


@dataclass(frozen=True)
class Imputation:
    """The missing cells as they stand between two rounds."""

    codes: Unsigned  # in the order of `cells.codes[cells.codes == MISSING]`
    values: Floats  # likewise
    nodes: Ints  # the variables of the network that they were drawn from
    parents: Ints  # in that network, by places in `nodes`
    rounds: int = 0

    @classmethod
    def first(cls, data: DataMatrix, start: Ints, rng: np.random.Generator) -> "Imputation":
        codes = [_draws(column, column == MISSING, rng) for column in data.codes]
        values = [_draws(column, np.isnan(column), rng) for column in data.values]
        return cls(
            np.concatenate(codes),
            np.concatenate([np.zeros(0), *values]),
            np.arange(len(start)),
            start,
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Imputation":
        return cls(
            arrays["codes"],
            arrays["values"],
            arrays["nodes"],
            arrays["parents"],
            arrays["rounds"].item(),
        )

    def arrays(self) -> State:
        drawn = {"codes": self.codes, "values": self.values, "nodes": self.nodes}
        return drawn | {"parents": self.parents, "rounds": np.array([self.rounds])}

    def start_or(self, start: Ints) -> Ints:
        """The graph for the search to begin from: this one, if it is of the whole table."""
        return self.parents if len(self.nodes) == len(start) else start

    def fill(self, data: DataMatrix) -> DataMatrix:
        codes, values = data.codes.copy(), data.values.copy()
        codes[data.codes == MISSING], values[np.isnan(values)] = self.codes, self.values
        return data._replace(codes=codes, values=values)

    def redrawn(
        self,
        score: Score,
        data: DataMatrix,
        parents: Ints,
        n_sweeps: int,
        rng: np.random.Generator,
        team: Team,
    ) -> "Imputation":
        """Each rank redraws the cells of its own rows."""
        filled, is_missing = self.fill(data), data.codes == MISSING
        owner = np.arange(data.n_rows) * team.size // data.n_rows
        redraw(score, filled, is_missing & (owner == team.rank), parents, n_sweeps, rng)
        drawn: list[np.ndarray] = []
        for array, holes in ((filled.codes, is_missing), (filled.values, np.isnan(data.values))):
            owners, draws = owner[np.nonzero(holes)[1]], array[holes]
            for rank, theirs in enumerate(team.gather_all(draws[owners == team.rank])):
                draws[owners == rank] = theirs
            drawn.append(draws)
        return Imputation(drawn[0], drawn[1], self.nodes, parents, self.rounds + 1)


def rounds_needed(data: DataMatrix) -> int:
    """EM's error shrinks in each round by about the share of a column that is missing."""
    share = max(np.count_nonzero(column == MISSING) for column in data.codes) / data.n_rows
    if share in (0, 1):
        return ROUNDS * int(share)
    return min(ROUNDS, math.ceil(2 * math.log(data.n_rows) / -math.log(share) - 1.001))


def _draws(column: np.ndarray, is_missing: Bools, rng: np.random.Generator) -> np.ndarray:
    seen = column[~is_missing]
    pool = seen if len(seen) else np.zeros(1, column.dtype)  # a resample may miss them all
    return rng.choice(pool, len(column) - len(seen))


def complete_from(score: Score, data: DataMatrix, arcs: Ints) -> DataMatrix:
    """Fill the table from a given graph, with no search."""
    parents, rng = parent_lists(arcs, len(data.arity)), random_stream(0, IMPUTATION)
    first = Imputation.first(data, parents, rng)
    return first.redrawn(score, data, parents, ROUNDS * SWEEPS, rng, Team()).fill(data)
