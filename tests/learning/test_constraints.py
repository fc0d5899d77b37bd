"""The search respects required arcs, forbidden arcs, tiers and the limit on parents."""

import numpy as np
import pytest

from bncore.graphs.dag import arc_list
from islands.model.network import random_network
from reference import is_acyclic, optimum
from support import frame_of, island_on


def random_knowledge(names, rng):
    """Return random constraints that agree with one node ordering, so that they can be met."""
    order = rng.permutation(names).tolist()
    tiers = {name: rank * 3 // len(order) for rank, name in enumerate(order) if rng.random() < 0.6}
    require = {(order[rng.integers(rank)], order[rank]) for rank in range(2, len(order), 3)}
    forbid = {(a, b) for a in names for b in names if rng.random() < 0.3} - require
    return {"require": require, "forbid": forbid, "tiers": tiers, "max_parents": 2}


def is_allowed(child, parents, given):
    tiers = given["tiers"]
    return (
        len(parents) <= given["max_parents"]
        and all(parent in parents for parent, head in given["require"] if head == child)
        and not any((parent, child) in given["forbid"] for parent in parents)
        and not any(tiers.get(parent, -1) > tiers.get(child, 9) for parent in parents)
    )


def individuals(island):
    """Yield the parent lists of every graph in an island's state."""
    for name, array in island.state().items():
        if name.endswith("/parents"):
            yield from array.reshape(-1, *array.shape[-2:])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("plain", [False, True])
def test_constraints_hold_in_every_individual_through_migration_and_resume(seed, plain):
    rng = np.random.default_rng(seed)
    frame = frame_of(random_network(12, rng), 300)
    names = sorted(frame.columns)
    given = random_knowledge(names, rng)
    settings = (
        {"plain": True, "population": 10, "transpose": ["arc", "matrix"][seed % 2]} if plain else {}
    )
    algorithms = ["wca", "pbil", "mimic", "boa"]
    ring = [island_on(frame, name, seed, **given, **settings)[0] for name in algorithms]
    n_checked = 0
    for _ in range(8):
        for place, name in enumerate(algorithms):
            ring[place].run_epoch()
            ring[place].receive(ring[place - 1].elites(2))
            resumed, _ = island_on(frame, name, **given, **settings)
            resumed.restore(ring[place].state())
            ring[place] = resumed
            for parents in individuals(resumed):
                n_checked += 1
                assert is_acyclic(arc_list(parents))
                for child, row in zip(names, parents, strict=True):
                    assert is_allowed(child, [names[p] for p in row if p >= 0], given)
    assert n_checked > 200


@pytest.mark.parametrize("seed", range(6))
def test_finds_the_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    frame = frame_of(random_network(7, rng), 300)
    names = sorted(frame.columns)
    given = random_knowledge(names, rng)
    island, problem = island_on(frame, **given)
    for _ in range(30):
        island.run_epoch()
    best = optimum(
        problem.dataset.codes,
        problem.dataset.arity,
        "bic",
        lambda child, parents: is_allowed(names[child], [names[p] for p in parents], given),
    )
    assert island.score == pytest.approx(best, abs=1e-6)
