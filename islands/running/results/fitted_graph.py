"""A graph's families, fitted to one table, and what that table says of each arc."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from islands.causal.arc_effects import Effect, effect_of
from islands.data.schema.dataset import Variable
from islands.learning.compiling.compiler import Compiler
from islands.learning.fitting import MAX_PROBABILITIES, Fitter, table_size
from islands.learning.scores.evidence import Tables, arc_evidence
from islands.model.families.family import Family
from islands.model.families.uncertainty import Uncertainty
from islands.model.graphs.orientations import Link


class ArcRow(NamedTuple):
    """What `effects.csv` says of an arc."""

    score_lost: float | None  # None for an identity, or a family that is too large to be scored
    rows: int
    effect: Effect
    shape_lead: float | None


def _if_finite(value: float) -> float | None:
    return value if np.isfinite(value) else None


class FittedGraph:
    """Each family is fitted when it is first needed. `parents` lists those of each column."""

    def __init__(self, tables: Tables, variables: list[Variable], parents: list[list[int]]) -> None:
        self.tables = tables
        self._variables = variables
        self._parents = parents
        self._families: dict[int, Family | None] = {}

    @cached_property
    def fitter(self) -> Fitter:
        """The object that fits a variable's distribution given its parents."""
        score, observed, filled = self.tables
        if not score.arity.all():
            Compiler(score, None).scoring()  # the kernel that scores a regression also fits it
        return Fitter(score, filled, observed)

    def _fit(self, nodes: Iterable[int]) -> None:
        new = sorted(set(nodes) - self._families.keys())
        fittable = {
            node: self._parents[node]
            for node in new
            if table_size(self.tables.score, node, self._parents[node]) <= MAX_PROBABILITIES
        }
        fitted = zip(fittable, self.fitter.families(fittable, fittable.values()), strict=True)
        self._families |= dict.fromkeys(new) | dict(fitted)

    @cached_property
    def families(self) -> list[Family | None]:
        """Each variable's fitted family, or None if its probability table would be too large."""
        nodes = range(len(self._parents))
        self._fit(nodes)
        return [self._families[node] for node in nodes]

    def uncertainty(self, node: int) -> Uncertainty:
        """Return the sampling distribution of the parameters of a node's fitted family."""
        family = self._families[node]
        assert family
        return self.fitter.uncertainty(node, family)

    def _effects(self, wanted: set[Link]) -> dict[Link, Effect]:
        """Describe each arc whose child could be fitted."""
        children = sorted({child for _, child in wanted})
        self._fit(children)
        effects = {}
        for child in children:
            if family := self._families[child]:
                errors = self.uncertainty(child)
                for parent in self._parents[child]:
                    if (parent, child) in wanted:
                        effects[parent, child] = effect_of(
                            self.fitter, self._variables, family, errors, parent, child
                        )
        return effects

    def arc_rows(self, arcs: Ints, without_effect: Collection[Link]) -> dict[Link, ArcRow]:
        """Weigh some of the graph's arcs, and describe the effects of all but those named."""
        Compiler(self.tables.score, None).scoring()
        links = [(parent, child) for parent, child in arcs.tolist()]
        effects = self._effects({link for link in links if link not in without_effect})
        evidence = (own.tolist() for own in arc_evidence(*self.tables, arcs, self._parents))
        return {
            link: ArcRow(_if_finite(loss), n_rows, effects.get(link, Effect()), _if_finite(lead))
            for link, loss, n_rows, lead in zip(links, *evidence, strict=True)
        }
