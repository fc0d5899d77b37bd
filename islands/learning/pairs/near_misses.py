"""The first stage of the pair scan, which tries the likeliest pairs of parents.

A child's *near misses* are the variables that depend on it most without being worth an arc. The
effects of two parents seldom cancel exactly, so one of the two is often a near miss. Each near miss
is therefore tried with every other variable.
"""

import math

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.pairs.families import score_all_extensions
from bncore.scores.discrete import DiscreteScorer, Formula
from bncore.scores.penalties import Penalties
from bncore.scores.prior import new_arc_prior
from islands.learning.pairs.variables import MAX_STATES

BATCH = 8  # near misses of one child that are tried together, as ranking them takes a pass too

# The screen of all triples meets these again, so they get only a small part of its work.
_MAX_SHARE_OF_SCREEN = 1 / 32
_MAX_SHARE_OF_VARIABLES = 1 / 32  # further down its ranking, a child's near misses are mere chance
_WEIGHT_IF_CONNECTED = 1 / 16  # a variable with arcs is less likely to have two hidden parents
_LIKELIHOOD = Formula(0.0, 0.0, False, Penalties(0.0, 0.0, 0.0))
_NO_PARENTS = np.zeros(0, np.int32)


def batch_work(arity: Ints, n_rows: int) -> float:
    """Return the approximate work of one batch."""
    n_columns = int((arity - 1).clip(0).sum())
    return (BATCH + 1) * (30_000 + n_rows * (2 + n_columns / 500) + 3 * (n_columns + len(arity)))


def plan_batches(arity: Ints, is_isolated: Bools, n_rows: int, screen_work: float) -> Ints:
    """Return rows of (child, number of the batch), the likeliest first.

    A child's near misses are followed to a depth in proportion to its weight.
    """
    children = np.flatnonzero((arity > 1) & (arity <= MAX_STATES))
    weights = np.where(is_isolated[children], 1.0, _WEIGHT_IF_CONNECTED)
    weights /= (arity[children] - 1) ** 2
    n_batches = np.rint(weights * _MAX_SHARE_OF_VARIABLES * len(children) / BATCH).astype(np.int64)
    owners = np.repeat(np.arange(len(children)), n_batches)
    numbers = np.arange(len(owners)) - np.searchsorted(owners, owners)
    affordable = int(_MAX_SHARE_OF_SCREEN * screen_work / batch_work(arity, n_rows))
    order = np.argsort((numbers + 0.5) / weights[owners], kind="stable")[:affordable]
    return np.column_stack((children[owners[order]], numbers[order]))


class NearMisses:
    """Finds the triples of a batch whose synergy passes `thresholds`, as in the screen."""

    def __init__(self, scorer: DiscreteScorer, thresholds: Floats) -> None:
        self._scorer = scorer._replace(formula=_LIKELIHOOD, prior=new_arc_prior())
        self._thresholds = thresholds
        arity = scorer.table.arity
        self._partners = np.flatnonzero((arity > 1) & (arity <= MAX_STATES))
        self._arity = arity[self._partners]
        self._scores = np.zeros(len(arity))

    def _gains(self, child: int, parents: Ints) -> Floats:
        """Return what each partner adds to the log-likelihood, or 0 if it is in the family."""
        before = score_all_extensions(self._scorer, child, parents, self._scores)
        self._scores[child] = before
        self._scores[parents] = before
        return (self._scores[self._partners] - before).clip(0)

    def _ranked(self, child: int, gains: Floats, n_wanted: int) -> Ints:
        """Return the first near misses, as indices of partners, by their p-values."""
        table = self._scorer.table
        freedom = (self._arity - 1) * (table.arity[child] - 1)
        # The normal approximation of Wilson and Hilferty (1931) to a chi-squared variable.
        variance = 2 / (9 * freedom)
        deviates = (np.cbrt(2 * gains / freedom) - 1 + variance) / np.sqrt(variance)
        penalties = freedom * math.log(table.codes.shape[1]) / 2 + math.log(len(table.arity))
        misses = np.flatnonzero((gains > 0) & (gains < penalties))
        if len(misses) > n_wanted:
            cut = np.partition(deviates[misses], -n_wanted)[-n_wanted]
            misses = misses[deviates[misses] >= cut]
        return misses[np.argsort(-deviates[misses], kind="stable")[:n_wanted]]

    def triples(self, child: int, batch: int) -> list[tuple[int, int, int]]:
        """Return the child with each near miss of the batch that has a partner, and its best."""
        alone = self._gains(child, _NO_PARENTS)
        thresholds = self._thresholds[self._scorer.table.arity[child]]
        triples = []
        for miss in self._ranked(child, alone, BATCH * (batch + 1))[BATCH * batch :]:
            parent = self._partners[miss]
            synergy = self._gains(child, np.array([parent], np.int32)) - alone
            excess = synergy - thresholds[self._arity[miss]][self._arity]
            if excess.max() > 0:
                triples.append((child, int(parent), int(self._partners[excess.argmax()])))
        return triples
