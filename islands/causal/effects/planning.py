"""What the graph and the user's knowledge say to adjust for, in each DAG that they allow."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from islands.causal.effects.question import Method, Plan, Question
from islands.common.errors import InputError
from islands.learning.problem import Problem
from islands.model.graphs import identification
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.orientations import EquivalenceClass, Link, Orientation
from islands.model.graphs.reachability import (
    Parents,
    ancestors,
    children_of,
    descendants,
    reached,
)

MAX_ANSWERS = 64
_COMMON_PAST = -1  # a hidden node, for all that makes the values before the cause's step dependent


class Assumption(NamedTuple):
    """What a possible answer takes to be so, beyond what the data and the knowledge settle."""

    arcs: tuple[Link, ...] = ()
    order: Link | None = None  # the cause and the outcome, the earlier one first
    derived: int | None = None  # the member of an identity that follows from the others


class Planner:
    """Plans the answers to questions about one graph, which was either learned or `is_given`."""

    def __init__(self, problem: Problem, arcs: Ints, is_given: bool) -> None:
        self._problem = problem
        self._knowledge = problem.knowledge
        self._names = problem.dataset.names
        self._is_given = is_given
        self._arcs = [(parent, child) for parent, child in arcs.tolist()]
        self._tied = problem.identities.pairs
        is_fixed = self._knowledge.fixer()
        self._undirected = reversible_arcs(self._arcs, is_fixed, self._tied) - self._tied

    def _classes(self, cause: int) -> Iterator[tuple[int | None, EquivalenceClass]]:
        """Yield the class of DAGs for each member that may be derived in the cause's identity."""
        sources = self._problem.identities.sources
        groups = [{node, *own} for node, own in sources.items() if len(own) > 1]
        members = next((own for own in groups if cause in own and not self._is_given), set())
        others = [
            node
            for node in sorted(members - {cause}, key=lambda node: node not in sources)
            if not any(self._knowledge.forbids(source, node) for source in members - {node})
        ]
        if not others:
            yield None, EquivalenceClass(self._arcs, self._undirected)
        for derived in others:
            kept = [
                arc
                for arc in self._arcs
                if not (members.issuperset(arc) and (derived in arc or arc in self._tied))
            ]
            arcs = [*kept, *((source, derived) for source in members - {derived})]
            yield derived if len(others) > 1 else None, EquivalenceClass(arcs, self._undirected)

    def _unrolled(self, dag: Parents, question: Question) -> dict[int, list[int]]:
        """Return the parents of every column, and of the hidden nodes, which are negative."""
        layout = question.layout
        table = self._problem.dataset.layout
        of_factors = set(self._problem.factors.children.tolist())
        causes = self._problem.factors.causes.tolist()
        parents = {
            column: [layout.column(node, layout.lag(column)) for node in causes]
            for column in layout.factors
        }
        parents |= {column: [_COMMON_PAST] for column in layout.past} | {_COMMON_PAST: []}
        for lag in range(layout.n_steps):
            for node in range(layout.n_nodes):
                own = (*dag[node], *(table.factors if node in of_factors else ()))
                parents[layout.column(node, lag)] = [table.moved(p, layout, lag) for p in own]
        for lag in range(layout.n_steps):
            for number, child in self._knowledge.confounded.tolist():
                hidden = _COMMON_PAST - 1 - number * layout.n_steps - lag
                parents[hidden] = []
                parents[table.moved(child, layout, lag)].append(hidden)
        return parents

    def _refuse_later_conditions(self, question: Question, later: Collection[int]) -> None:
        layout = question.layout
        for column in question.given.observed:
            if column in later or layout.lag(column) < question.lag:
                raise InputError(
                    f"--given: {self._names[layout.variable(column)]!r} does not come before the "
                    "cause, so the subgroup would itself depend on the cause or the outcome. If "
                    "it does come before, say so with --tiers"
                )

    def _in_given_graph(self, graph: Parents, question: Question) -> Plan:
        ends = question.cause, question.outcome
        mediators = frozenset(identification.causal_nodes(graph, *ends))
        if not mediators:
            return Plan(Method.GIVEN_GRAPH)
        self._refuse_later_conditions(question, descendants(graph, [question.cause]))
        asked = graph, *ends, {node for node in graph if node < 0}, question.given.observed
        if (adjusted := identification.back_door_set(*asked)) is not None:
            return _adjustment(graph, question, adjusted, mediators)
        for method, find in (
            (Method.INSTRUMENT, identification.instruments),
            (Method.FRONT_DOOR, identification.front_door_set),
        ):
            if found := find(*asked):
                return Plan(method, found.adjusted, found.through, mediators=mediators)
        return Plan(Method.NOT_IDENTIFIED)

    def _required_after(self, nodes: Collection[int]) -> set[int]:
        """Return some nodes, and those that the required arcs put after them."""
        parents = defaultdict(list)
        for parent, child in self._knowledge.required.tolist():
            parents[child].append(parent)
        return descendants(parents, nodes)

    def _only_learned(self, later: set[int], question: Question) -> frozenset[int]:
        """Return the columns of those later nodes that the knowledge would let come first."""
        knowledge = self._knowledge
        cause = question.layout.variable(question.cause)
        ends = [cause] if question.lag else [cause, question.outcome]
        return frozenset(
            question.layout.column(node, question.lag)
            for node in later - self._required_after(ends)
            if not (knowledge.forbids(node, cause) or knowledge.is_later(node, ends[-1]))
        )

    def _is_ruled_out(self, cause: int, outcome: int) -> bool:
        """Return whether the user's knowledge keeps a cause from acting within its own step."""
        knowledge = self._knowledge
        if knowledge.is_later(cause, outcome) or cause in self._required_after([outcome]):
            return True
        if not knowledge.forbids(cause, outcome):
            return False
        return outcome not in reached([cause], knowledge.allowed_children)

    def _moves_factors(self, nodes: set[int]) -> bool:
        """Return whether any of these nodes is a cause of the hidden factors."""
        return not nodes.isdisjoint(self._problem.factors.causes.tolist())

    def _later_nodes(self, found: Orientation, question: Question) -> set[int]:
        """Return the nodes of the cause's step that follow it, or that may follow the outcome."""
        knowledge = self._knowledge
        pattern = found.pattern
        cause = question.layout.variable(question.cause)
        ends = [cause] if question.lag else [cause, question.outcome]
        children = children_of(pattern.parents)
        earlier = ancestors(pattern.parents, [cause])
        tied = defaultdict(list)
        for one, other in self._tied:
            tied[one].append(other)

        def possible_children(node: int) -> Iterator[int]:
            own = (*children[node], *pattern.neighbours[node])
            yield from (other for other in own if other not in earlier)

        later = descendants(pattern.parents, ends)
        if self._moves_factors(later):
            later |= descendants(pattern.parents, self._problem.factors.children.tolist())
        if not question.lag:
            # Nothing in the data says which members of the outcome's identity come after it.
            members = set(tied[question.outcome]).difference(earlier, tied[cause])
            later.update(reached([question.outcome, *members], possible_children))
        for node in range(knowledge.n_nodes):
            is_barred = knowledge.forbids(node, cause) and not knowledge.forbids(cause, node)
            if knowledge.is_later(cause, node):
                later.discard(node)
            elif any(knowledge.is_later(node, end) for end in ends) or (
                is_barred and node not in earlier
            ):
                later.add(node)
        return later

    def _same_as(self, cause: int, graph: Parents, question: Question) -> set[int]:
        """Return the nodes that would hold the cause fixed, since they define it or repeat it."""
        identities = self._problem.identities
        groups = [*identities.copies, *identities.one_hot, *map(list, identities.recodings)]
        groups += [[node, *own] for node, own in identities.sources.items() if len(own) == 1]
        same = {node for group in groups if cause in group for node in group}
        layout = question.layout
        sources = [layout.column(own, question.lag) for own in identities.sources.get(cause, ())]
        if set(sources) <= set(graph[question.cause]):
            needed = identification.back_door_set(graph, question.cause, question.outcome, ())
            same.update(layout.variable(own) for own in sources if own not in (needed or ()))
        return same

    def _in_learned_graph(self, found: Orientation, graph: Parents, question: Question) -> Plan:
        layout = question.layout
        lag = question.lag
        cause = layout.variable(question.cause)
        later_nodes = self._later_nodes(found, question)
        later = {layout.column(node, lag) for node in later_nodes}
        self._refuse_later_conditions(question, later | {question.cause})
        same = {layout.column(node, lag) for node in self._same_as(cause, graph, question)}
        factors = [column for column in layout.factors if layout.lag(column) == lag]
        if self._moves_factors(later_nodes):
            factors = []  # they pass the effect on
        adjusted = {*layout.nodes_at(lag), *layout.past, *factors} - later
        if lag:
            mediators = identification.causal_nodes(graph, question.cause, question.outcome)
        else:
            after = descendants(found.pattern.parents, [question.outcome])
            after.update(node for node in later if self._knowledge.is_later(node, question.outcome))
            mediators = later - after - {cause}
        # Survey weights may depend on the outcome, as they do in a case-control study.
        if question.weights_column is not None:
            adjusted -= {
                layout.column(question.weights_column, own) for own in range(layout.n_lags + 1)
            }
        plan = _adjustment(graph, question, adjusted - same, mediators)
        in_doubt = self._only_learned(later_nodes, question) - same
        return plan._replace(tied=frozenset(adjusted & same), learned_later=in_doubt)

    def _with_own_set(self, graph: Parents, question: Question, own: frozenset[int]) -> Plan:
        layout = question.layout
        mediators = identification.causal_nodes(graph, question.cause, question.outcome)
        adjusted = own.union(question.given.observed)
        later = descendants(graph, [question.cause]) if self._is_given else set()
        later.update(
            layout.column(node, question.lag)
            for node in range(layout.n_nodes)
            if self._knowledge.is_later(node, layout.variable(question.cause))
        )
        plan = _adjustment(graph, question, adjusted, mediators - adjusted)
        return plan._replace(known_later=adjusted & later)

    def _plan_in(self, found: Orientation, question: Question) -> Plan:
        graph = self._unrolled(found.parents, question)
        if question.adjust is not None:
            return self._with_own_set(graph, question, question.adjust)
        if self._is_given:
            return self._in_given_graph(graph, question)
        return self._in_learned_graph(found, graph, question)

    def _orientations(self, question: Question) -> Iterator[tuple[Assumption, Orientation]]:
        cause = question.layout.variable(question.cause)
        for derived, graphs in self._classes(cause):
            asked = cause, question.outcome, question.lag, question.layout.n_nodes
            for found in graphs.orientations(*asked):
                yield Assumption(tuple(found.assumed), derived=derived), found

    def plans(self, question: Question) -> dict[Plan, list[Assumption]]:
        """Return a plan for each possible answer, with the assumptions that lead to it.

        Estimates come before an answer of 0.
        """
        if question.adjust is not None:
            return {self._plan_in(next(self._orientations(question))[1], question): [Assumption()]}
        ends = question.cause, question.outcome
        is_ordered = not (question.lag or self._is_given)
        if is_ordered and self._is_ruled_out(*ends):
            return {Plan(Method.GIVEN_ORDER): [Assumption()]}
        possible = list(islice(self._orientations(question), MAX_ANSWERS + 1))
        if len(possible) > MAX_ANSWERS:
            raise InputError(
                f"so many arcs at {self._names[question.layout.variable(question.cause)]!r} have "
                f"no known direction that there are over {MAX_ANSWERS} possible answers. Direct "
                "some by --tiers or --require, give --adjust, or give your own graph to `fit`"
            )
        planned = []
        for assumption, found in possible:
            is_reversed = is_ordered and not self._knowledge.is_later(*ends[::-1])
            if is_reversed and ends[1] in ancestors(found.pattern.parents, ends[:1]):
                planned.append((Plan(Method.LEARNED_ORDER), assumption))
            else:
                planned.append((self._plan_in(found, question), assumption))
        if all(plan.method is Method.LEARNED_ORDER for plan, _ in planned):
            planned = [
                (self._plan_in(possible[0][1], question), Assumption(order=ends)),
                (Plan(Method.LEARNED_ORDER), Assumption(order=ends[::-1])),
            ]
        first: dict[object, Plan] = {}
        plans: dict[Plan, list[Assumption]] = {}
        for plan, assumption in sorted(planned, key=lambda pair: pair[0].method.is_zero):
            plans.setdefault(first.setdefault(plan.key, plan), []).append(assumption)
        return plans

    def nearest(
        self, question: Question, assumed: Assumption, rng: np.random.Generator
    ) -> tuple[Plan, bool]:
        """Return the plan in one DAG, and whether that has a path from the cause to the outcome.

        An open edge is directed as `assumed`, or else at random.
        """

        def choose(both: Sequence[Link]) -> list[Link]:
            return [arc for arc in both if arc in assumed.arcs] or [both[int(rng.integers(2))]]

        cause = question.layout.variable(question.cause)
        classes = dict(self._classes(cause))
        graphs = classes.get(assumed.derived) or next(iter(classes.values()))
        asked = cause, question.outcome, question.lag, question.layout.n_nodes
        found = next(graphs.orientations(*asked, choose))
        graph = self._unrolled(found.parents, question)
        has_path = question.cause in ancestors(graph, [question.outcome])
        try:
            return self._plan_in(found, question), has_path
        except InputError:  # in this graph the subgroup follows the cause
            return Plan(Method.NOT_IDENTIFIED), has_path


def _adjustment(
    graph: Parents, question: Question, adjusted: Collection[int], mediators: Collection[int]
) -> Plan:
    members = frozenset(adjusted) - {question.cause, question.outcome}
    predictors = identification.outcome_predictors(graph, question.cause, question.outcome)
    return Plan(
        Method.ADJUSTMENT,
        members,
        predictors=members & predictors,
        parents=members.intersection(graph[question.cause]),
        mediators=frozenset(mediators),
    )


def commonest(plans: Sequence[Plan], number: int) -> list[tuple[Plan, int]]:
    """Return the commonest ways to adjust among some plans, each with its count."""
    first = {plan.adjusted: plan for plan in reversed(plans) if plan.method is Method.ADJUSTMENT}
    counts = Counter(plan.adjusted for plan in plans if plan.method is Method.ADJUSTMENT)
    return [(first[adjusted], count) for adjusted, count in counts.most_common(number)]
