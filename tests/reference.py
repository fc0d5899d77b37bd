"""Slow, simple reference implementations that share no code with the product."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from functools import cache
from itertools import combinations, product

import networkx as nx
import numpy as np


def regret(n_rows, n_cells):
    """Return the multinomial regret by Szpankowski and Weinberger's formula, in 80 digits."""
    if n_cells == 1:
        return 0.0
    with localcontext(prec=80):
        a = Decimal(n_cells) / n_rows
        c = (1 + (1 + 4 / a).sqrt()) / 2
        return float(n_rows * (a.ln() + (a + 2) * c.ln() - 1 / c) - (c + 2 / a).ln() / 2)


def local_score(codes, arity, child, parents, score, ess=1.0):
    """Return a categorical family's score. The child has r states, and its parents q in all."""
    rows = list(zip(*(codes[node].tolist() for node in (*parents, child)), strict=True))
    cells = Counter(rows)
    totals = Counter(row[:-1] for row in rows)
    r = int(arity[child])
    q = math.prod(int(arity[parent]) for parent in parents)
    likelihood = sum(n * math.log(n / totals[cell[:-1]]) for cell, n in cells.items())
    if score == "mdl":
        complexity = regret(len(rows), q * r) - regret(len(rows), q)
        return likelihood - complexity - len(parents) * math.log(len(arity))
    if score in ("bic", "aic"):
        return likelihood - q * (r - 1) * (math.log(len(rows)) / 2 if score == "bic" else 1)
    prior = 1 if score == "k2" else ess / (q * r)
    return sum(math.lgamma(r * prior) - math.lgamma(n + r * prior) for n in totals.values()) + sum(
        math.lgamma(n + prior) - math.lgamma(prior) for n in cells.values()
    )


def graph_score(codes, arity, arcs, score):
    """Return the sum of a categorical graph's local scores."""
    return sum(
        local_score(codes, arity, node, [parent for parent, child in arcs if child == node], score)
        for node in range(len(arity))
    )


def least_squares_bic(values, child, parents):
    """Return the BIC of a linear regression with an intercept and normal errors."""
    n_rows = values.shape[1]
    design = np.column_stack((np.ones(n_rows), *values[list(parents)]))
    residuals = values[child] - design @ np.linalg.lstsq(design, values[child])[0]
    likelihood = -n_rows / 2 * (math.log(2 * math.pi * np.mean(residuals**2)) + 1)
    return likelihood - math.log(n_rows) / 2 * (len(parents) + 2)


def optimum(codes, arity, score, is_allowed=lambda child, parents: True):
    """Return the best score of any categorical DAG whose families are all allowed."""

    def family_score(child, parents):
        allowed = is_allowed(child, parents)
        return local_score(codes, arity, child, parents, score) if allowed else -math.inf

    return best_graph_score(len(arity), family_score)


def best_graph_score(n_nodes, family_score):
    """Return the best score of any DAG, by dynamic programming over which node comes last."""

    @cache
    def best_family(child, among):
        smaller = (best_family(child, among - {node}) for node in among)
        return max([family_score(child, among), *smaller])

    @cache
    def best_graph(nodes):
        return max(
            (best_graph(nodes - {n}) + best_family(n, nodes - {n}) for n in nodes), default=0
        )

    return best_graph(frozenset(range(n_nodes)))


def is_acyclic(arcs):
    """Return whether the arcs form no directed cycle."""
    return nx.is_directed_acyclic_graph(nx.DiGraph(list(map(tuple, arcs))))


def colliders(arcs):
    """Return the v-structures, each as its pair of parents and its child."""
    joined = set(map(frozenset, arcs))
    return {
        (frozenset((a, b)), child)
        for (a, child), (b, other) in combinations(arcs, 2)
        if child == other and frozenset((a, b)) not in joined
    }


def reversible_by_enumeration(arcs, fixed):
    """Return the arcs that some equivalent DAG reverses, by trying every orientation.

    DAGs are equivalent if they have the same skeleton and v-structures (Verma and Pearl). The arcs
    in `fixed` keep their direction.
    """
    wanted = colliders(arcs)
    reversible = set()
    for other in product(*([arc] if arc in fixed else [arc, arc[::-1]] for arc in arcs)):
        if colliders(other) == wanted and is_acyclic(other):
            reversible |= set(arcs) - set(other)
    return reversible
