"""What the table says for each arc of a graph, in the rows where both of its ends were observed.

Imputed cells are drawn from the graph itself, so they would vouch for any arc that it has.

Arcs are scored in batches, each on a narrow table of its own: the work then grows with the arcs,
and not with the square of the variables. That table has a copy of the child for each arc, and the
copy counts as set in the rows that are not to count, since a family leaves such rows out.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import parent_lists
from bncore.scores.evaluation import local_scores
from islands.schema.arcs import parents_of
from islands.schema.dataset import MISSING, DataMatrix
from islands.scores.score import Score

_MOST_COLUMNS, _MOST_CELLS = 256, 1 << 24  # of a batch, but for its last arc
# With fewer rows than this for each coefficient, a regression fits nearly anything.
_ROWS_PER_COEFFICIENT = 2


class Evidence(NamedTuple):
    losses: Floats  # the score that the graph would lose without each arc
    n_rows: Ints  # in which both of its ends were observed


class _Case(NamedTuple):
    """One arc to be scored."""

    place: int  # among the arcs
    parent: int
    child: int
    parents: list[int]  # all the child's, ascending
    left_out: Ints


class _Table:
    """A complete table, from which batches take their columns."""

    def __init__(self, score: Score, data: DataMatrix) -> None:
        self._data, self._curves = data, set(map(tuple, score.curves.tolist()))
        self._value_row = np.cumsum(data.arity == 0) - 1
        # An arc's usual price depends on the width of the whole table.
        self._score = replace(
            score, scoring=replace(score.scoring, arc_price=score.penalties.per_arc)
        )

    def _narrowed(self, nodes: Ints, curves: list[tuple[int, int]]) -> tuple[Score, DataMatrix]:
        arity, transforms = self._data.arity[nodes], self._score.transforms
        score = replace(
            self._score,
            arity=arity,
            transforms={new: transforms[old] for new, old in enumerate(nodes) if not arity[new]},
            curves=np.array(curves, np.int64).reshape(-1, 2),
        )
        values = self._data.values[self._value_row[nodes[arity == 0]]]
        return score, DataMatrix(self._data.codes[nodes], values, arity)

    def losses(self, batch: list[_Case]) -> Floats:
        sources = sorted({parent for case in batch for parent in case.parents})
        column_of = {node: column for column, node in enumerate(sources)}
        whole: list[tuple[int, int]] = []
        without, curves, targets = [], [], []
        for copy, case in enumerate(batch, len(sources)):
            arcs = {parent: (column_of[parent], copy) for parent in case.parents}
            whole += arcs.values()
            without += [arc for parent, arc in arcs.items() if parent != case.parent]
            curves += [arc for parent, arc in arcs.items() if (parent, case.child) in self._curves]
            targets.append(np.column_stack((case.left_out, np.full_like(case.left_out, copy))))
        nodes = np.array(sources + [case.child for case in batch])
        score, data = self._narrowed(nodes, curves)
        if len(left_out := np.concatenate(targets)):  # each row is an experiment of its own
            data = data._replace(experiments=np.arange(data.n_rows), targets=left_out)
        scorer = score.scorer_of(data)
        with_it, without_it = (
            local_scores(scorer, parent_lists(np.array(arcs, np.int64).reshape(-1, 2), len(nodes)))
            for arcs in (whole, without)
        )
        return (with_it - without_it)[len(sources) :]


def _batches(cases: Iterator[_Case], most_columns: int) -> Iterator[list[_Case]]:
    batch: list[_Case] = []
    sources: set[int] = set()
    for case in cases:
        batch.append(case)
        sources.update(case.parents)
        if len(batch) + len(sources) >= most_columns:
            yield batch
            batch, sources = [], set()
    if batch:
        yield batch


def arc_evidence(score: Score, observed: DataMatrix, filled: DataMatrix, arcs: Ints) -> Evidence:
    """`filled` is `observed` with its blanks imputed, which serve only for the other parents.

    An arc whose blanks leave too few rows to tell anything loses nothing.
    """
    found = Evidence(np.zeros(len(arcs)), np.full(len(arcs), observed.n_rows))
    parents = parents_of(arcs, len(observed.arity))
    intervention_rows, widths = observed.intervention_rows(), np.maximum(observed.arity - 1, 1)

    def cases() -> Iterator[_Case]:
        for place in np.argsort(arcs[:, 1], kind="stable").tolist():
            parent, child = arcs[place].tolist()
            is_blank = (observed.codes[parent] == MISSING) | (observed.codes[child] == MISSING)
            left_out = intervention_rows[child]
            if n_missing := np.count_nonzero(is_blank):
                found.n_rows[place] -= n_missing
                is_blank[left_out] = True
                left_out = np.flatnonzero(is_blank)
                fewest = _ROWS_PER_COEFFICIENT * (1 + widths[parents[child]].sum())
                if observed.n_rows - len(left_out) <= fewest:
                    continue
            yield _Case(place, parent, child, parents[child], left_out)

    table = _Table(score, filled)
    for batch in _batches(cases(), min(_MOST_COLUMNS, _MOST_CELLS // observed.n_rows)):
        found.losses[[case.place for case in batch]] = table.losses(batch)
    return found
