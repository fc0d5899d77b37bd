"""What the table says for each arc of a graph, in the rows where both of its ends were observed.

Imputed cells are drawn from the graph itself, so they would vouch for any arc that it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.arcs import parents_of
from islands.data.schema.dataset import MISSING_CODE, DataMatrix
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.scores.batches import GivenFamily, score_families
from islands.learning.scores.score import Score

# With fewer rows than this for each coefficient, a regression fits nearly anything.
_ROWS_PER_COEFFICIENT = 2
_ROUNDING = 1e-4  # nats


class Tables(NamedTuple):
    """A table with its score. `filled` is `observed` with its missing cells imputed."""

    score: Score
    observed: DataMatrix
    filled: DataMatrix

    def take_rows(self, rows: Ints) -> "Tables":
        observed = self.observed.take_rows(rows)
        filled = observed if self.filled is self.observed else self.filled.take_rows(rows)
        return Tables(replace(self.score, n_rows=len(rows)), observed, filled)


class ArcEvidence(NamedTuple):
    losses: Floats  # the score that the graph would lose without each arc
    n_rows: Ints  # in which both of its ends were observed
    # By how much the score prefers the arc to its reversal, when both ends have the other parents
    # of either. Only the shapes of the distributions can tell those two apart. NaN if they cannot.
    shape_leads: Floats


class Trial(NamedTuple):
    """A parent, to be weighed for a child that has some other parents."""

    parent: int
    child: int
    others: list[int]
    # Whether to leave out the rows in which the parent was set, as well as the child's.
    is_observational: bool = False


def parent_gains(
    score: Score, observed: DataMatrix, filled: DataMatrix, trials: Sequence[Trial]
) -> tuple[Floats, Ints]:
    """Return what each trial's parent adds to the score, and in how many rows both were observed.

    `filled` is `observed` with imputed cells, which serve for the other parents. If missing values
    leave too few rows to tell anything, the gain is 0.
    """
    n_rows = np.full(len(trials), observed.n_rows)
    intervention_rows = observed.intervention_rows() if trials else []
    widths = np.maximum(observed.arity - 1, 1)
    scored = []

    def families() -> Iterator[GivenFamily]:
        for place, (parent, child, others, is_observational) in enumerate(trials):
            further = np.flatnonzero((observed.codes[[parent, child]] == MISSING_CODE).any(axis=0))
            n_rows[place] -= len(further)
            if is_observational:
                further = np.append(further, intervention_rows[parent])
            left_out = np.union1d(intervention_rows[child], further) if len(further) else None
            parents = sorted([*others, parent])
            min_rows = _ROWS_PER_COEFFICIENT * (1 + widths[parents].sum())
            if left_out is None or observed.n_rows - len(left_out) > min_rows:
                scored.append(place)
                yield GivenFamily(child, parents, left_out)
                yield GivenFamily(child, sorted(others), left_out)

    scores = score_families(score, filled, families())
    gains = np.zeros(len(trials))
    with np.errstate(invalid="ignore"):  # a family may be too large to be scored
        gains[scored] = scores[::2] - scores[1::2]
    return gains, n_rows


def arc_evidence(
    score: Score,
    observed: DataMatrix,
    filled: DataMatrix,
    arcs: Ints,
    parents: list[list[int]] | None = None,
) -> ArcEvidence:
    """Weigh each arc of a graph. The tables are as for `parent_gains`.

    If the graph has further arcs, which are not to be weighed, `parents` lists each column's.
    """
    parents = parents or parents_of(arcs, len(observed.arity))
    trials: list[Trial] = []
    firsts = np.zeros(len(arcs), np.int64)  # the place of each arc's first trial
    has_lead = np.zeros(len(arcs), bool)
    for place in np.argsort(arcs[:, 1], kind="stable").tolist():
        parent, child = arcs[place].tolist()
        firsts[place] = len(trials)
        trials.append(Trial(parent, child, [p for p in parents[child] if p != parent]))
        others = sorted({*parents[child], *parents[parent]} - {parent})
        has_shape = score.is_flexible and not observed.arity[[parent, child]].all()
        if has_shape and parent < score.n_nodes and len(others) < MAX_PARENTS:
            has_lead[place] = True
            trials += [Trial(parent, child, others, True), Trial(child, parent, others, True)]
    gains, n_rows = parent_gains(score, observed, filled, trials)
    has_lead &= gains[firsts] != 0
    leads = np.full(len(arcs), np.nan)
    with np.errstate(invalid="ignore"):
        leads[has_lead] = gains[firsts[has_lead] + 1] - gains[firsts[has_lead] + 2]
    leads[np.abs(leads) < _ROUNDING] = 0.0
    return ArcEvidence(gains[firsts], n_rows[firsts], np.where(np.isfinite(leads), leads, np.nan))
