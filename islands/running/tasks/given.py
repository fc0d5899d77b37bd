"""The record of a graph that the user gave, which was fitted and tested with no search."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.causal.missing_arcs import missing_arcs
from islands.data.schema.arcs import Arc, parents_of
from islands.learning.scores.evidence import arc_evidence
from islands.running.tasks.record import CsvContent, Record

MISSING_ARC = "missing"
UNSUPPORTED_ARC = "unsupported"
_WEAK = "weak"
_SUPPORTED = "supported"
_UNTESTED = "untested"
_VERDICTS = (
    MISSING_ARC,
    UNSUPPORTED_ARC,
    _WEAK,
    _SUPPORTED,
    _UNTESTED,
)  # in the order of tests.csv


class ArcTest(NamedTuple):
    """What the data say of an arc that the graph has or lacks."""

    arc: Arc
    verdict: str
    evidence: float | None  # the score with the arc less the score without it
    rows: int

    @property
    def is_objection(self) -> bool:
        """Whether the data speak against the graph here."""
        return self.verdict in (MISSING_ARC, UNSUPPORTED_ARC)


@dataclass
class FitRecord(Record):
    """The record of `fit`."""

    kind = "fit"
    work_unit = "test"
    result_file = "tests.csv"

    # Rows of (parent, child, the rows in which both were observed): the graph's own arcs, and then
    # those that it lacks.
    tested: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    evidence: Floats = field(default_factory=lambda: np.zeros(0))  # for each; NaN if there is none

    def test(self) -> None:
        """Weigh each arc of the graph, and find the arcs that it lacks."""
        problem = self.problem
        tables = problem.dataset.data, self.data
        parents = parents_of(self.scored_arcs, len(problem.score.arity))
        losses, n_rows, _ = arc_evidence(problem.score, *tables, self.arcs, parents)
        identities = problem.identities.pairs
        is_identity = np.array([tuple(arc) in identities for arc in self.arcs.tolist()], bool)
        losses[is_identity | ~np.isfinite(losses) | (losses == 0)] = np.nan
        lacking = missing_arcs(problem.score, *tables, self.scored_arcs, problem.search_knowledge)
        rows = np.array([(arc.parent, arc.child, arc.n_rows) for arc in lacking], np.int64)
        self.tested = np.vstack((np.column_stack((self.arcs, n_rows)), rows.reshape(-1, 3)))
        self.evidence = np.append(losses, [arc.gain for arc in lacking])

    def _verdict(self, place: int, evidence: float) -> str:
        if place >= len(self.arcs):
            return MISSING_ARC
        if np.isnan(evidence):
            return _UNTESTED
        if evidence > 0:
            return _SUPPORTED
        # An arc's own penalty pays for choosing it among all pairs, and this one was not so chosen.
        return _WEAK if evidence > -self.problem.score.penalties.per_arc else UNSUPPORTED_ARC

    @property
    def tests(self) -> list[ArcTest]:
        """The tests, beginning with the strongest evidence against the graph."""
        names = self.problem.dataset.names
        tests = []
        n_arcs = len(self.arcs)
        for place in (*np.argsort(self.evidence[:n_arcs]), *range(n_arcs, len(self.tested))):
            parent, child, n_rows = self.tested[place].tolist()
            evidence = self.evidence[place].item()
            figure = None if np.isnan(evidence) else evidence
            arc = names[parent], names[child]
            tests.append(ArcTest(arc, self._verdict(place, evidence), figure, n_rows))
        return sorted(tests, key=lambda test: _VERDICTS.index(test.verdict))

    @property
    def work_done(self) -> int:
        return len(self.tested)

    def result_content(self) -> CsvContent:
        rows = [(*self.arc_cells(test.arc), *test[1:]) for test in self.tests]
        return CsvContent((*self.arc_header, *ArcTest._fields[1:]), rows)
