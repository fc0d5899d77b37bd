"""Find the PAG of a table from its learned DAG, in the manner of FCIT (Ramsey and others 2025).

A DAG explains a hidden common cause by extra arcs, which close triangles. The ends of such an arc
are independent given the child's other parents, once the colliders among those are left out. So
each arc of a triangle is tested in that way, and the rest of the DAG's independences are kept.

The tests use the run's own score, without the penalty that pays for choosing an arc among all.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, compress

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.penalties import parameter_penalty
from islands.data.knowledge.knowledge import Knowledge
from islands.learning.sampling.rows import CLEAR_GAIN, described_sample
from islands.learning.scores.evidence import Tables, Trial, parent_gains
from islands.model.graphs.orientations import Link
from islands.model.graphs.pag import (
    ARROW,
    TAIL,
    Pag,
    Separators,
    orient_colliders,
    propagate,
    skeleton,
)

_MAX_LEFT_OUT = 3
_MAX_SUSPECTS = 6  # with more possible colliders than this, they are left out only one at a time
_CLEAR_EVIDENCE = 3.0  # nats

Triple = tuple[int, int, int]  # (one end, the middle, the other end)


def suspects(arcs: Collection[Link]) -> Iterator[tuple[Link, list[int]]]:
    """Yield each arc of a triangle, with the child's other parents that its parent adjoins."""
    near = skeleton(arcs).marks
    parents = Separators(arcs).parents
    for parent, child in arcs:
        if shared := parents[child] & near[parent].keys():
            yield (parent, child), sorted(shared)


class _Triples:
    """The `Evidence` of the separators, less the triples that are in doubt."""

    def __init__(self, separators: Separators[int], identities: Collection[Link]) -> None:
        self._separators = separators
        self._identities = identities
        self.doubtful: set[Triple] = set()
        self.relied_on: set[Triple] = set()  # the non-colliders that a rule has asked for

    def _ordered(self, one: int, middle: int, other: int) -> Triple:
        """Return a triple with the end that is later in the DAG last."""
        first, last = sorted((one, other), key=lambda end: (self._separators.rank[end], end))
        return first, middle, last

    def _is_trusted(self, triple: Triple) -> bool:
        is_tied = any(pair in self._identities for pair in combinations(triple, 2))
        return not is_tied and triple not in self.doubtful

    def is_collider(self, one: int, middle: int, other: int) -> bool:
        is_found = self._separators.is_collider(one, middle, other)
        return is_found and self._is_trusted(self._ordered(one, middle, other))

    def is_non_collider(self, one: int, middle: int, other: int) -> bool:
        triple = self._ordered(one, middle, other)
        if is_found := self._separators.is_non_collider(*triple) and self._is_trusted(triple):
            self.relied_on.add(triple)
        return is_found

    def doubt_contradictions(self, pag: Pag[int]) -> None:
        """Doubt the colliders from tests that would make a collider of a triple that is none."""
        separators = self._separators
        tested = {m for a, b in separators.found for m in pag.marks[a].keys() & pag.marks[b].keys()}
        for middle in tested:
            pairs = [(a, b) for a, b in combinations(pag.marks[middle], 2) if not pag.mark(a, b)]
            colliders = {(a, b) for a, b in pairs if separators.is_collider(a, middle, b)}
            heads = set().union(*colliders)
            if any(heads.issuperset(pair) for pair in pairs if pair not in colliders):
                own = (pair for pair in colliders if frozenset(pair) in separators.found)
                self.doubtful.update(self._ordered(a, middle, b) for a, b in own)


class PagSearch:
    """The search for one table's PAG. The columns of hidden `factors` count as measured."""

    def __init__(
        self,
        tables: Tables,
        arcs: Ints,
        knowledge: Knowledge,
        identities: Collection[Link],
        factors: range,
    ) -> None:
        self._score = score = tables.score
        self._tables = tables
        self._sample = described_sample(tables)
        self._arcs = [(parent, child) for parent, child in arcs.tolist()]
        self._knowledge = knowledge
        self._required = {(parent, child) for parent, child in knowledge.required.tolist()}
        self._identities = identities
        self._factors = factors
        self._separators = Separators(self._arcs)
        # The past comes before the present, whatever the arcs allow.
        self._separators.rank.update(dict.fromkeys(range(score.n_nodes, len(score.arity)), -1))

    def _gains(self, tables: Tables, trials: list[Trial]) -> Floats:
        """Return each trial's gain. The factors are held fixed wherever they may act."""
        arity = self._score.arity
        complete = [
            trial
            if arity[[trial.parent, trial.child, *trial.others]].all()
            else trial._replace(others=[*trial.others, *self._factors])
            for trial in trials
        ]
        return parent_gains(*tables, complete)[0]

    def _evidence(self, trials: list[Trial], needs_all_rows: bool) -> Floats:
        """Return about the log Bayes factor for each dependence, which is inf if it is unknown.

        A tall table's sample serves for those that are clear in it, or for all if that is enough.
        """
        gains = self._gains(self._sample or self._tables, trials)
        if self._sample and needs_all_rows:
            is_open = ~(gains > CLEAR_GAIN)
            gains[is_open] = self._gains(self._tables, list(compress(trials, is_open)))
        return np.where(np.isfinite(gains), gains + self._score.penalties.per_arc, np.inf)

    def _separate(self, size: int, beside: Link | None = None) -> None:
        """Note the arcs whose ends are independent when so many of their suspects are left out.

        With `beside`, only the other arcs into its child are tested, with its parent left out.
        """
        found = self._separators.found
        trials = [
            Trial(*arc, sorted(self._separators.parents[arc[1]] - {arc[0], *left_out}))
            for arc, shared in suspects(self._arcs)
            if frozenset(arc) not in found and (size == 1 or len(shared) <= _MAX_SUSPECTS)
            if arc not in self._required and arc not in self._identities
            for left_out in combinations(shared, size)
            if not beside or (arc[1] == beside[1] and beside[0] in left_out)
        ]
        evidence = self._evidence(trials, needs_all_rows=True)
        # Effects may cancel by chance, and the more easily the more are left out.
        penalty = parameter_penalty(self._score.penalties, self._score.n_rows)
        for place in np.argsort(evidence, kind="stable").tolist():
            if evidence[place] < -penalty * (1 - 1 / size):
                found.setdefault(frozenset(trials[place][:2]), trials[place].others)

    def _experiment_marks(self, arcs: list[Link]) -> Iterator[tuple[int, int, str]]:
        """Yield the marks that interventions give, each as (one end, the marked end, the mark).

        A parent that was set is a cause if the rows in which it was set bear the arc out. If they
        speak against it, the two ends just share a cause.
        """
        set_in: dict[int, set[int]] = defaultdict(set)
        for experiment, node in self._knowledge.targets.tolist():
            set_in[node].add(experiment)
        yield from ((*arc, ARROW) for arc in arcs if set_in[arc[0]] != set_in[arc[1]])
        tested = [(parent, child) for parent, child in arcs if set_in[parent] - set_in[child]]
        trials = [
            Trial(
                parent, child, sorted(self._separators.parents[child] - {parent}), is_observational
            )
            for parent, child in tested
            for is_observational in (False, True)
        ]
        gains = self._gains(self._tables, trials)
        with np.errstate(invalid="ignore"):  # a family may be too large to be scored
            leads = gains[::2] - gains[1::2]
        for (parent, child), lead in zip(tested, leads.tolist(), strict=True):
            if abs(lead) > _CLEAR_EVIDENCE:
                yield child, parent, TAIL if lead > 0 else ARROW

    def _known_marks(self, arcs: list[Link]) -> list[tuple[int, int, str]]:
        """Return the marks that prior knowledge, time and interventions give, in that order."""
        marks = []
        for parent, child in arcs:
            if (parent, child) in self._required:
                marks += [(parent, child, ARROW), (child, parent, TAIL)]
            elif self._knowledge.forbids(child, parent):
                marks.append((parent, child, ARROW))
        findings = [arc for arc in arcs if arc not in self._identities]
        return [*marks, *self._experiment_marks(findings)]

    def may_be_bidirected(self, arc: Link) -> bool:
        """Return whether an arc's parent may get an arrowhead, by a few of the search's tests.

        Without experiments that takes a collider at the parent, which shows as an arc into the
        child that is not needed once the parent is left out.
        """
        for size in range(1, _MAX_LEFT_OUT + 1):
            self._separate(size, arc)
        return bool(self._separators.found) or len(self._knowledge.targets) > 0

    def run(self) -> Pag[int]:
        """Return the PAG.

        A tail says that a variable is a cause, and rests on a triple that is no collider. That is
        accepted only if the triple's ends are dependent without its middle. Those triples that the
        rules turn out to need are tested together, and the rules are then applied anew.
        """
        separators = self._separators
        for size in range(1, _MAX_LEFT_OUT + 1):
            self._separate(size)
        arcs = [arc for arc in self._arcs if frozenset(arc) not in separators.found]
        evidence = _Triples(separators, self._identities)
        start = skeleton(arcs)
        for mark in self._known_marks(arcs):
            start.settle(*mark)
        evidence.doubt_contradictions(start)
        orient_colliders(start, evidence)
        tested: set[Triple] = set()
        while True:
            pag = Pag((a, b, start.marks[b][a], start.marks[a][b]) for a, b in arcs)
            propagate(pag, evidence)
            triples = sorted(evidence.relied_on - tested, key=lambda triple: triple[::-1])
            trials = [Trial(a, b, sorted(set(separators(a, b)) - {m})) for a, m, b in triples]
            # A dependence that a sample misses costs only a mark, which stays a circle.
            is_weak = self._evidence(trials, needs_all_rows=False) < 0
            if not is_weak.any():
                return pag
            tested.update(triples)
            evidence.doubtful.update(compress(triples, is_weak))
