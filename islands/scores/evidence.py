"""What the table says for each arc of a graph, in the rows where both of its ends were observed.

Imputed cells are drawn from the graph itself, so they would vouch for any arc that it has.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.schema.arcs import parents_of
from islands.schema.dataset import MISSING, DataMatrix
from islands.scores.batches import GivenFamily, score_families
from islands.scores.score import Score
from islands.tables.limits import MAX_PARENTS

# With fewer rows than this for each coefficient, a regression fits nearly anything.
_ROWS_PER_COEFFICIENT = 2
_ROUNDING = 1e-4  # nats


class ArcEvidence(NamedTuple):
    losses: Floats  # the score that the graph would lose without each arc
    n_rows: Ints  # in which both of its ends were observed
    # By how much the score prefers the arc to its reversal, when both ends have the other parents
    # of either. Only the shapes of the distributions can tell those two apart. NaN if they cannot.
    shape_leads: Floats


def _left_out(*rows: Ints) -> Ints | None:
    """Return the union of some rows, or None if it is just the first: those are out anyway."""
    return np.unique(np.concatenate(rows)) if any(map(len, rows[1:])) else None


def arc_evidence(score: Score, observed: DataMatrix, filled: DataMatrix, arcs: Ints) -> ArcEvidence:
    """Weigh each arc. `filled` is `observed` with imputed cells, which serve for the other parents.

    An arc whose missing values leave too few rows to tell anything loses nothing.
    """
    n_rows = np.full(len(arcs), observed.n_rows)
    parents = parents_of(arcs, len(observed.arity))
    intervention_rows = observed.intervention_rows()
    widths = np.maximum(observed.arity - 1, 1)
    # For each family that is scored: the arc's place, 0 for its loss or 1 for its lead, and a sign.
    uses: list[tuple[int, int, int]] = []

    def families() -> Iterator[GivenFamily]:
        for place in np.argsort(arcs[:, 1], kind="stable").tolist():
            parent, child = arcs[place].tolist()
            missing = np.flatnonzero((observed.codes[[parent, child]] == MISSING).any(axis=0))
            n_rows[place] -= len(missing)
            left_out = _left_out(intervention_rows[child], missing)
            min_rows = _ROWS_PER_COEFFICIENT * (1 + widths[parents[child]].sum())
            if left_out is not None and observed.n_rows - len(left_out) <= min_rows:
                continue
            uses.extend([(place, 0, 1), (place, 0, -1)])
            yield GivenFamily(child, parents[child], left_out)
            yield GivenFamily(child, [p for p in parents[child] if p != parent], left_out)
            others = {*parents[child], *parents[parent]} - {parent}
            has_shape = score.is_flexible and not observed.arity[[parent, child]].all()
            if has_shape and parent < score.n_nodes and len(others) < MAX_PARENTS:
                for sign, (cause, effect) in ((1, (parent, child)), (-1, (child, parent))):
                    left_out = _left_out(
                        intervention_rows[effect], intervention_rows[cause], missing
                    )
                    uses.extend([(place, 1, sign), (place, 1, -sign)])
                    yield GivenFamily(effect, sorted({*others, cause}), left_out)
                    yield GivenFamily(effect, sorted(others), left_out)

    scores = score_families(score, filled, families())
    places, measures, signs = np.array(uses, np.int64).reshape(-1, 3).T
    totals = np.zeros((2, len(arcs)))
    with np.errstate(invalid="ignore"):  # a family may be too large to be scored
        np.add.at(totals, (measures, places), signs * scores)
    losses, leads = totals
    leads[np.abs(leads) < _ROUNDING] = 0.0
    has_lead = np.isin(np.arange(len(arcs)), places[measures == 1]) & np.isfinite(leads)
    return ArcEvidence(losses, n_rows, np.where(has_lead, leads, np.nan))
