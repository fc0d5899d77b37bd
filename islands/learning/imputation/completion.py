"""The imputed values of a table, and one round of stochastic structural EM on them.

Each round learns a network from the completed table, and redraws the missing values from it. The
first draw is from each column's observed values, so an arc must be supported by observed data
before it affects the imputation. Values are drawn at random, because filling in the most probable
value would create dependence.

EM leaves its start slowly where one variable nearly determines another, since the errors of the
first draws pass for noise. So in the first half of the rounds, each family is fitted to its
complete rows. The second half removes the bias that this has where the chance of being missing
depends on other variables.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints, Unsigned
from bncore.graphs.dag import parent_lists
from islands.common.state import State
from islands.common.team import Team
from islands.data.schema.dataset import MISSING_CODE, DataMatrix
from islands.data.time.unrolling import fill_from_nearest
from islands.learning.imputation.gibbs import redraw
from islands.learning.scores.score import Score
from islands.learning.search.streams import IMPUTATION, random_stream

MAX_ROUNDS = 12
SWEEPS = 5  # Gibbs sweeps in each round


@dataclass(frozen=True)
class Imputation:
    """The values that fill a table's missing cells, between two rounds."""

    codes: Unsigned  # in the order of `data.codes[data.codes == MISSING_CODE]`
    values: Floats  # in the order of `data.values[np.isnan(data.values)]`
    nodes: Ints  # the variables of the network that they were drawn from
    parents: Ints  # that network's parent lists, as indices into `nodes`
    rounds: int = 0  # the number completed

    @classmethod
    def first(cls, data: DataMatrix, start: Ints, rng: np.random.Generator) -> "Imputation":
        """Draw every missing value from the observed values of its column.

        In a time series it is the nearest in time, since any other would look like a large jump.
        """
        if len(data.steps):
            filled = fill_from_nearest(data)
            nearest = filled.codes[data.codes == MISSING_CODE], filled.values[np.isnan(data.values)]
            return cls(*nearest, np.arange(len(start)), start)
        codes = [_draw_from_observed(column, column == MISSING_CODE, rng) for column in data.codes]
        values = [_draw_from_observed(column, np.isnan(column), rng) for column in data.values]
        return cls(
            np.concatenate(codes),
            np.concatenate([np.zeros(0), *values]),
            np.arange(len(start)),
            start,
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Imputation":
        """Rebuild an imputation from the result of `arrays`."""
        return cls(
            arrays["codes"],
            arrays["values"],
            arrays["nodes"],
            arrays["parents"],
            arrays["rounds"].item(),
        )

    def arrays(self) -> State:
        """Return the imputation as named arrays, for a checkpoint."""
        drawn = {"codes": self.codes, "values": self.values, "nodes": self.nodes}
        return drawn | {"parents": self.parents, "rounds": np.array([self.rounds])}

    def start_or(self, start: Ints) -> Ints:
        """Return the last network's parent lists if it has every variable, or else `start`."""
        return self.parents if len(self.nodes) == len(start) else start

    def fill(self, data: DataMatrix) -> DataMatrix:
        """Return a copy of the table with its missing values filled in."""
        codes = data.codes.copy()
        values = data.values.copy()
        codes[data.codes == MISSING_CODE] = self.codes
        values[np.isnan(values)] = self.values
        return data._replace(codes=codes, values=values)

    def redrawn(
        self,
        score: Score,
        data: DataMatrix,
        parents: Ints,
        n_sweeps: int,
        rng: np.random.Generator,
        team: Team,
        starts_afresh: bool = False,
    ) -> "Imputation":
        """Return the imputation after `n_sweeps` Gibbs sweeps under the graph `parents`.

        Each rank redraws its own share of the rows, and all ranks get the whole result. If it
        `starts_afresh`, the families are first fitted to their complete rows.
        """
        filled = self.fill(data)
        is_missing = data.codes == MISSING_CODE
        owner = np.arange(data.n_rows) * team.size // data.n_rows
        is_own = is_missing & (owner == team.rank)
        redraw(score, data, filled, is_own, parents, n_sweeps, rng, starts_afresh)
        drawn: list[np.ndarray] = []
        for array, is_imputed in (
            (filled.codes, is_missing),
            (filled.values, np.isnan(data.values)),
        ):
            owners = owner[np.nonzero(is_imputed)[1]]
            draws = array[is_imputed]
            for rank, rank_draws in enumerate(team.gather_all(draws[owners == team.rank])):
                draws[owners == rank] = rank_draws
            drawn.append(draws)
        return Imputation(drawn[0], drawn[1], self.nodes, parents, self.rounds + 1)


def rounds_needed(data: DataMatrix) -> int:
    """Return how many rounds of imputation the table needs.

    Each round multiplies EM's error by about the largest fraction of a column that is missing. The
    rounds continue until that leaves an error of 1 / rows², or until `MAX_ROUNDS`.
    """
    fraction = max(np.count_nonzero(column == MISSING_CODE) for column in data.codes) / data.n_rows
    if fraction == 0:
        return 0
    if fraction == 1:
        return MAX_ROUNDS
    n_steps = 2 * math.log(data.n_rows) / -math.log(fraction)
    # The first draw counts as one step. The rest of the margin guards against rounding error.
    return min(MAX_ROUNDS, math.ceil(n_steps - 1.001))


def _draw_from_observed(
    column: np.ndarray, is_missing: Bools, rng: np.random.Generator
) -> np.ndarray:
    """Draw one of the column's observed values for each of its missing values."""
    observed = column[~is_missing]
    # A bootstrap resample may have no observed value at all.
    pool = observed if len(observed) else np.zeros(1, column.dtype)
    return rng.choice(pool, len(column) - len(observed))


def impute_from(score: Score, data: DataMatrix, arcs: Ints) -> Imputation:
    """Impute a table's missing values from a given graph, with no search."""
    parents = parent_lists(arcs, score.n_nodes)
    rng = random_stream(0, IMPUTATION)
    first = Imputation.first(data, parents, rng)
    return first.redrawn(score, data, parents, MAX_ROUNDS * SWEEPS, rng, Team(), starts_afresh=True)


def complete_from(score: Score, data: DataMatrix, arcs: Ints) -> DataMatrix:
    """Return the table with its missing values imputed from a given graph."""
    return impute_from(score, data, arcs).fill(data)
