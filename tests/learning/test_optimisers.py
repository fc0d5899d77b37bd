"""The checks that every optimiser must pass, both as published and with the local search."""

import numpy as np
import pytest

from bncore.graphs.dag import arc_list
from bncore.scores.evaluation import local_scores
from islands.common.state import as_bytes
from islands.learning.optimisers import OPTIMISERS
from islands.learning.optimisers.eda import Eda
from islands.learning.optimisers.optimiser import Offspring, Optimiser
from islands.model.network import random_network
from reference import graph_score, is_acyclic, optimum
from support import frame_of, island_on

ALGORITHMS = ["wca", "pbil", "mimic", "boa"]
every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
both_forms = pytest.mark.parametrize("plain", [False, True])


def sample(n_nodes, n_rows, seed=0):
    return frame_of(random_network(n_nodes, np.random.default_rng(seed)), n_rows, seed)


def advance(island, n_epochs):
    scores = []
    for _ in range(n_epochs):
        island.run_epoch()
        scores.append(island.score)
    return scores


class Idle(Optimiser):
    """An optimiser that proposes its own population, so that any progress is the local search's."""

    def ask(self):
        graphs = self.population.take(list(range(self.size)))
        return Offspring(graphs, np.zeros(self.size, np.bool_))

    def tell(self, offspring):
        pass


def check_optimiser(algorithm, plain):
    """Check that it proposes new acyclic graphs, keeps gains, and holds correct scores."""
    island, problem = island_on(sample(40, 200), algorithm, plain=plain, max_parents=4)
    optimiser = island._optimiser
    dataset = problem.dataset
    scorer = problem.score.scorer_of(dataset.data)
    advance(island, 1)
    while not island.counts.descents:
        advance(island, 1)
    first = optimiser.population.totals.max()
    n_new = 0
    optimiser.receive = lambda graph: None  # no help from the island's own best
    ask = optimiser.ask

    def checked_ask():
        nonlocal n_new
        known = {graph.tobytes() for graph in optimiser.population.parents}
        offspring = ask()
        n_new += sum(graph.tobytes() not in known for graph in offspring.graphs.parents)
        assert all(is_acyclic(arc_list(graph)) for graph in offspring.graphs.parents[:5])
        return offspring

    optimiser.ask = checked_ask
    scores = advance(island, 40)
    assert n_new > 0, "it proposes nothing new"
    assert optimiser.population.graph(0).score > first + 1e-3, "it keeps nothing that gains"
    for parents, held in zip(*optimiser.population, strict=True):
        np.testing.assert_allclose(held, local_scores(scorer, parents))
    arcs = arc_list(island.best.parents).tolist()
    assert scores == sorted(scores)
    assert is_acyclic(arcs)
    assert scores[-1] == pytest.approx(graph_score(dataset.codes, dataset.arity, arcs, "bic"))


@pytest.mark.parametrize("algorithm", OPTIMISERS)
@both_forms
def test_every_optimiser_passes_the_harness(algorithm, plain):
    check_optimiser(algorithm, plain)


@both_forms
def test_the_harness_fails_an_optimiser_that_does_nothing(monkeypatch, plain):
    monkeypatch.setitem(OPTIMISERS, "idle", Idle)
    with pytest.raises(AssertionError, match="proposes nothing new"):
        check_optimiser("idle", plain)


@both_forms
def test_the_harness_fails_an_optimiser_that_learns_nothing(monkeypatch, plain):
    monkeypatch.setattr(Eda, "tell", Idle.tell)
    with pytest.raises(AssertionError, match="keeps nothing"):
        check_optimiser("pbil", plain)


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "restarts"])
@both_forms
def test_a_restored_island_goes_on_exactly_as_the_original(algorithm, plain):
    frame = sample(25, 200)
    unbroken, broken = (island_on(frame, algorithm, plain=plain, score="bdeu")[0] for _ in "ab")
    for _ in range(12):
        unbroken.run_epoch()
        broken.run_epoch()
        saved = {name: array.copy() for name, array in broken.state().items()}
        broken, _ = island_on(frame, algorithm, seed=99, plain=plain, score="bdeu")
        broken.restore(saved)
    np.testing.assert_equal(broken.state(), unbroken.state())


@every_algorithm
@both_forms
def test_a_migrant_is_merged_and_counted(algorithm, plain):
    frame = sample(60, 200)
    expert = island_on(frame, plain=False, max_parents=4)[0]
    novice = island_on(frame, algorithm, 1, plain=plain, max_parents=4)[0]
    advance(expert, 40)
    advance(novice, 1)
    novice.receive(expert.elites(1) * 2)
    assert novice.score >= expert.score - 1e-6
    assert (novice.counts.migrants, novice.counts.useful_migrants) == (2, 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("score", ["mdl", "bic", "aic", "k2", "bdeu"])
def test_the_local_search_finds_the_exhaustive_optimum(seed, score):
    island, problem = island_on(sample(7, 300, seed), ALGORITHMS[seed], score=score)
    best = optimum(problem.dataset.codes, problem.dataset.arity, score)
    assert advance(island, 40)[-1] == pytest.approx(best, abs=1e-6)


@every_algorithm
def test_the_published_form_finds_the_optimum_of_a_tiny_network(algorithm):
    island, problem = island_on(sample(4, 300), algorithm, plain=True)
    best = optimum(problem.dataset.codes, problem.dataset.arity, "bic")
    assert advance(island, 100)[-1] == pytest.approx(best, abs=1e-6)


@every_algorithm
@both_forms
@pytest.mark.parametrize(("n_nodes", "n_rows", "max_parents"), [(2, 1, 1), (2, 50, 1), (5, 50, 0)])
def test_degenerate_problems(algorithm, plain, n_nodes, n_rows, max_parents):
    island, problem = island_on(
        sample(n_nodes, n_rows), algorithm, plain=plain, max_parents=max_parents
    )
    best = optimum(
        problem.dataset.codes,
        problem.dataset.arity,
        "bic",
        lambda _, parents: len(parents) <= max_parents,
    )
    assert advance(island, 3)[-1] == pytest.approx(best, abs=1e-6)


@both_forms
def test_a_constant_gets_no_arc(plain):
    island, problem = island_on(sample(4, 100).assign(constant="k"), plain=plain)
    advance(island, 3)
    assert problem.dataset.names.index("constant") not in arc_list(island.best.parents)


def test_a_cache_that_must_evict_sets_and_slots_stays_right():
    frame = sample(150, 60)
    for memory in (0.25, 128):
        island, problem = island_on(frame, score="aic", memory=memory)
        score = advance(island, 150)[-1]
        arcs = arc_list(island.best.parents).tolist()
        assert is_acyclic(arcs)
        assert score == pytest.approx(
            graph_score(problem.dataset.codes, problem.dataset.arity, arcs, "aic")
        )
        assert (island.state()["cache/candidates"] >= 0).all(axis=1).any()


def graphs_and_counters(state, kept, counters):
    """Return a state as a checkpoint of another release keeps it, with all scores unknown."""
    stripped = {name: array.copy() for name, array in state.items() if name.startswith(kept)}
    for name in stripped.keys() & {"best/scores", "optimiser/scores"}:
        stripped[name][:] = np.nan
    return stripped | {"counters": as_bytes(counters)}


@every_algorithm
@both_forms
@pytest.mark.parametrize("kept", [("best/",), ("best/", "optimiser/")])
@pytest.mark.parametrize("counters", [{}, {"descents": 9, "is_descending": True, "unknown": 1}])
def test_an_island_continues_from_its_graphs_alone(algorithm, plain, kept, counters):
    frame = sample(20, 200)
    original, problem = island_on(frame, algorithm, plain=plain)
    advance(original, 4)
    resumed, _ = island_on(frame, algorithm, seed=1, plain=plain)
    resumed.restore(graphs_and_counters(original.state(), kept, counters | {"migrants": 3}))
    assert resumed.score == pytest.approx(original.score)
    assert resumed.counts.migrants == 3
    if "optimiser/" in kept:
        np.testing.assert_allclose(
            resumed._optimiser.population.totals,
            np.sort(original._optimiser.population.totals)[::-1],
        )
    score = advance(resumed, 4)[-1]
    arcs = arc_list(resumed.best.parents).tolist()
    assert score >= original.score - 1e-6
    dataset = problem.dataset
    assert score == pytest.approx(graph_score(dataset.codes, dataset.arity, arcs, "bic"))
