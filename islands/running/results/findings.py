"""The parameters of a learned graph, and the evidence for each arc and the size of its effect."""

from functools import cached_property
from typing import Any

import numpy as np

from islands.causal.arc_effects import Effect
from islands.causal.hidden_causes import PagSearch
from islands.common.errors import InputError
from islands.data.schema.arcs import Arc, parents_of
from islands.learning.compiling.compiler import Compiler
from islands.learning.factors.loadings import loadings_of
from islands.learning.fitting import (
    network_of,
    refuse_large_tables,
)
from islands.learning.sampling.rows import CLEAR_GAIN, described_sample
from islands.learning.scores.evidence import Tables
from islands.model.graphs.orientations import Link
from islands.model.graphs.pag import ARROW
from islands.model.network import Network
from islands.running.results.fitted_graph import ArcRow, FittedGraph
from islands.running.tasks.given import FitRecord
from islands.running.tasks.record import CsvContent, Record

_ARC_COLUMNS = ("score_lost", "rows", *Effect._fields, "shape_lead")
_IDENTITY = "an identity, not a finding: the two columns are tied by their definition"


def header(record: Record, assessment: Record) -> list[str]:
    """Return the header of `effects.csv`, with the columns that the record `assessment` adds."""
    prior = ["prior"] if record.problem.knowledge.prior else []
    return [*record.arc_header, *_ARC_COLUMNS, *prior, *assessment.arc_columns]


def loadings(record: Record) -> CsvContent:
    """Return the content of `factors.csv`, with a row for each variable that factors act on."""
    problem = record.problem
    stated = problem.stated
    names = problem.dataset.names
    rows = []
    if problem.factors.number:
        values = np.array([problem.dataset.data.columns()[own] for own in problem.factors.columns])
        wanted = problem.wanted_factors._replace(children=problem.factors.children)
        slopes = loadings_of(stated.score, stated.data, record.arcs, wanted, values)
        of_name = dict(zip([names[node] for node in wanted.children], slopes.tolist(), strict=True))
        in_order = (variable.name for variable in problem.dataset.in_file_order)
        rows = [(name, *of_name[name]) for name in in_order if name in of_name]
    return CsvContent(("variable", *names[problem.factors.first_column :]), rows)


class Findings:
    """What a record's graph says about its table. Each part is computed when first needed."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._score = record.problem.score
        self.parents = parents_of(record.arcs, len(self._score.arity))

    def _fitted_to(self, tables: Tables) -> FittedGraph:
        parents = parents_of(self._record.network_arcs, len(self._score.arity))
        return FittedGraph(tables, self._record.problem.dataset.variables, parents)

    @cached_property
    def _whole(self) -> FittedGraph:
        record = self._record
        observed = record.problem.dataset.data
        filled = record.data if record.problem.imputation else observed
        return self._fitted_to(Tables(self._score, observed, filled))

    @cached_property
    def described(self) -> FittedGraph:
        """The graph that is described: fitted to all the rows, or to a tall table's sample."""
        sample = described_sample(self._whole.tables)
        return self._fitted_to(sample) if sample else self._whole

    def network(self) -> Network:
        """Return the fitted network, or raise InputError if a probability table is too large."""
        variables = self._record.problem.dataset.variables
        refuse_large_tables(variables, self._score, self.parents)
        return network_of(variables, list(filter(None, self._whole.families)))

    @cached_property
    def network_without_arcs(self) -> Network:
        """The fitted model in which all variables are independent."""
        variables = self._record.problem.dataset.variables
        nodes = range(len(variables))
        return network_of(variables, self._whole.fitter.families(nodes, [[] for _ in nodes]))

    def _arc_rows(self) -> dict[Link, ArcRow]:
        """Describe each arc. Those that a tall table's sample leaves in doubt take all the rows."""
        arcs = self._record.arcs
        identities = self._record.problem.identities.pairs
        rows = self.described.arc_rows(arcs, identities)
        if self.described is not self._whole:
            scale = self._score.n_rows / self.described.tables.score.n_rows
            clear = {
                link: row._replace(score_lost=scale * row.score_lost)
                for link, row in rows.items()
                if row.score_lost is not None and row.score_lost > CLEAR_GAIN
            }
            is_open = np.array(
                [link not in clear and link not in identities for link in rows], bool
            )
            rows |= clear | self._whole.arc_rows(arcs[is_open], identities)
        for link in rows.keys() & identities:
            rows[link] = ArcRow(None, rows[link].rows, Effect(meaning=_IDENTITY), None)
        return rows

    @cached_property
    def _rows(self) -> dict[Arc, tuple[Any, ...]]:
        """The values of `_ARC_COLUMNS` for each arc, in descending order of the score lost."""
        names = self._record.problem.dataset.names
        ranked = sorted(
            self._arc_rows().items(),
            key=lambda item: np.inf if item[1].score_lost is None else -item[1].score_lost,
        )
        return {
            (names[parent], names[child]): (row.score_lost, row.rows, *row.effect, row.shape_lead)
            for (parent, child), row in ranked
        }

    def _pag_search(self) -> PagSearch:
        record = self._record
        problem = record.problem
        if isinstance(record, FitRecord):
            raise InputError("a PAG needs a graph that was learned, and this one was given to fit")
        if record.score is None:
            raise InputError("the run has no network yet. Resume it")
        Compiler(self._score, None).scoring()
        return PagSearch(
            self._whole.tables,
            record.arcs,
            problem.knowledge,
            problem.identities.pairs,
            problem.factors.columns,
        )

    def is_bidirected(self, arc: tuple[int, int]) -> bool:
        """Return whether the PAG says that the ends of an arc only share a hidden cause."""
        ends = (self._record.problem.dataset.names[end] for end in arc)
        return self._pag_search().may_be_bidirected(arc) and (*ends, ARROW, ARROW) in self.pag_edges

    @cached_property
    def pag_edges(self) -> list[tuple[str, str, str, str]]:
        """The PAG as (one end, the other, the mark at each), with the ends as the DAG has them."""
        record = self._record
        problem = record.problem
        marks = self._pag_search().run().marks
        names = problem.dataset.names
        arcs = ((a, b) for a, b in record.arcs.tolist() if b in marks[a])
        return sorted((names[a], names[b], marks[b][a], marks[a][b]) for a, b in arcs)

    @property
    def pag(self) -> CsvContent:
        """The content of `pag.csv`."""
        record = self._record
        rows = [(*record.arc_cells(edge[:2]), *edge[2:]) for edge in self.pag_edges]
        return CsvContent((*record.arc_header, "from_mark", "to_mark"), rows)

    @cached_property
    def _priors(self) -> dict[Arc, dict[str, float | None]]:
        """The column `prior` for each arc, if the run has a prior."""
        record = self._record
        if not (prior := record.problem.knowledge.prior):
            return {}
        names = record.problem.dataset.names
        listed = zip(record.arcs.tolist(), prior.of_arcs(record.arcs).tolist(), strict=True)
        return {
            (names[parent], names[child]): {"prior": None if np.isnan(value) else value}
            for (parent, child), value in listed
        }

    def arc_facts(self, assessment: Record) -> dict[Arc, dict[str, Any]]:
        """Return each arc's row of `effects.csv`, beginning with the best supported arc.

        `assessment` supplies further columns, such as a bootstrap's strengths. It is the graph's
        own record, or that of another run on the same table.
        """
        statistics = assessment.arc_statistics()
        defaults = dict(assessment.arc_columns)
        return {
            arc: dict(zip(_ARC_COLUMNS, row, strict=True))
            | self._priors.get(arc, {})
            | statistics.get(arc, defaults)
            for arc, row in self._rows.items()
        }
