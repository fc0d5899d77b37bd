"""Run one setting of a paper's experiment, on the same kind of island that `islands run` uses."""

import time
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from bncore.graphs.dag import arc_list
from islands.data.schema.dataset import Dataset, Variable
from islands.learning.compiling.compiler import Compiler
from islands.learning.options import Options
from islands.learning.search.streams import ISLAND, random_stream
from islands.model.graphs.comparison import Comparison, compare
from islands.model.network import Network
from islands.running.build_problem import build_problem
from scripts.tables import standard_network

STAND_IN = "stand-in"


class Cell(NamedTuple):
    """One cell of a paper's table: a network, a sample size and the search's options."""

    network: str
    n_rows: int
    options: Options


class Outcome(NamedTuple):
    """The result of one run, compared with the true graph."""

    lead: float  # the score minus the true graph's
    comparison: Comparison
    correct: int  # this and the next three are numbers of arcs
    reversed: int
    additional: int
    missing: int
    seconds: float  # processor time


Outcomes = dict[Cell, list[Outcome]]


def _stand_in() -> Network:
    """Return an invented network of the size of the paper's unpublished Diabetes network.

    It has nine binary nodes and eleven arcs. Each parent changes its child's log odds by 2, so that
    every arc shows in the data.
    """
    parents = [[], [], [0], [0, 1], [1], [2, 3], [3, 4], [5], [6, 7]]
    tables = []
    for node, row in enumerate(parents):
        signs = np.where(np.arange(len(row)) == node % 3, -1, 1)
        log_odds = 2 * np.moveaxis(np.indices([2] * len(row)) - 0.5, 0, -1) @ signs - 0.3
        probability = 1 / (1 + np.exp(-log_odds))
        tables.append(np.stack((1 - probability, probability), axis=-1))
    return Network.of_tables(
        [f"N{node}" for node in range(9)], [["no", "yes"]] * 9, parents, tables
    )


@cache
def true_network(name: str) -> Network:
    """Return a standard network by name, or the stand-in for Diabetes."""
    return _stand_in() if name == STAND_IN else standard_network(name)


@lru_cache(maxsize=2)
def _sample(name: str, n_rows: int, seed: int) -> Dataset:
    network = true_network(name)
    codes = network.sample(n_rows, np.random.default_rng(seed)).codes
    labelled = zip(network.names, network.states, strict=True)
    variables = [Variable(node, "category", states) for node, states in labelled]
    return Dataset(name, variables, codes, np.zeros((0, n_rows)))


def run_trial(cell: Cell, seed: int) -> Outcome:
    """Run one cell with one seed. Each seed has its own sample, which all cells share."""
    network = true_network(cell.network)
    options = cell.options
    problem = build_problem(_sample(cell.network, cell.n_rows, seed), options)
    plan = problem.plan
    data = problem.dataset.data
    constraints = problem.knowledge.constraints
    algorithm = plan.searching.algorithm(0)
    Compiler(plan.score, None).searching(plan, algorithm)
    table = plan.score.prepare(data)
    rng = random_stream(seed, ISLAND)
    started = time.process_time()
    island = plan.island(table, constraints, constraints.required, algorithm, rng)
    for _ in range(options.epoch_budget or 0):
        island.run_epoch()
    seconds = time.process_time() - started
    numbered = np.array([(p, child) for child, row in enumerate(network.parents) for p in row])
    lead = island.score - plan.score.of_graph(data, numbered)
    found = {(network.names[a], network.names[b]) for a, b in arc_list(island.best.parents)}
    true = set(network.arcs)
    correct = len(found & true)
    flipped = len({arc[::-1] for arc in found} & true)
    extra = len(found) - correct - flipped
    missing = len(true) - correct - flipped
    return Outcome(lead, compare(found, true), correct, flipped, extra, missing, seconds)
