"""Slow and plain answers that share no code with the product."""

import math
from collections import Counter
from decimal import Decimal, localcontext
from functools import cache
from itertools import combinations, product

import networkx as nx
import numpy as np


def regret(n_rows, n_cells):
    """Szpankowski and Weinberger's formula as printed, in enough digits for any number of cells."""
    with localcontext(prec=80):
        a = Decimal(n_cells) / n_rows
        c = (1 + (1 + 4 / a).sqrt()) / 2
        return float(n_rows * (a.ln() + (a + 2) * c.ln() - 1 / c) - (c + 2 / a).ln() / 2) * (
            n_cells > 1
        )


def local_score(codes, arity, child, parents, score, ess=1.0):
    rows = list(zip(*(codes[node].tolist() for node in (*parents, child)), strict=True))
    cells, totals = Counter(rows), Counter(row[:-1] for row in rows)
    r, q = int(arity[child]), math.prod(int(arity[parent]) for parent in parents)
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
    return sum(
        local_score(codes, arity, node, [parent for parent, child in arcs if child == node], score)
        for node in range(len(arity))
    )


def least_squares_bic(values, child, parents):
    n_rows = values.shape[1]
    design = np.column_stack((np.ones(n_rows), *values[list(parents)]))
    residuals = values[child] - design @ np.linalg.lstsq(design, values[child])[0]
    likelihood = -n_rows / 2 * (math.log(2 * math.pi * np.mean(residuals**2)) + 1)
    return likelihood - math.log(n_rows) / 2 * (len(parents) + 2)


def optimum(codes, arity, score, is_allowed=lambda child, parents: True):
    def family_score(child, parents):
        allowed = is_allowed(child, parents)
        return local_score(codes, arity, child, parents, score) if allowed else -math.inf

    return best_graph_score(len(arity), family_score)


def best_graph_score(n_nodes, family_score):
    """The best score of any DAG: every DAG has a last node."""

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
    return nx.is_directed_acyclic_graph(nx.DiGraph(list(map(tuple, arcs))))


def colliders(arcs):
    joined = set(map(frozenset, arcs))
    return {
        (frozenset((a, b)), child)
        for (a, child), (b, other) in combinations(arcs, 2)
        if child == other and frozenset((a, b)) not in joined
    }


def reversible_by_enumeration(arcs, fixed):
    """Try every orientation of the skeleton (Verma and Pearl's criterion)."""
    wanted, reversible = colliders(arcs), set()
    for other in product(*([arc] if arc in fixed else [arc, arc[::-1]] for arc in arcs)):
        if colliders(other) == wanted and is_acyclic(other):
            reversible |= set(arcs) - set(other)
    return reversible
