"""The parameters of a learned graph, and the evidence for each arc and the size of its effect."""

from functools import cached_property
from typing import Any

import numpy as np

from islands.causal.arc_effects import Effect, effect_of
from islands.causal.hidden_causes import PagSearch
from islands.common.errors import InputError
from islands.data.schema.arcs import Arc, parents_of
from islands.learning.factors.loadings import loadings_of
from islands.learning.fitting import (
    MAX_PROBABILITIES,
    Fitter,
    network_of,
    refuse_large_tables,
    table_size,
)
from islands.learning.scores.evidence import arc_evidence
from islands.learning.warm_up import Compiler
from islands.model.families.family import Family
from islands.model.families.uncertainty import Uncertainty
from islands.model.graphs.pag import ARROW
from islands.model.network import Network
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
        self._compiler = Compiler(self._score, None)
        self.parents = parents_of(record.arcs, len(self._score.arity))
        self._with_factors = parents_of(record.network_arcs, len(self._score.arity))

    @cached_property
    def fitter(self) -> Fitter:
        """The object that fits a variable's distribution given its parents."""
        if not self._score.arity.all():
            self._compiler.scoring()  # the kernel that scores a regression also fits it
        return Fitter(self._score, self._record.data, self._record.problem.dataset.data)

    @cached_property
    def families(self) -> list[Family | None]:
        """Each variable's fitted family, or None if its probability table would be too large."""
        fittable = {
            node: parents
            for node, parents in enumerate(self._with_factors)
            if table_size(self._score, node, parents) <= MAX_PROBABILITIES
        }
        fitted = dict(zip(fittable, self.fitter.families(fittable, fittable.values()), strict=True))
        return [fitted.get(node) for node in range(len(self.parents))]

    def network(self) -> Network:
        """Return the fitted network, or raise InputError if a probability table is too large."""
        variables = self._record.problem.dataset.variables
        refuse_large_tables(variables, self._score, self.parents)
        return network_of(variables, list(filter(None, self.families)))

    @cached_property
    def network_without_arcs(self) -> Network:
        """The fitted model in which all variables are independent."""
        variables = self._record.problem.dataset.variables
        nodes = range(len(variables))
        return network_of(variables, self.fitter.families(nodes, [[] for _ in nodes]))

    def uncertainty(self, node: int) -> Uncertainty:
        """Return the sampling distribution of the parameters of a node's fitted family."""
        family = self.families[node]
        assert family
        return self.fitter.uncertainty(node, family)

    def _effects(self) -> dict[tuple[int, int], Effect]:
        """Describe each arc whose child could be fitted."""
        problem = self._record.problem
        variables = problem.dataset.variables
        effects = dict.fromkeys(problem.identities.pairs, Effect(meaning=_IDENTITY))
        for child, family in enumerate(self.families):
            parents = [p for p in self.parents[child] if (p, child) not in effects]
            if family and parents:
                errors = self.uncertainty(child)
                for p in parents:
                    effects[p, child] = effect_of(self.fitter, variables, family, errors, p, child)
        return effects

    @cached_property
    def _rows(self) -> dict[Arc, tuple[Any, ...]]:
        """The values of `_ARC_COLUMNS` for each arc, in descending order of the score lost."""
        record = self._record
        dataset = record.problem.dataset
        rows = {}
        self._compiler.scoring()
        losses, n_rows, leads = arc_evidence(
            self._score, dataset.data, record.data, record.arcs, self._with_factors
        )
        identities = record.problem.identities.pairs
        is_identity = np.array([tuple(arc) in identities for arc in record.arcs.tolist()], bool)
        losses = np.where(is_identity, -np.inf, losses)  # identities come last, with no figure
        effects = self._effects()
        for place in np.argsort(-losses, kind="stable").tolist():
            parent, child = record.arcs[place].tolist()
            effect = effects.get((parent, child), Effect())
            arc = dataset.variables[parent].name, dataset.variables[child].name
            # A required family may be too large to be scored.
            loss = losses[place].item() if np.isfinite(losses[place]) else None
            has_lead = np.isfinite(leads[place]) and not is_identity[place]
            lead = leads[place].item() if has_lead else None
            rows[arc] = (loss, n_rows[place].item(), *effect, lead)
        return rows

    def _pag_search(self) -> PagSearch:
        record = self._record
        problem = record.problem
        if isinstance(record, FitRecord):
            raise InputError("a PAG needs a graph that was learned, and this one was given to fit")
        if record.score is None:
            raise InputError("the run has no network yet. Resume it")
        self._compiler.scoring()
        return PagSearch(
            self._score,
            problem.dataset.data,
            record.data,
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
