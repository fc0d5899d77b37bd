"""The pair scan's screen, its division of the work, and the families that it finds."""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise
from unittest.mock import patch

import numpy as np
import pytest

import reference
from bncore.graphs.constraints import no_constraints
from bncore.graphs.dag import NONE, arc_list, parent_lists
from bncore.pairs.adoption import add_acyclic_arcs
from bncore.pairs.families import Families
from bncore.pairs.planes import LANES, build_planes
from bncore.pairs.synergy import TilePosition, new_screen, screen_tiles
from islands.common.team import Team
from islands.data.schema.dataset import DataMatrix
from islands.learning.options import Options, parse_options
from islands.learning.pairs.near_misses import NearMisses, plan_batches
from islands.learning.pairs.progress import ScanProgress, describe_scan
from islands.learning.pairs.scan import PairScan
from islands.learning.pairs.tiles import FIRST_TILE, TileRuler
from islands.learning.pairs.variables import screened_columns, screened_states, screening_order
from islands.running.build_problem import read_problem
from support import coins_with_triples, island_on, noisy_copy

YES_NO = np.array(["no", "yes"])


def information(codes, first, others):
    """Return N times the mutual information of one variable with some others."""

    def total(nodes):
        return sum(n * math.log(n) for n in Counter(zip(*codes[nodes], strict=True)).values())

    n_rows = codes.shape[1]
    return total([first, *others]) - total([first]) - total(others) + n_rows * math.log(n_rows)


def hits_of(screen):
    kept = screen.excess > 0
    return dict(zip(map(tuple, screen.hits[kept].tolist()), screen.excess[kept], strict=True))


@pytest.fixture(scope="module")
def uneven():
    """State codes of 37 variables with 2 to 5 states, and rows that fill no whole word."""
    rng = np.random.default_rng(0)
    arity = np.r_[rng.integers(2, 4, 16), np.full(16, 2), rng.integers(2, 6, 5)]
    return rng.integers(arity[:, np.newaxis], size=(37, 77)), arity


def test_the_screen_measures_every_triple_as_plain_counting_does(uneven):
    codes, arity = uneven
    planes = build_planes(list(codes), arity)
    screen = new_screen(planes, codes.shape[1], math.comb(len(arity), 3))
    screen.thresholds[2:, 2:, 2:] = 0.0
    screen_tiles(planes, screen, FIRST_TILE, TileRuler.of_count(arity).end)
    found = hits_of(screen)
    assert len(found) == np.count_nonzero(screen.excess) > 2000  # no triple is there twice
    pair = {(a, b): information(codes, a, [b]) for a, b in combinations(range(len(arity)), 2)}
    for a, b, c in combinations(range(len(arity)), 3):
        synergy = information(codes, c, [a, b]) - pair[a, c] - pair[b, c]
        excess = synergy - np.median([pair[a, b], pair[a, c], pair[b, c]])
        assert found.get((a, b, c), 0.0) == pytest.approx(max(excess, 0.0), abs=1e-3)


def test_a_full_screen_keeps_the_strongest_hits(uneven):
    codes, arity = uneven
    planes = build_planes(list(codes), arity)
    excesses = []
    for capacity in (10, 8000):
        screen = new_screen(planes, codes.shape[1], capacity)
        screen.thresholds[2:, 2:, 2:] = 0.0
        screen_tiles(planes, screen, FIRST_TILE, TileRuler.of_count(arity).end)
        excesses.append(np.sort(screen.excess)[-10:].tolist())
    assert excesses[0] == excesses[1]


@pytest.mark.parametrize("each", [1, 3000, 10**9])
def test_changing_numbers_of_ranks_screen_each_triple_once(uneven, each):
    codes, arity = uneven
    planes = build_planes(list(codes), arity)
    ruler = TileRuler.of_work(arity, codes.shape[1])
    whole = new_screen(planes, codes.shape[1], 8000)
    parts = new_screen(planes, codes.shape[1], 8000)
    whole.thresholds[2:, 2:, 2:] = parts.thresholds[2:, 2:, 2:] = 0.0
    screen_tiles(planes, whole, FIRST_TILE, ruler.end)
    position = FIRST_TILE
    rng = np.random.default_rng(0)
    while position != ruler.end:
        n_ranks = int(rng.integers(1, 8))
        runs = [ruler.deal(position, each, rank, n_ranks) for rank in range(n_ranks)]
        for start, end, _ in runs:
            screen_tiles(planes, parts, start, end)
        position = runs[0][2]
    assert np.array_equal(parts.hits, whole.hits)


def test_the_ruler_agrees_with_a_list_of_all_tiles():
    n_states = np.repeat([2, 5, 3, 2], [16, 16, 16, 3])
    ruler = TileRuler.of_work(n_states, 1000)
    tiles = [
        TilePosition(first, second, tile)
        for first in range(4)
        for second in range(first, 4)
        for tile in range(second * LANES, 4 * LANES)
    ]
    assert TileRuler.of_count(n_states).total == len(tiles)
    for tile, following in pairwise([*tiles, ruler.end]):
        left = ruler.left_from(tile)
        assert left - ruler.left_from(following) == ruler.cost_of(tile)
        assert ruler.position_leaving(left) == ruler.position_leaving(left - 1) == tile


def test_64_ranks_get_equal_work():
    ruler = TileRuler.of_work(np.repeat([2, 3, 4], 400), 2000)
    runs = [ruler.deal(FIRST_TILE, 10**12, rank, 64) for rank in range(64)]
    work = [ruler.left_from(start) - ruler.left_from(end) for start, end, _ in runs]
    assert work == pytest.approx([ruler.total / 64] * 64, rel=1e-3)


def test_the_likeliest_variables_come_first():
    n_states = np.array([3, 0, 2, 3, 2])
    is_isolated = np.array([False, True, False, True, True])
    assert screening_order(n_states, is_isolated).tolist() == [4, 3, 2, 0]
    is_isolated = np.arange(5000) == 7
    batches = plan_batches(np.full(5000, 2), is_isolated, 1000, 1e15)
    assert batches[:8].tolist() == [[7, number] for number in range(8)]
    assert len(np.unique(batches, axis=0)) == len(batches) > 5000


def problem_of(frame, **options):
    return read_problem(frame, Options.of(**parse_options({"quiet": True} | options)))


def scan_of(problem, team=None):
    data = problem.dataset.data
    scorer = problem.score.categorical_scorer(problem.score.prepare(data))
    constraints = problem.search_knowledge.constraints
    return PairScan(
        team or Team(), scorer, constraints, screened_states(data), lambda: data, ScanProgress()
    )


def families_found(frame, present=(), **options):
    """Scan a whole table, and return each family's score by the names of its child and parents."""
    problem = problem_of(frame, **options)
    names = problem.dataset.names
    required = problem.search_knowledge.constraints.required
    arcs = [(names.index(parent), names.index(child)) for parent, child in present]
    parents = parent_lists(np.array(arcs), *required.shape) if arcs else required
    scan = scan_of(problem)
    families = {}
    while scan.work_left:
        for child, row, score in zip(*scan.advance(1e7, parents), strict=True):
            families[names[child], *sorted(names[parent] for parent in row[row != NONE])] = score
    return families


ALL_THREE = {("a0", "b0", "c0"), ("b0", "a0", "c0"), ("c0", "a0", "b0")}


@pytest.mark.parametrize("score", ["mdl", "bic", "aic", "k2", "bdeu"])
def test_a_triple_is_found_with_its_exact_scores_and_chance_patterns_are_not(score):
    frame = coins_with_triples(200, 300)
    found = families_found(frame, score=score)
    assert set(found) == ALL_THREE
    codes = (frame == "yes").to_numpy(int).T
    expected = reference.local_score(codes, np.full(203, 2), 202, (200, 201), score)
    assert found["c0", "a0", "b0"] == pytest.approx(expected)


def test_a_pair_is_also_added_to_the_parents_that_a_child_has():
    found = families_found(coins_with_triples(20, 500), present=[("v3", "c0")])
    assert set(found) == ALL_THREE | {("c0", "a0", "b0", "v3")}


def test_constraints_hold():
    frame = coins_with_triples(20, 500)
    found = families_found(frame, forbid=[("c0", "a0")], require=[("v1", "c0")])
    assert set(found) == {("b0", "a0", "c0"), ("c0", "a0", "b0", "v1")}
    found = families_found(frame, require=[("v1", "c0")], max_parents=2)
    assert set(found) == ALL_THREE - {("c0", "a0", "b0")}
    assert not problem_of(frame, max_parents=1).has_pair_scan


def test_a_mixed_table_is_scanned_and_keeps_a_required_continuous_parent():
    frame = coins_with_triples(20, 500)
    frame.insert(0, "weight", np.random.default_rng(0).normal(size=500))
    assert set(families_found(frame)) == ALL_THREE
    found = families_found(frame, require=[("weight", "c0")])
    assert set(found) == ALL_THREE - {("c0", "a0", "b0")}


def test_exogenous_columns_are_parents_and_never_children():
    frame = coins_with_triples(300, 500)
    frame = frame.rename(columns={"c0": "x", "a0": "y", "b0": "z"})  # columns are sorted by name
    problem = problem_of(frame)
    data = problem.dataset.data
    score = replace(problem.score, n_exogenous=2)
    table = score.prepare(data)
    constraints = no_constraints(score.n_nodes, 3)._replace(n_exogenous=2)
    plan = replace(problem.plan, score=score, epoch_work=2e6)
    island = plan.island(table, constraints, constraints.required, "wca", np.random.default_rng(0))
    island.run_epoch()
    scorer = score.categorical_scorer(table)
    scan = PairScan(
        Team(), scorer, constraints, screened_states(data), lambda: data, ScanProgress()
    )
    children = []
    while scan.work_left:
        found = scan.advance(1e7, constraints.required)
        children += found.children.tolist()
        island.adopt(found)
    assert set(children) == {300}
    assert island.best.parents[300].tolist() == [301, 302, NONE]


def test_a_child_that_was_set_in_most_rows_is_found_in_the_others():
    frame = coins_with_triples(20, 4000)
    is_set = np.arange(4000) >= 160
    frame.loc[is_set, "c0"] = YES_NO[np.random.default_rng(1).integers(2, size=is_set.sum())]
    frame["target"] = np.where(is_set, "c0", "")
    assert set(families_found(frame, interventions="target")) == {("c0", "a0", "b0")}


def test_variables_with_many_states_are_scanned():
    rng = np.random.default_rng(0)
    frame = coins_with_triples(5, 20_000, n_triples=0)
    a, b = rng.integers(40, size=(2, 20_000))
    frame["a0"] = np.char.add("s", a.astype(str))
    frame["b0"] = np.char.add("s", b.astype(str))
    frame["c0"] = YES_NO[noisy_copy((a + b) % 2, rng)]
    assert ("c0", "a0", "b0") in families_found(frame)


def test_the_rarest_states_are_pooled():
    codes = np.repeat(np.arange(20, dtype=np.uint16), np.arange(1, 21))  # state 0 is the rarest
    data = DataMatrix(codes[np.newaxis], np.zeros((0, len(codes))), np.array([20]))
    (pooled,) = screened_columns(data, np.array([0]))
    assert np.bincount(pooled).tolist() == [*range(20, 5, -1), 1 + 2 + 3 + 4 + 5]


def test_each_batch_of_near_misses_is_tried_by_one_rank():
    problem = problem_of(coins_with_triples(600, 100))
    no_arcs = problem.search_knowledge.constraints.required
    tried = {}
    for size in (1, 3):
        with patch.object(NearMisses, "triples", return_value=[]) as triples:
            for rank in range(size):
                team = Team()
                team.rank = rank
                team.size = size
                scan_of(problem, team).advance(1e12, no_arcs)
        tried[size] = sorted(call.args for call in triples.call_args_list)
    assert tried[1] == tried[3]
    assert len(set(tried[1])) == len(tried[1]) > 3


def test_a_near_miss_leads_to_its_partner():
    rng = np.random.default_rng(0)
    frame = coins_with_triples(300, 2000)
    # With b unbalanced, a alone says a little about c: too little for an arc.
    b = (rng.random(2000) < 0.46).astype(int)
    frame["b0"] = YES_NO[b]
    frame["c0"] = YES_NO[(frame["a0"] == "yes").to_numpy(int) ^ b]
    problem = problem_of(frame)
    a, b, c = map(problem.dataset.names.index, ("a0", "b0", "c0"))
    assert 3 < information(problem.dataset.codes, c, [a]) < 9
    scorer = problem.score.categorical_scorer(problem.score.prepare(problem.dataset.data))
    near_misses = NearMisses(scorer, np.full((3, 3, 3), 30.0))
    assert near_misses.triples(c, 0) == [(c, a, b)]
    assert (c, a, b) not in near_misses.triples(c, 1)


def test_arcs_that_would_close_a_cycle_are_not_added():
    parents = parent_lists(np.array([(0, 1)]), 4, 3)
    rows = np.array([[1, 2, NONE], [1, 2, NONE]], np.int32)
    add_acyclic_arcs(parents, Families(np.array([0, 3], np.int32), rows, np.zeros(2)))
    assert parents.tolist() == parent_lists(np.array([(0, 1), (1, 3), (2, 3)]), 4, 3).tolist()


def test_an_island_adopts_a_family_in_the_middle_of_a_descent():
    frame = coins_with_triples(300, 500)
    island, problem = island_on(frame, score="mdl")
    while not (island.counts.descents and island.counts.is_descending):
        island.run_epoch()
    before = island.score
    scan = scan_of(problem)
    while scan.work_left:
        island.adopt(scan.advance(1e7, island.best.parents))
    assert island.score > before + 100
    paused = island._local_search
    earlier, later = arc_list(paused.graph().parents).T
    assert (paused.order.position[earlier] < paused.order.position[later]).all()
    for _ in range(10):
        island.run_epoch()
    arcs = arc_list(island.best.parents)
    assert island.score == pytest.approx(problem.score.of_graph(problem.dataset.data, arcs))


def test_a_found_family_fits_the_ordering_before_any_move():
    island, problem = island_on(coins_with_triples(20, 500, n_triples=6), score="mdl")
    no_arcs = problem.search_knowledge.constraints.required
    found = scan_of(problem).advance(1e12, no_arcs)
    _, one_of_each = np.unique(found.children % 6, return_index=True)
    found = Families(*(array[one_of_each] for array in found))
    graph = island._local_search.improve_with(island.best, found, work=0.0)
    assert len(found.children) == 6
    assert np.array_equal(graph.parents[found.children], found.parents)


def test_the_scan_waits_for_gains_to_become_rare_and_takes_more_once_they_stop():
    scan = scan_of(problem_of(coins_with_triples(20, 100)))
    shares = []
    for score, has_opened, is_stalled in [
        (0.0, False, False),
        (0.0, False, False),
        (0.0, True, False),
        (50.0, True, False),
        (50.5, True, False),
        (90.0, True, False),
        (90.0, True, True),
    ]:
        scan.plan_epoch(score, has_opened, is_stalled)
        shares.append(scan.progress.share_of_epoch)
    assert shares == [0, 0, 0, 0, 1 / 8, 1 / 8, 7 / 8]


def test_only_a_whole_scan_is_described_as_complete():
    nearly = ScanProgress(share_done=0.99999, seconds_left=120, ranks=2)
    assert (
        describe_scan(nearly.facts()) == "99.9% done; the rest would take about 2.0 min on 2 ranks"
    )
    assert describe_scan(ScanProgress(share_done=1.0).facts()) == "complete"
