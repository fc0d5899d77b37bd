"""The column `rank` of a bootstrap, and the posterior probabilities behind it."""

import math
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

import islands
from bncore.graphs.dag import NONE
from islands.learning.ranking.candidates import N_CANDIDATES
from islands.learning.ranking.posterior import arc_probabilities
from reference import least_squares_bic
from series import dynamic_frame
from support import linear_frame, mixed_frame


def enumerated_probabilities(values, required, rebates):
    """Sum over every ordering, and every parent set that it allows."""
    n_nodes = len(values)
    weights = {
        (child, parents): math.exp(
            least_squares_bic(values, child, parents) + rebates[list(parents), child].sum()
        )
        for child in range(n_nodes)
        for size in range(n_nodes)
        for parents in combinations(set(range(n_nodes)) - {child}, size)
        if all(parent in parents for parent, own in required if own == child)
    }
    total = 0.0
    sums = np.zeros((n_nodes, n_nodes))
    for order in permutations(range(n_nodes)):
        of_child = np.zeros(n_nodes)
        of_arc = np.zeros((n_nodes, n_nodes))
        for (child, parents), weight in weights.items():
            if set(parents) <= set(order[: order.index(child)]):
                of_child[child] += weight
                of_arc[list(parents), child] += weight
        if of_child.all():
            total += of_child.prod()
            sums += of_child.prod() * of_arc / of_child
    return sums / total


@pytest.mark.parametrize("required", [[], [(3, 1)]])
def test_the_probabilities_are_those_of_an_enumeration(required, monkeypatch):
    monkeypatch.setattr("islands.learning.ranking.posterior._CHAINS", (1000, 1000))
    require = [(f"v{parent}", f"v{child}") for parent, child in required]
    frame = linear_frame(4, 30, seed=3, density=0.6)
    problem = islands.check(frame, score="bic", require=require, max_parents=3).problem
    data = problem.dataset.data
    rng = np.random.default_rng(0)
    rebates = rng.normal(size=(4, 4))
    candidates = np.full((4, 3), NONE, np.int32)
    for child in range(4):
        free = [p for p in range(4) if p != child and (p, child) not in required]
        candidates[child, : len(free)] = free
    constraints = problem.knowledge.constraints
    own_rebates = rebates[candidates, np.arange(4)[:, np.newaxis]]
    arcs, found = arc_probabilities(
        problem.score.scorer_of(data),
        constraints,
        candidates,
        own_rebates,
        constraints.required,
        rng,
    )
    expected = enumerated_probabilities(data.values, required, rebates)
    assert len(arcs) == 12
    assert found == pytest.approx(expected[arcs[:, 0], arcs[:, 1]], abs=0.04)


def test_a_weak_pair_that_no_replicate_joins_ranks_above_noise():
    noise = np.random.default_rng(0).normal(size=(400, 30))
    # The columns are made exactly uncorrelated, and then given one strong and one weak arc.
    frame = pd.DataFrame(np.linalg.qr(noise - noise.mean(axis=0))[0]).add_prefix("v")
    frame = frame.assign(v1=frame.v1 + frame.v0, v7=frame.v7 + 0.1 * frame.v20)
    found = islands.bootstrap(frame, score="bic", arc_price=6, replicates=3, epochs=1).strength
    pairs = [{*arc} for arc in zip(found["from"], found["to"], strict=True)]
    assert pairs[:4] == [{"v0", "v1"}] * 2 + [{"v7", "v20"}] * 2
    assert found.strength.tolist() == [1, 1] + [0] * (len(found) - 2)
    assert found["rank"].tolist() == list(range(1, len(found) + 1))
    assert len(found) == 30 * N_CANDIDATES


def test_curved_effects_rank_above_their_straight_stand_in():
    """Lines see only that y and z go together, and the tiers give that arc all of the posterior."""
    x, noise, other = np.random.default_rng(0).normal(size=(3, 500))
    frame = pd.DataFrame({"x": x, "y": x**2 + noise / 3, "z": np.abs(x) + other / 2})
    found = islands.bootstrap(frame, tiers={"y": 1, "z": 2}, replicates=3, epochs=1).strength
    arcs = (found["from"] + found["to"]).tolist()
    assert arcs.index("yz") > max(arcs.index("xy"), arcs.index("xz"))


def test_ranks_follow_constraints_and_weights_and_survive_saving():
    frame = mixed_frame(150).assign(constant="k")
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.02)
    options = {"require": [("rain", "soil")], "tiers": {"dose": 1, "seed": 2}, "epochs": 1}
    result = islands.bootstrap(
        frame, prior=[("dose", "seed", 0.3)], replicates=2, out="run", **options
    )
    pd.testing.assert_frame_equal(pd.read_csv("run/strength.csv"), result.strength)
    pd.testing.assert_frame_equal(islands.load("run").strength, result.strength)
    ranks = result.strength.set_index(["from", "to"])["rank"]
    assert ("seed", "dose") not in ranks
    assert "constant" not in result.strength[["from", "to"]].to_numpy()
    assert ranks["rain", "soil"] <= 6
    assert ranks["soil", "rain"] > 20
    assert ranks["dose", "seed"] < min(ranks["dose", "soil"], ranks["dose", "rain"])


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_every_lagged_arc_of_a_narrow_table_is_ranked():
    found = islands.bootstrap(dynamic_frame(300), lags=2, replicates=2, epochs=1).strength
    assert found.groupby("lag").size().tolist() == [12, 16, 16]
    assert set(found.strength[:5]) == {1}


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_hidden_factors_are_allowed_for_and_not_ranked():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 12)) + rng.normal(size=(300, 1))).add_prefix("v")
    frame["v1"] += frame["v0"]
    options = {"factors": 1, "prior": [("v5", "v6", 0.9999)], "epochs": 1}
    found = islands.bootstrap(frame, replicates=2, **options).strength
    assert len(found) == 12 * 11
    assert {*found["from"][:4], *found["to"][:4]} == {"v0", "v1", "v5", "v6"}
    result = islands.learn(frame, **options)
    weighted, free = (islands.score(frame, result, prior=p).score for p in (options["prior"], None))
    assert weighted - free == pytest.approx(math.log(12 * 9999))
