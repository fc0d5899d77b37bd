"""The plain scores of continuous and mixed tables, against fits that share no code with them."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from bncore.graphs.dag import arc_list
from islands import InputError
from islands.learning.options import Options
from islands.learning.search.linear import LinearIsland
from islands.running.build_problem import read_problem
from reference import best_graph_score, is_acyclic, least_squares_bic
from support import extensions, family_score, island_on, linear_frame, linear_values, mixed_frame


def families(nodes, most=3):
    return [family for size in range(most + 1) for family in combinations(nodes, size)]


@pytest.mark.parametrize("seed", range(3))
def test_families_and_their_extensions_match_least_squares(seed):
    problem = read_problem(linear_frame(7, 60, seed), Options.of(score="bic", arc_price=seed))
    values, scorer = problem.dataset.values, problem.score.scorer_of(problem.dataset.data)
    for parents in families(range(6)):
        expected = least_squares_bic(values, 6, parents) - seed * len(parents)
        base, extended = extensions(scorer, 6, np.array(parents, np.int32), 7)
        assert base == pytest.approx(expected, abs=1e-8)
        for other in set(range(6)) - set(parents):
            wanted = least_squares_bic(values, 6, [*parents, other]) - seed * (len(parents) + 1)
            assert max(extended[other], base) == pytest.approx(max(wanted, expected), abs=1e-8)


def test_a_compact_matrix_changes_no_score():
    problem = read_problem(linear_frame(7, 60), Options.of(score="bic"))
    problem.score = replace(problem.score, is_compact=True)
    expected = least_squares_bic(problem.dataset.values, 6, [0, 2, 5])
    assert family_score(problem, 6, [0, 2, 5]) == pytest.approx(expected, abs=1e-8)


def test_a_logarithm_counts_its_jacobian():
    frame = linear_frame(3, 500)
    skewed = frame.assign(v2=np.exp(frame.v2))
    found = family_score(read_problem(skewed, Options.of(score="mdl")), 2, [0, 1])
    expected = least_squares_bic(frame.to_numpy().T, 2, [0, 1]) - frame.v2.sum() - 2 * np.log(3)
    assert found == pytest.approx(expected, abs=1e-7)


def mixed_bic(frame, child, parents):
    labels = [name for name in parents if frame[name].dtype != float]
    continuous = frame[[name for name in parents if name not in labels]]
    added = (
        pd.get_dummies(frame[list(parents)], columns=labels, drop_first=True)
        if parents
        else continuous
    )
    if frame[child].dtype != float:
        model = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000).fit(added, frame[child])
        own = frame[child].to_numpy()[:, None] == model.classes_
        n_parameters = (added.shape[1] + 1) * (len(model.classes_) - 1)
        return model.predict_log_proba(added)[own].sum() - np.log(len(frame)) / 2 * n_parameters
    designs = [added]
    if labels:
        cells = pd.get_dummies(frame[labels].agg("|".join, axis=1), drop_first=True)
        designs.append(pd.concat([continuous, cells], axis=1))
    stacks = (np.vstack((frame[child], design.to_numpy(float).T)) for design in designs)
    return max(least_squares_bic(stack, 0, range(1, len(stack))) for stack in stacks)


@pytest.mark.parametrize("intervention_rows", [0, 150])
def test_mixed_families_match_scikit_learn_and_least_squares(intervention_rows):
    """Rows in which the child was set are as if they were not there."""
    frame = mixed_frame(700)
    problem = read_problem(frame, Options.of(score="bic"))
    names, cells = problem.dataset.names, problem.dataset.data
    for child in (names.index("outcome"), names.index("yield")):
        is_set = np.random.default_rng(0).permutation(len(frame)) < intervention_rows
        told = cells._replace(experiments=is_set.astype(np.int32), targets=np.array([(1, child)]))
        for parents in families(set(range(len(names))) - {child}):
            if cells.arity[[child, *parents]].all():
                continue
            expected = mixed_bic(frame[~is_set], names[child], [names[p] for p in parents])
            assert family_score(problem, child, parents, told) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("memory", [0.004, 128])
@pytest.mark.parametrize("seed", range(3))
def test_with_either_local_search_it_finds_the_exhaustive_optimum(seed, memory):
    island, problem = island_on(linear_frame(7, 300, seed), score="bic", memory=memory + 0.004)
    assert isinstance(island, LinearIsland) == (memory > 1)
    for _ in range(30):
        island.run_epoch()
    values = problem.dataset.values
    best = best_graph_score(7, lambda child, parents: least_squares_bic(values, child, parents))
    assert island.score == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("name", ["a", "v1_", "z"])
@pytest.mark.parametrize("plain", [False, True])
def test_a_constant_among_continuous_variables_scores_zero_and_gets_no_arc(name, plain):
    frame = linear_frame(3, 200)
    island, problem = island_on(frame.assign(**{name: 7.5}), "pbil", plain=plain)
    for _ in range(20):
        island.run_epoch()
    values = frame.to_numpy().T
    best = best_graph_score(3, lambda child, parents: least_squares_bic(values, child, parents))
    assert island.score == pytest.approx(best, abs=1e-6)
    assert problem.dataset.names.index(name) not in arc_list(island.best.parents)


def test_a_family_too_large_to_fit_is_refused_if_required_and_else_avoided():
    labels = np.random.default_rng(0).choice([f"s{state}" for state in range(60)], (2, 500))
    frame = linear_frame(2, 500).assign(a=labels[0], b=labels[1])
    with pytest.raises(InputError, match="gives 'b' parents with too many states"):
        island_on(frame, require=[("a", "b"), ("v0", "b")])
    island, _ = island_on(frame, plain=True, population=8)
    for _ in range(5):
        island.run_epoch()
    assert island.score > -1e6


def test_the_search_finds_the_optimum_of_a_mixed_table():
    island, problem = island_on(mixed_frame(700), score="bic")
    for _ in range(60):
        island.run_epoch()
    n_nodes = len(problem.score.arity)
    best = best_graph_score(n_nodes, lambda child, parents: family_score(problem, child, parents))
    assert island.score == pytest.approx(best, abs=1e-6)


def test_a_dense_graph_is_found_and_keeps_its_constraints_through_resumes():
    frame = pd.DataFrame(linear_values(25, 2000, density=0.5).T).add_prefix("v")
    given = {"score": "mdl", "require": [("v9", "v3")], "forbid": [("v0", "v1"), ("v1", "v2")]}
    (unbroken, problem), (broken, _) = (island_on(frame, **given) for _ in "ab")
    for _ in range(60):
        unbroken.run_epoch()
        broken.run_epoch()
        saved = {name: array.copy() for name, array in broken.state().items()}
        broken, _ = island_on(frame, seed=99, **given)
        broken.restore(saved)
    np.testing.assert_equal(broken.state(), unbroken.state())
    names = problem.dataset.names
    arcs = {(names[parent], names[child]) for parent, child in arc_list(broken.best.parents)}
    assert is_acyclic(arcs)
    assert arcs >= set(given["require"])
    assert not arcs & set(given["forbid"])
    assert broken.counts.kicks > 3
    assert len(arcs) > 120
