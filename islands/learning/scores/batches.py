"""Work on given families in batches, each on a narrow table of just their variables.

The work then grows with the number of families, and not with the square of the variables.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from bncore.scores.evaluation import family_scores
from bncore.scores.interface import Scorer
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.score import Score

# The size of a batch, but for its last family.
_MAX_COLUMNS = 128
_MAX_VALUES = 1 << 23


class GivenFamily(NamedTuple):
    child: int
    parents: list[int]  # ascending
    # The rows that are not to count, if they are others than those in which the child was set.
    left_out: Ints | None = None


class Batch(NamedTuple):
    scorer: Scorer
    families: list[tuple[int, Ints]]  # each child and its parents, as columns of the narrow table


def _narrowed(
    score: Score, data: DataMatrix, intervention_rows: list[Ints], families: list[GivenFamily]
) -> Batch:
    """Build the narrow table. A child that leaves out rows of its own gets a copy of its column."""
    shared = {parent for family in families for parent in family.parents}
    nodes = sorted(shared | {family.child for family in families if family.left_out is None})
    column_of = {node: column for column, node in enumerate(nodes)}
    left_out = [intervention_rows[node] for node in nodes]
    narrow_families = []
    for family in families:
        child = column_of.get(family.child, NONE)
        if family.left_out is not None:
            child = len(nodes)
            nodes.append(family.child)
            left_out.append(family.left_out)
        narrow_families.append((child, np.array([column_of[p] for p in family.parents], np.int32)))
    columns = np.array(nodes)
    arity = data.arity[columns]
    values = data.values[np.searchsorted(data.continuous, columns[arity == 0])]
    narrow = DataMatrix(data.codes[columns], values, arity)
    if len(rows := np.concatenate(left_out)):  # each row is an experiment of its own
        owners = np.repeat(np.arange(len(nodes)), list(map(len, left_out)))
        targets = np.column_stack((rows, owners))
        narrow = narrow._replace(experiments=np.arange(data.n_rows), targets=targets)
    restricted = replace(score.restricted(columns), has_given_families=True)
    return Batch(restricted.scorer_of(narrow), narrow_families)


def in_batches(score: Score, data: DataMatrix, families: Iterable[GivenFamily]) -> Iterator[Batch]:
    """Yield a scorer for some of the families at a time, in their order. The table is complete."""
    max_columns = min(_MAX_COLUMNS, _MAX_VALUES // data.n_rows)
    intervention_rows = data.intervention_rows()
    pending: list[GivenFamily] = []
    nodes: set[int] = set()
    n_copies = 0
    for family in families:
        pending.append(family)
        nodes.update(family.parents, [family.child])
        n_copies += family.left_out is not None
        if len(nodes) + n_copies >= max_columns:
            yield _narrowed(score, data, intervention_rows, pending)
            pending = []
            nodes = set()
            n_copies = 0
    if pending:
        yield _narrowed(score, data, intervention_rows, pending)


def score_families(score: Score, data: DataMatrix, families: Iterable[GivenFamily]) -> Floats:
    """Return each family's local score."""
    scores = [np.zeros(0)]
    for scorer, batch in in_batches(score, data, families):
        lists = np.full((len(batch), max(len(parents) for _, parents in batch)), NONE, np.int32)
        for row, (_, parents) in zip(lists, batch, strict=True):
            row[: len(parents)] = parents
        scores.append(family_scores(scorer, np.array([child for child, _ in batch]), lists))
    return np.concatenate(scores)
