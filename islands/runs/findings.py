"""What a run's graph says of its table: the fitted families, and what each arc does."""

from functools import cached_property
from typing import Any

import numpy as np

from islands.graphs.structure import Arc
from islands.models.effects import Effect, effect_of
from islands.models.families import Family
from islands.models.fitting import (
    MOST_PROBABILITIES,
    Fitter,
    model_of,
    refuse_large_tables,
    table_size,
)
from islands.models.model import Model
from islands.schema.arcs import parents_of
from islands.scores.evidence import arc_evidence
from islands.tasks.bootstrap import BootstrapRecord
from islands.tasks.record import Record
from islands.tasks.warm_up import Compiler

_EVIDENCE, _STRENGTH = ("score_lost", "rows"), ("strength", "direction")
_IDENTITY = "an identity, not a finding: the two columns are tied by their definition"


def header(resampled: Record) -> list[str]:
    """Of `effects.csv`. Only a bootstrap has strengths."""
    has_strengths = isinstance(resampled, BootstrapRecord)
    return ["from", "to", *_EVIDENCE, *Effect._fields, *_STRENGTH * has_strengths]


class Findings:
    """Each part is worked out when it is first asked for."""

    def __init__(self, record: Record) -> None:
        self._record, self._score = record, record.problem.score
        self._compiler = Compiler(self._score, None)
        self.parents = parents_of(record.arcs, len(self._score.arity))

    @cached_property
    def fitter(self) -> Fitter:
        has_states = self._score.arity[self._record.arcs] > 0
        if (has_states == [False, True]).all(axis=1).any():
            self._compiler.imputing()  # which has the kernel that fits a logistic family
        return Fitter(self._score, self._record.data, self._record.problem.dataset)

    @cached_property
    def families(self) -> list[Family | None]:
        """None where a table of probabilities would be too large."""
        return [
            self.fitter.family(node, parents)
            if table_size(self._score, node, parents) <= MOST_PROBABILITIES
            else None
            for node, parents in enumerate(self.parents)
        ]

    def model(self) -> Model:
        variables = self._record.problem.dataset.variables
        refuse_large_tables(variables, self._score, self.parents)
        return model_of(variables, list(filter(None, self.families)))

    @cached_property
    def model_without_arcs(self) -> Model:
        variables = self._record.problem.dataset.variables
        return model_of(variables, [self.fitter.family(node, []) for node in range(len(variables))])

    @cached_property
    def _rows(self) -> dict[Arc, tuple[Any, ...]]:
        record, dataset, rows = self._record, self._record.problem.dataset, {}
        self._compiler.scoring()
        losses, n_rows = arc_evidence(self._score, dataset.data, record.data, record.arcs)
        identities = record.problem.identities.pairs
        is_identity = np.array([tuple(arc) in identities for arc in record.arcs.tolist()], bool)
        losses = np.where(is_identity, -np.inf, losses)  # so they come last, with no figure
        for place in np.argsort(-losses, kind="stable").tolist():
            (parent, child), effect = record.arcs[place].tolist(), Effect()
            if is_identity[place]:
                effect = Effect(meaning=_IDENTITY)
            elif family := self.families[child]:
                effect = effect_of(self.fitter, dataset.variables, family, parent, child)
            arc = dataset.variables[parent].name, dataset.variables[child].name
            # A required family may be too large to be scored.
            loss = losses[place].item() if np.isfinite(losses[place]) else None
            rows[arc] = (loss, n_rows[place].item(), *effect)
        return rows

    def arc_facts(self, resampled: Record) -> dict[Arc, dict[str, Any]]:
        """By the names of `header`. The arc that the score would miss most comes first."""
        names, shares = header(resampled)[2:], {row[:2]: row[2:] for row in resampled.strength}
        return {
            arc: dict(zip(names, row + shares.get(arc, (0.0, None)), strict=False))
            for arc, row in self._rows.items()
        }
