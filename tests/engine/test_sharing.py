"""What the ranks share. Each rank here is a thread."""

import copy
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from bncore.graphs.dag import Graph, arc_list
from bncore.scores.interface import FAMILIES
from islands.data.dataset import MISSING
from islands.models.model import random_model
from islands.runs.posing import read_problem
from islands.scores import score as score_module
from islands.search.archipelago import Archipelago
from islands.search.imputation import Imputation, rounds_needed
from islands.search.imputer import Imputer
from islands.search.streams import random_stream
from islands.tasks.options import Options
from islands.team import Team
from reference import graph_score, is_acyclic, local_score
from support import TIMEOUT, extensions, frame_of, island_on, linear_frame, noisy_copy


class Threads(Team):
    def __init__(self, rank, mail):
        self.rank, self.size, self._mail = rank, len(mail), mail

    def start_pass(self, parcel, distance=1):
        self._mail[self.rank][(self.rank + distance) % self.size].put(copy.deepcopy(parcel))
        return lambda: self._mail[(self.rank - distance) % self.size][self.rank].get(
            timeout=TIMEOUT
        )

    def gather_all(self, value):
        awaited = [
            self.start_pass(value, (self.rank - rank) % self.size) for rank in range(self.size)
        ]
        return [receive() for receive in awaited]

    def broadcast(self, value):
        return self.gather_all(value)[0]


def on_ranks(n_ranks, work):
    mail = [[queue.Queue() for _ in range(n_ranks)] for _ in range(n_ranks)]
    with ThreadPoolExecutor(n_ranks) as pool:
        return list(pool.map(work, [Threads(rank, mail) for rank in range(n_ranks)]))


@pytest.fixture
def wide(monkeypatch):
    monkeypatch.setattr(score_module, "_MOST_NARROW", 1)


def archipelago_on(frame, team):
    island, problem = island_on(frame, seed=team.rank)
    return Archipelago(island, team, 1, np.random.default_rng(99)), problem


def test_the_opening_splits_the_scoring_and_leaves_every_rank_the_same_cache(wide):
    frame = frame_of(random_model(120, np.random.default_rng(0)), 1000)

    def open_up(team):
        archipelago, problem = archipelago_on(frame, team)
        island, opening = archipelago.island, archipelago._opening
        while not opening.is_done:
            island._meter[0] = 0
            opening.run_epoch(lambda: None)
        return island, problem

    ((alone, problem),), shared = on_ranks(1, open_up), [found[0] for found in on_ranks(4, open_up)]
    assert max(island._meter[FAMILIES] for island in shared) < 0.4 * alone._meter[FAMILIES]
    for island in shared:
        np.testing.assert_equal(island._local_search.state(), shared[0]._local_search.state())
    arcs, dataset = arc_list(shared[0].best.parents).tolist(), problem.dataset
    assert is_acyclic(arcs)
    assert shared[0].score == pytest.approx(graph_score(dataset.codes, dataset.arity, arcs, "bic"))
    assert shared[0].score == pytest.approx(alone.score, rel=0.01)


def test_the_opening_resumes_exactly_and_on_other_ranks(wide):
    frame = frame_of(random_model(120, np.random.default_rng(0)), 1000)

    def advance(epochs, saved=None):
        def work(team):
            archipelago, _ = archipelago_on(frame, team)
            if saved:
                archipelago.restore(saved[team.rank] if team.rank < len(saved) else {})
            for epoch in epochs:
                archipelago.run_epoch(epoch)
            return copy.deepcopy(archipelago.state())

        return work

    early, whole = on_ranks(2, advance(range(2))), on_ranks(2, advance(range(20)))
    assert "opening/queue" in early[0] and "opening/queue" not in whole[0]
    np.testing.assert_equal(on_ranks(2, advance(range(2, 20), early)), whole)
    unbegun = on_ranks(2, advance([]))
    np.testing.assert_equal(on_ranks(2, advance(range(20), unbegun)), whole)
    apart = [*on_ranks(1, advance(range(1))), *on_ranks(1, advance(range(3)))]
    first, second = on_ranks(2, advance(range(1), apart))
    np.testing.assert_equal(first["cache/masks"], second["cache/masks"])
    for n_ranks in (1, 3):
        for state in on_ranks(n_ranks, advance(range(2, 20), early)):
            assert state["best/scores"].sum() > early[0]["best/scores"].sum() + 100


def test_a_gain_reaches_sixteen_ranks_in_four_epochs():
    frame = frame_of(random_model(5, np.random.default_rng(0)), 100)

    def spread(team):
        archipelago, _ = archipelago_on(frame, team)
        archipelago.run_epoch(0)
        island = archipelago.island
        island.run_epoch = lambda _: None
        if team.rank == 5:
            island.best = Graph(island.best.parents, island.best.scores + 1000)
        before, has_it = team.broadcast(island.score), []
        for epoch in range(1, 5):
            archipelago.run_epoch(epoch)
            has_it.append(island.score > before + 1000)
        return has_it

    assert np.sum(on_ranks(16, spread), axis=0)[-1] == 16


@pytest.mark.parametrize("score", ["mdl", "bdeu"])
def test_extending_by_a_few_candidates_gives_their_scores(wide, score):
    rng = np.random.default_rng(0)
    frame = frame_of(random_model(30, rng), 1100).assign(X31=rng.choice(list("abcdefg"), 1100))
    problem = read_problem(frame, Options.of(score=score))
    scorer, (codes, _, arity, *_) = (
        problem.score.scorer_of(problem.dataset.cells),
        problem.dataset.cells,
    )
    for size in (0, 1, 2, 3) * 3:
        child, *nodes = rng.permutation(31).tolist()
        parents, candidates = sorted(nodes[:size]), np.array(nodes[size:20], np.int32)
        base, found = extensions(scorer, child, np.array(parents, np.int32), 31, candidates)
        for node in candidates:
            wanted = local_score(codes, arity, child, [*parents, node], score)
            assert found[node] == pytest.approx(wanted) or (
                found[node] == -np.inf and wanted < base
            )


def test_measurements_extended_by_a_few_candidates_score_as_by_all():
    problem = read_problem(linear_frame(12, 300), Options.of(score="bic"))
    scorer, parents = problem.score.scorer_of(problem.dataset.cells), np.array([2, 5], np.int32)
    candidates = np.array([9, 0, 7, 3], np.int32)
    few, everyone = (
        extensions(scorer, 11, parents, 12, some)[1] for some in (candidates, parents[:0])
    )
    assert np.isfinite(few[candidates]).any()
    np.testing.assert_allclose(few[candidates], everyone[candidates])


def test_a_wide_search_finds_a_parent_that_matters_only_given_another(wide):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(3000, 200))).add_prefix("n")
    frame["lead"] = rng.random(3000) < 0.5
    hidden = frame.n77.to_numpy()
    chance = np.where(frame.lead, 0.95 - 0.45 * hidden, 0.05 + 0.45 * hidden)
    frame["child"] = rng.random(3000) < chance
    archipelago, problem = archipelago_on(frame, Team())
    for epoch in range(40):
        archipelago.run_epoch(epoch)
    names = problem.dataset.names
    joined = {frozenset((names[a], names[b])) for a, b in arc_list(archipelago.island.best.parents)}
    assert joined & {frozenset(("n77", "child")), frozenset(("n77", "lead"))}


def test_few_blanks_are_imputed_from_their_neighbourhood_by_all_ranks_alike():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(2000, 300))).add_prefix("n")
    truth = noisy_copy(frame.n5.to_numpy(), rng, 0.02)
    problem = read_problem(frame.assign(z=np.where(frame.index % 20, truth, np.nan)), Options())
    cells, rules = problem.dataset.cells, problem.knowledge.constraints

    def impute(team):
        first = Imputation.first(cells, rules.required, np.random.default_rng(0))
        imputer = Imputer(
            problem.plan, cells, rules, first, lambda *key: random_stream(0, 1, *key), team
        )
        while not imputer.is_done:
            imputer.step()
        return imputer.imputation

    first, second = on_ranks(2, impute)
    np.testing.assert_equal(first.arrays(), second.arrays())
    assert len(first.nodes) < 120 and first.rounds < 12
    assert (first.codes == truth[::20]).mean() > 0.9
    cells.codes[-1, 1:] = 0
    assert cells.codes[-1, 0] == MISSING and rounds_needed(cells) == 1
