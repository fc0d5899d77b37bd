"""The scores of a table in which every variable is categorical."""

import math

import numpy as np

from bncore.scores.discrete import DiscreteScorer, Formula, new_discrete_scorer
from bncore.scores.penalties import InterventionRows
from bncore.scores.table import BitTable, bitset_bytes, build_table
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.score import Prepared, Score, intervention_rows_of, take

_BAYESIAN_PARENT_LIMIT = 8
_FIRST_SAMPLE_SIZE = 30_000
_SCRATCH_BYTES_PER_ROW = 18
_SMALL_TERM_BYTES = 1 << 21


class DiscreteScore(Score):
    """MDL (qNML), BIC, AIC, K2 or BDeu, computed from the counts of a categorical table."""

    def prepare(self, data: DataMatrix) -> Prepared:
        """Lay out the data for counting, as a flat tuple of arrays that ranks can share."""
        return (
            *build_table(data.codes, data.arity.clip(1), self.is_wide),
            *intervention_rows_of(data),
        )

    def unlinked_scorer(self, table: Prepared, n_bytes: int) -> DiscreteScorer:
        """Create one rank's scorer, whose lookup tables take about `n_bytes`."""
        name = self.scoring.score
        formula = Formula(
            cell_prior=1.0 if name == "k2" else 0.0,
            sample_size=float(self.scoring.ess) if name == "bdeu" else 0.0,
            is_qnml=name == "mdl",
            penalties=self.penalties,
        )
        arrays = iter(table)
        return new_discrete_scorer(
            take(BitTable, arrays),
            take(InterventionRows, arrays),
            formula,
            self.new_prior(),
            n_bytes,
        )

    def categorical_scorer(self, table: Prepared) -> DiscreteScorer:
        """Create a scorer with small lookup tables, for use beside that of the search."""
        return self.scorer(table, _SMALL_TERM_BYTES)

    def example(self) -> tuple[Score, DataMatrix]:
        """Return a tiny table and its score, on which the kernels can be compiled."""
        data = DataMatrix(np.tile(np.eye(3, dtype=np.uint16), 8), np.zeros((0, 24)), np.full(3, 2))
        return DiscreteScore(self.scoring, data.arity, data.n_rows), data

    @property
    def parent_limit(self) -> int:
        """The default maximum number of parents.

        Under BIC an optimal family never has more than log2(rows) parents. K2 and BDeu have no such
        bound, so they get a fixed limit.
        """
        if self.scoring.is_bayesian:
            return _BAYESIAN_PARENT_LIMIT
        return math.ceil(math.log2(self.n_rows + 1))

    @property
    def table_bytes(self) -> int:
        """The memory of the prepared table: its 16-bit state codes and its bitsets."""
        bitsets = bitset_bytes(self.n_rows, int((self.arity - 1).clip(0).sum()))
        return 2 * len(self.arity) * self.n_rows + bitsets * (1 + self.is_wide)

    @property
    def scratch_bytes(self) -> int:
        """The memory that each rank needs for sorting rows into cells."""
        return _SCRATCH_BYTES_PER_ROW * self.n_rows

    @property
    def first_sample_size(self) -> float:
        """Counting is so quick that only a very tall table is sampled."""
        return _FIRST_SAMPLE_SIZE

    @property
    def memory_share(self) -> float:
        """The share of a rank's memory budget that goes to the scorer's lookup tables.

        BDeu gets more, since it needs a separate table for each size of family.
        """
        return 1 / 2 if self.scoring.score == "bdeu" else 1 / 8
