"""One run of one cell of an experiment, on the same island that `islands run` uses."""

import time
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from bncore.graphs.dag import arc_list
from islands.graphs.comparison import Comparison, compare
from islands.models.model import Model
from islands.runs.build_problem import build_problem
from islands.schema.dataset import Dataset, Variable
from islands.search.streams import ISLAND, random_stream
from islands.tasks.options import Options
from islands.tasks.warm_up import Compiler
from scripts.tables import standard_network

STAND_IN = "stand-in"


class Cell(NamedTuple):
    network: str
    n_rows: int
    options: Options


class Outcome(NamedTuple):
    lead: float  # the score less the true graph's
    comparison: Comparison
    correct: int  # arcs, as are the next three
    reversed: int
    additional: int
    missing: int
    seconds: float  # of the processor


Outcomes = dict[Cell, list[Outcome]]


def _stand_in() -> Model:
    """Nine binary nodes and eleven arcs, like the paper's unpublished Diabetes network. Invented.

    Each parent adds 2 to its child's log odds, or takes 2 away, so every arc shows in the data.
    """
    parents = [[], [], [0], [0, 1], [1], [2, 3], [3, 4], [5], [6, 7]]
    tables = []
    for node, row in enumerate(parents):
        signs = np.where(np.arange(len(row)) == node % 3, -1, 1)
        log_odds = 2 * np.moveaxis(np.indices([2] * len(row)) - 0.5, 0, -1) @ signs - 0.3
        chance = 1 / (1 + np.exp(-log_odds))
        tables.append(np.stack((1 - chance, chance), axis=-1))
    return Model.of_tables([f"N{node}" for node in range(9)], [["no", "yes"]] * 9, parents, tables)


@cache
def true_network(name: str) -> Model:
    return _stand_in() if name == STAND_IN else standard_network(name)


@lru_cache(maxsize=2)
def _sample(name: str, n_rows: int, seed: int) -> Dataset:
    network = true_network(name)
    codes = network.sample(n_rows, np.random.default_rng(seed)).codes
    labelled = zip(network.names, network.states, strict=True)
    variables = [Variable(node, "category", states) for node, states in labelled]
    return Dataset(name, variables, codes, np.zeros((0, n_rows)))


def run_trial(cell: Cell, seed: int) -> Outcome:
    """Each seed has a sample of its own, which all cells share."""
    network, options = true_network(cell.network), cell.options
    problem = build_problem(_sample(cell.network, cell.n_rows, seed), options)
    plan, cells, constraints = problem.plan, problem.dataset.data, problem.knowledge.constraints
    Compiler(plan.score, None).searching(plan, algorithm := plan.searching.algorithm(0))
    table, rng = plan.score.prepare(cells), random_stream(seed, ISLAND)
    started = time.process_time()
    island = plan.island(table, constraints, constraints.required, algorithm, rng)
    for _ in range(options.epoch_budget or 0):
        island.run_epoch()
    seconds = time.process_time() - started
    numbered = np.array([(p, child) for child, row in enumerate(network.parents) for p in row])
    lead = island.score - plan.score.of_graph(cells, numbered)
    found = {(network.names[a], network.names[b]) for a, b in arc_list(island.best.parents)}
    true = set(network.arcs)
    correct, flipped = len(found & true), len({arc[::-1] for arc in found} & true)
    extra, missing = len(found) - correct - flipped, len(true) - correct - flipped
    return Outcome(lead, compare(found, true), correct, flipped, extra, missing, seconds)
