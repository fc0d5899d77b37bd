"""Whether and how a DAG, some of whose nodes are hidden, identifies a total effect.

`parents` must hold every node that is named and all its ancestors. `given` are observed nodes that
pick out the rows in question, and are no descendants of the cause.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from islands.model.graphs.reachability import Parents, ancestors, descendants, is_separated, reached


class Identification(NamedTuple):
    """The nodes through which an effect is estimated, and those that are adjusted for."""

    through: frozenset[int]  # instruments or mediators
    adjusted: frozenset[int]


def causal_nodes(parents: Parents, cause: int, outcome: int) -> set[int]:
    """Return the nodes on directed paths from the cause to the outcome, but for the cause."""
    return descendants(parents, [cause]) & ancestors(parents, [outcome]) - {cause}


def _without_arcs_from(parents: Parents, tails: Collection[int]) -> Parents:
    return {node: [own for own in parents[node] if own not in tails] for node in parents}


def _usable_ancestors(
    parents: Parents, nodes: Iterable[int], cause: int, hidden: Collection[int]
) -> set[int]:
    """Return those ancestors of some nodes which are observed and do not follow the cause."""
    return ancestors(parents, nodes).difference(descendants(parents, [cause]), hidden)


def outcome_predictors(parents: Parents, cause: int, outcome: int) -> set[int]:
    """Return the other parents of the outcome and of its mediators."""
    causal = causal_nodes(parents, cause, outcome) | {outcome}
    return {parent for node in causal for parent in parents[node]} - causal - {cause}


def back_door_set(
    parents: Parents, cause: int, outcome: int, hidden: Collection[int], given: Collection[int] = ()
) -> frozenset[int] | None:
    """Return a set that blocks every back-door path, or None if no observed nodes do.

    The `outcome_predictors` give the least variance (Henckel, Perković and Maathuis 2022). If they
    will not do, the observed ancestors do whenever any set does (van der Zander, Liśkiewicz and
    Textor 2019).
    """
    cut = _without_arcs_from(parents, [cause])
    for members in (
        outcome_predictors(parents, cause, outcome).union(given).difference(hidden),
        _usable_ancestors(parents, [cause, outcome, *given], cause, hidden),
    ):
        if is_separated(cut, [cause], [outcome], members):
            return frozenset(members)
    return None


def instruments(
    parents: Parents, cause: int, outcome: int, hidden: Collection[int], given: Collection[int] = ()
) -> Identification | None:
    """Return nodes that, given some others, are tied to the outcome only through the cause."""
    cut = _without_arcs_from(parents, [cause])
    after = descendants(parents, [cause])
    before = ancestors(parents, [cause])
    related = descendants(parents, before).difference(after, hidden, given)
    found = defaultdict(set)
    for node in sorted(related):
        for ends in ([outcome, *given], [outcome, node, *given]):
            adjusted = ancestors(cut, ends).difference(after, hidden, [node])
            is_relevant = not is_separated(cut, [node], [cause], adjusted)
            if is_relevant and is_separated(cut, [node], [outcome], adjusted):
                found[frozenset(adjusted)].add(node)
                break
    if not found:
        return None
    chosen = max(found, key=lambda own: len(found[own]))
    return Identification(frozenset(found[chosen]), chosen)


def front_door_set(
    parents: Parents, cause: int, outcome: int, hidden: Collection[int], given: Collection[int] = ()
) -> Identification | None:
    """Return mediators that meet Pearl's (1995) front-door criterion, given some other nodes."""
    observed = causal_nodes(parents, cause, outcome).difference(hidden, [outcome])
    first = {node for node in observed if cause in parents[node]}
    last = observed.intersection(parents[outcome])
    covariates = _usable_ancestors(parents, [outcome, *given], cause, hidden)
    from_cause = _without_arcs_from(parents, [cause])
    for mediators in (first, last, *({node} for node in sorted(observed))):
        cut = _without_arcs_from(parents, mediators)
        if cause in reached([outcome], cut.__getitem__):
            continue
        for adjusted in (covariates, set(given)):
            if is_separated(from_cause, [cause], mediators, adjusted) and is_separated(
                cut, mediators, [outcome], {cause, *adjusted}
            ):
                return Identification(frozenset(mediators), frozenset(adjusted))
    return None
