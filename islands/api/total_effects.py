"""Ask a run for a total effect, and lay the answers out as a frame."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bncore.arrays import Ints
from islands.api.statements import ConditionReader
from islands.causal.estimation import Estimator
from islands.causal.levels import usual_levels
from islands.causal.pathway import Question
from islands.causal.total_effects import MAX_ANSWERS, TooManyAnswersError, TotalEffect, TotalEffects
from islands.causal.wording import extrapolation_notes, level_text
from islands.common.errors import InputError
from islands.common.settings import name_list, parse_value, whole
from islands.common.units import counted
from islands.data.schema.timing import lagged_name
from islands.data.tables.limits import MAX_LAGS
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.orientations import EquivalenceClass
from islands.running.results.findings import Findings
from islands.running.runtime.progress import FINISHED
from islands.running.tasks.bootstrap import BootstrapRecord
from islands.running.tasks.given import FitRecord
from islands.running.tasks.record import Record

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_REPLICATES = 200  # more would add time, and next to no precision


def _listed(given: Any) -> list[Any]:
    """Return the items of a list, of a text with commas, or of a single value."""
    if isinstance(given, str):
        return list(name_list(given))
    return list(given) if isinstance(given, Iterable) else [given]


class EffectQuestions:
    """Answers questions about total effects in one run, and keeps the families that it fits."""

    def __init__(self, record: Record, findings: Findings, assessment: Record) -> None:
        self._record = record
        self._dataset = dataset = record.problem.dataset
        factors = record.problem.factors
        self._reader = ConditionReader(
            dataset.without_copies(), dataset.names[factors.first_column :]
        )
        self._columns = findings.fitter.columns
        names = dataset.names
        undirected = record.structure().undirected
        graphs = self._class_of(record.arcs, lambda a, b: (names[a], names[b]) not in undirected)
        replicates = []
        # An older release kept no replicate's graph, but its consensus is a network like any other.
        is_consensus = assessment is record and record.progress.status == FINISHED
        if isinstance(assessment, BootstrapRecord) and (len(assessment.graphs) or not is_consensus):
            is_fixed = assessment.problem.knowledge.fixer()
            found = assessment.replicate_arcs()[:_MAX_REPLICATES]
            replicates = [self._class_of(arcs, is_fixed) for arcs in found]
        self._n_replicates = len(replicates)
        estimator = Estimator(findings.fitter, dataset)
        self._layout = dataset.layout
        self._effects = TotalEffects(
            estimator, self._layout, set(factors.children.tolist()), graphs, replicates
        )

    def _class_of(self, arcs: Ints, is_fixed: Any) -> EquivalenceClass:
        """Return the DAGs that are like one. A derived column stays a child of its sources."""
        identities = self._record.problem.identities.pairs
        pairs = [(parent, child) for parent, child in arcs.tolist()]
        undirected = reversible_arcs(pairs, lambda *arc: arc in identities or is_fixed(*arc))
        return EquivalenceClass(pairs, undirected)

    def _levels(self, cause: int, values: Any) -> tuple[float, ...]:
        variable = self._dataset.variables[cause]
        if values is None:
            states = range(len(variable.states))
            levels = tuple(states or usual_levels(self._columns[cause]))
        else:
            levels = tuple(self._reader.level(cause, own, "--values") for own in _listed(values))
        if len(set(levels)) < max(len(levels), 2):
            if values is None:
                raise InputError(f"{variable.name!r} is constant, so it has no effect to estimate")
            raise InputError("--values takes two or more different values, with the baseline first")
        return levels

    def _lags(self, named_lag: int, lags: Any) -> list[int]:
        n_lags = self._dataset.timing.n_lags
        if lags is None:
            return [named_lag] if named_lag else list(range(n_lags + 1))
        if not n_lags:
            raise InputError("--lags needs a network with lags, and this one has none")
        if named_lag:
            raise InputError("give the lag in the cause's name or in --lags, not in both")
        if not (listed := _listed(lags)):
            raise InputError("--lags needs at least one lag")
        return [parse_value("lags", lag, whole(0, MAX_LAGS)) for lag in listed]

    def _questions(self, cause: Any, outcome: Any, values: Any, lags: Any) -> list[Question]:
        named = self._reader.node(cause, "the cause")
        named_lag = self._reader.layout.lag(named)
        source = self._reader.layout.variable(named)
        target = self._reader.node(outcome, "the outcome")
        if target >= self._dataset.n_nodes:
            raise InputError("the outcome is in the present step: give the lag to the cause")
        levels = self._levels(source, values)
        chosen = [lag for lag in self._lags(named_lag, lags) if lag or source != target]
        if not chosen:
            raise InputError(f"{outcome!r} is both the cause and the outcome")
        return [Question(source, target, lag, levels) for lag in chosen]

    def _name(self, node: int, question: Question) -> str:
        unrolled = self._layout.unrolled(1 + question.lag)
        present = self._layout.column(unrolled.variable(node))
        return lagged_name(self._dataset.names[present], unrolled.lag(node))

    def _directions(self, answer: TotalEffect) -> str:
        names = self._dataset.names
        return " or ".join(
            ", ".join(f"{names[parent]} -> {names[child]}" for parent, child in assumed)
            for assumed in answer.directions
        )

    def _rows(self, question: Question, answer: TotalEffect, is_per_unit: bool) -> Iterator[Any]:
        """Yield a row for each contrast and state. A binary outcome needs only its last state."""
        cause = self._dataset.variables[question.cause]
        outcome = self._dataset.variables[question.outcome]
        baseline, *levels = question.levels
        adjustment = answer.adjustment
        names = adjustment and sorted(self._name(node, question) for node in adjustment)
        states = list(enumerate(outcome.states or [None]))
        for contrast, level in enumerate(levels):
            ends = [cause.states[int(own)] if cause.states else own for own in (baseline, level)]
            start, end = (level_text(cause, own) for own in (baseline, level))
            step = f"from {cause.name} = {start} to {end}"
            if is_per_unit:
                step = f"per unit of {cause.name}, from {start} to {end}"
            for output, state in states[-1:] if len(states) == 2 else states:
                figures = np.array(
                    [answer.estimate, answer.low, answer.high, answer.simulation_error]
                )
                figures = figures[:, contrast, output] / (level - baseline if is_per_unit else 1)
                quantity = outcome.name if state is None else f"P({outcome.name} = {state})"
                yield {
                    "lag": question.lag,
                    "baseline": ends[0],
                    "level": ends[1],
                    "state": state,
                    **dict(zip(("estimate", "low", "high"), figures.tolist(), strict=False)),
                    "adjust_for": None if adjustment is None else list(names or ()),
                    "directions": self._directions(answer),
                    "strength": answer.strength,
                    "simulation_error": figures[-1].item(),
                    "meaning": f"change in {quantity} {step}",
                }

    def _assumption(self) -> str:
        line = "Assumes that the arcs are causal, and that no common cause is unmeasured"
        if self._layout.factors:
            line += " but the hidden factors, whose estimated values count as measured"
        if self._n_replicates:
            graphs = counted(self._n_replicates, "bootstrap graph")
            return f"{line}; the intervals include the doubt among {graphs}."
        if isinstance(self._record, FitRecord):
            return f"{line}; the intervals take the given graph as true."
        if isinstance(self._record, BootstrapRecord):
            return f"{line}; this bootstrap kept no graphs, so its consensus is taken as true."
        return f"{line}; without a bootstrap, the intervals take the learned graph as true."

    def _notes(
        self, frame: "DataFrame", question: Question, answers: list[list[TotalEffect]]
    ) -> list[str]:
        notes = [self._assumption()]
        cause = self._dataset.variables[question.cause]
        column = self._columns[question.cause]
        is_within = column.min() <= min(question.levels) and max(question.levels) <= column.max()
        if not (cause.states or is_within):
            notes += extrapolation_notes([cause.name])
        if any(len(possible) > 1 for possible in answers):
            notes.append(
                "The data leave directions open that change the answer, so each possible one is "
                "given. --tiers or --require settles them."
            )
        if not any(answer.has_path for possible in answers for answer in possible):
            notes.append("The graph has no directed path from the cause to the outcome.")
        if error := frame["simulation_error"].max():
            notes.append(
                f"The estimates are sampled, with a standard error of at most {error:.2g}."
            )
        return notes

    def effect(self, cause: Any, outcome: Any, values: Any, lags: Any, seed: Any) -> "DataFrame":
        """Return the frame that `Result.effect` describes."""
        import pandas as pd

        from islands.api.answers import with_notes

        questions = self._questions(cause, outcome, values, lags)
        seed = parse_value("seed", seed, whole(0))
        try:
            answers = [self._effects.answers(question, seed) for question in questions]
        except TooManyAnswersError:
            raise InputError(
                f"so many arcs at {cause!r} have no known direction that there are over "
                f"{MAX_ANSWERS} possible answers. Direct some by --tiers or --require, or give "
                "your own graph to `fit`"
            ) from None
        variables = self._dataset.variables
        is_per_unit = values is None and not variables[questions[0].cause].states
        frame = pd.DataFrame(
            row
            for question, possible in zip(questions, answers, strict=True)
            for answer in possible
            for row in self._rows(question, answer, is_per_unit)
        )
        if not np.isfinite(frame[["estimate", "low", "high"]]).all(axis=None):
            raise InputError(f"the fitted model gives {outcome!r} no finite mean at these values")
        is_unused = {
            "lag": not self._dataset.timing.n_lags,
            "state": not variables[questions[0].outcome].states,
            "strength": not self._n_replicates,
        }
        frame = frame.drop(columns=[name for name in is_unused if is_unused[name]])
        return with_notes(frame, self._notes(frame, questions[0], answers))
