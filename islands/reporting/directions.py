"""Say what the direction of each arc rests on, and whether it holds under hidden causes.

The page's `BASES` and `WITH_HIDDEN_CAUSES` put the reasons and the verdicts into words.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from islands.data.schema.arcs import Arc
from islands.learning.problem import Problem
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.pag import ARROW, CIRCLE, TAIL
from islands.model.graphs.structure import Structure

MIN_SHAPE_LEAD = 3.0  # nats, or odds of 20 to 1
# By the PAG's marks at an arc's parent and at its child.
_VERDICTS = {
    (TAIL, ARROW): "causal",
    (CIRCLE, ARROW): "possible",
    (ARROW, ARROW): "confounded",
    (ARROW, TAIL): "reversed",
    (ARROW, CIRCLE): "reversed",
}


def known_directions(problem: Problem, arcs: list[list[int]]) -> dict[Arc, str]:
    """Return the reason for each arc whose direction was fixed before the data were seen."""
    variables = problem.dataset.variables
    knowledge = problem.knowledge
    required = set(map(tuple, knowledge.required.tolist()))
    is_fixed = knowledge.fixer()
    # A later reason replaces an earlier one.
    reasons = {(a, b): "intervention" for a, b in arcs if is_fixed(a, b)}
    reasons |= {(a, b): "constraint" for a, b in arcs if knowledge.forbids(b, a)}
    reasons |= {(a, b): "time" for a, b in arcs if variables[a].lag}
    reasons |= dict.fromkeys(required, "required")
    return {(variables[a].name, variables[b].name): own for (a, b), own in reasons.items()}


def bases_of(
    graph: Structure, known: Mapping[Arc, str], identities: Collection[Arc], otherwise: str
) -> dict[Arc, str]:
    """Return the reason for each directed arc.

    `otherwise` is the reason for one that neither `known` nor the graph's own colliders direct.
    `identities` is as for `reversible_arcs`.
    """
    reversible = reversible_arcs(graph.arcs, lambda *arc: arc in known, identities)
    joined = {*graph.arcs, *((child, parent) for parent, child in graph.arcs), *identities}
    parents = defaultdict(list)
    for parent, child in graph.arcs:
        if (parent, child) not in identities:
            parents[child].append(parent)

    def basis(parent: str, child: str) -> str:
        if (parent, child) in reversible:
            return otherwise
        others = (other for other in parents[child] if other != parent)
        return "collider" if any((parent, other) not in joined for other in others) else "implied"

    return {arc: known.get(arc) or basis(*arc) for arc in graph.directed}


def hidden_cause_verdicts(arcs: list[Arc], pag: list[tuple[str, str, str, str]]) -> dict[Arc, str]:
    """Return what a PAG makes of each arc. Its edges have their ends in the order of the arcs'."""
    kept = {(one, other): _VERDICTS.get((first, last), "open") for one, other, first, last in pag}
    return {arc: kept.get(arc, "absent") for arc in arcs}
