"""Prior weights in the scorers and in each search, against sums and optima worked out apart."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

from bncore.graphs.dag import NONE
from bncore.search import reinsertion
from bncore.search.agenda import new_agenda, set_queue
from islands.common.team import Team
from islands.learning.options import Options, parse_options
from islands.learning.pairs.progress import ScanProgress
from islands.learning.pairs.scan import PairScan
from islands.learning.pairs.variables import screened_states
from islands.learning.search.archipelago import Archipelago
from islands.learning.search.memetic import MemeticIsland
from islands.model.network import random_network
from islands.running.build_problem import read_problem
from reference import best_graph_score, least_squares_bic, local_score
from support import (
    coins_with_triples,
    extensions,
    family_score,
    frame_of,
    island_on,
    linear_frame,
    mixed_frame,
)

TABLES = {
    "categorical": frame_of(random_network(6, np.random.default_rng(1)), 80),
    "continuous": linear_frame(6, 40, density=0.3),
    "mixed": mixed_frame(80),
}


def problem_of(frame, **options):
    return read_problem(frame, Options.of(**parse_options(options)))


def random_prior(names, seed=0):
    """Give half of the arcs a probability, from nearly 0 to nearly 1."""
    rng = np.random.default_rng(seed)
    arcs = [(a, b) for a in names for b in names if a != b and rng.random() < 0.5]
    return {arc: 1 / (1 + math.exp(rng.normal(0, 3))) for arc in arcs}


def bonus(prior, names, child, parents, per_arc=0.0):
    listed = (prior.get((names[parent], names[child])) for parent in parents)
    return sum(per_arc + math.log(p / (1 - p)) for p in listed if p)


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("factor", [1, 2.5])
def test_a_listed_arc_pays_minus_its_log_odds(kind, factor):
    free = problem_of(TABLES[kind], penalty_factor=factor)
    names = free.dataset.names
    prior = random_prior(names)
    weighted = problem_of(TABLES[kind], penalty_factor=factor, prior=prior)
    for child in range(6):
        singles = ([parent] for parent in range(6) if parent != child)
        for parents in (*singles, [(child + 2) % 6, (child + 5) % 6]):
            gain = family_score(weighted, child, parents) - family_score(free, child, parents)
            assert gain == pytest.approx(factor * bonus(prior, names, child, parents, math.log(6)))


@pytest.mark.parametrize("kind", ["categorical", "continuous"])
def test_no_extension_that_a_weight_makes_worthwhile_is_skipped(kind):
    """One scorer serves all children in turn, so each must leave no weight behind."""
    names = problem_of(TABLES[kind]).dataset.names
    prior = random_prior(names) | {(names[0], name): 1 - 1e-15 for name in names[1:]}
    problem = problem_of(TABLES[kind][:20], score="bic", prior=prior)
    scorer = problem.score.scorer_of(problem.dataset.data)
    n_gains = 0
    for child in range(6):
        parents = sorted({3, 4} - {child})
        base, scores = extensions(scorer, child, np.array(parents, np.int32), 6)
        assert base == pytest.approx(family_score(problem, child, parents))
        for further in set(range(6)) - {child, *parents}:
            exact = family_score(problem, child, [*parents, further])
            n_gains += exact > base
            if exact > base or scores[further] > -np.inf:
                assert scores[further] == pytest.approx(exact)
    assert n_gains >= 5


def optimum_under(prior, problem):
    data = problem.dataset.data

    @cache
    def weighted(child, parents):
        own = sorted(parents)
        if len(own) > problem.knowledge.max_parents:
            return -math.inf
        if data.arity.all():
            score = local_score(data.codes, data.arity, child, own, "bic")
        else:
            score = least_squares_bic(data.values, child, own)
        return score + bonus(prior, problem.dataset.names, child, own)

    return best_graph_score(len(data.arity), weighted)


@pytest.mark.parametrize("kind", ["categorical", "continuous"])
@pytest.mark.parametrize("is_wide", [False, True])
def test_the_search_finds_the_weighted_optimum(kind, is_wide, monkeypatch):
    """A wide table has the opening, the likely parents, and no dense search."""
    if is_wide:
        monkeypatch.setattr("islands.learning.scores.score._MAX_NARROW", 1)
    prior = random_prior(TABLES[kind].columns)
    island, problem = island_on(TABLES[kind], prior=prior)
    archipelago = Archipelago(island, Team(), 1)
    for epoch in range(20):
        archipelago.run_epoch(epoch)
    assert isinstance(island, MemeticIsland)
    assert island.score == pytest.approx(optimum_under(prior, problem))


@pytest.mark.parametrize("seed", range(5))
def test_the_dense_search_ends_where_no_one_parent_improves_the_weighted_score(seed):
    frame = linear_frame(12, 40, seed, density=0.3)
    prior = random_prior(frame.columns, seed)
    problem = problem_of(frame, score="bic", prior=prior, max_parents=11)
    data = problem.dataset.data
    fits = problem.score.linear_fits(problem.score.scorer_of(data), 25, 11)
    order = reinsertion.new_dense_order(12, 11, 0)
    order.sequence[:] = order.position[:] = np.arange(12)[::-1]
    agenda = new_agenda(12)
    set_queue(agenda, order.sequence)
    rng = np.random.default_rng(0)
    assert reinsertion.advance(order, fits, problem.knowledge.constraints, agenda, 1e9, rng)

    def weighted(child, parents):
        extra = bonus(prior, problem.dataset.names, child, parents)
        return least_squares_bic(data.values, child, parents) + extra

    for place, child in enumerate(order.sequence):
        parents = set(order.parents[child]) - {NONE}
        for other in order.sequence[:place]:
            assert weighted(child, parents ^ {other}) < weighted(child, parents) + 1e-3


def test_the_pair_scan_weighs_the_families_that_it_finds():
    frame = coins_with_triples(10, 60)

    def children_found(prior):
        problem = problem_of(frame, prior=prior)
        data = problem.dataset.data
        constraints = problem.knowledge.constraints
        scorer = problem.score.categorical_scorer(problem.score.prepare(data))
        scan = PairScan(
            Team(), scorer, constraints, screened_states(data), lambda: data, ScanProgress()
        )
        children = set()
        while scan.work_left:
            for child, parents, score in zip(*scan.advance(1e7, constraints.required), strict=True):
                assert score == pytest.approx(family_score(problem, child, parents[:2]))
                children.add(problem.dataset.names[child])
        return children

    assert children_found(None) == {"a0", "b0", "c0"}
    prior = pd.DataFrame({"from": ["c0", "a0"], "to": ["a0", "c0"], "probability": [1e-20, 0.6]})
    assert children_found(prior) == {"b0", "c0"}
