"""Measure what a prior does to the graph and to the search's time, and how well arcs are ranked."""

import time
from argparse import Namespace
from collections.abc import Collection

import numpy as np
import pandas as pd

import islands
from bncore.arrays import Bools, Floats
from islands.common.team import Team
from islands.data.schema.arcs import Arc
from islands.learning.compiling.compiler import Compiler
from islands.learning.problem import Problem
from islands.learning.search.archipelago import Archipelago
from scripts.linear_tables import linear_table
from scripts.measuring import markdown
from scripts.tables import FOLDER, BenchTable, random_table, sampled, standard_network, tables_in

_FEW_ROWS = 60
_EPOCHS = 4
_ENTRIES = 1_000_000
_FURTHER_EPOCHS = 25
_REPLICATES = 50


def _false_arcs(
    names: list[str], true: Collection[Arc], number: int, rng: np.random.Generator
) -> list[Arc]:
    joined = set(map(frozenset, true))
    others = [(a, b) for a in names for b in names if a != b and frozenset((a, b)) not in joined]
    return [others[place] for place in rng.choice(len(others), number, replace=False)]


def _accuracies(frame: pd.DataFrame, true: list[Arc], rng: np.random.Generator) -> Floats:
    """Return the F of the skeleton and of the arcs, under each kind of prior."""
    right = [true[place] for place in rng.permutation(len(true))[: len(true) // 2]]
    wrong = _false_arcs(frame.columns.tolist(), true, 2 * len(right), rng)
    half_right = right + wrong[: len(right)]
    priors = [
        {},
        dict.fromkeys(half_right, 0.5),
        dict.fromkeys([*half_right, *(arc[::-1] for arc in half_right)], 0.5),
        dict.fromkeys(wrong, 0.5),
        dict.fromkeys(half_right, 0.8),
        dict.fromkeys(wrong, 0.8),
    ]
    found = (set(islands.learn(frame, prior=prior, epochs=_EPOCHS).arcs) for prior in priors)
    return np.array([[_f(arcs, true, form) for form in (frozenset, tuple)] for arcs in found])


def _f(found: Collection[Arc], true: Collection[Arc], form: type) -> float:
    return 2 * len(set(map(form, found)) & set(map(form, true))) / (len(found) + len(true))


def accuracy(given: Namespace) -> str:
    """Learn from few rows with no prior, one that is half right, and one that is all wrong."""
    n_rows = _FEW_ROWS * given.seeds
    tables = [linear_table(50, 3, n_rows), linear_table(200, 3, n_rows)]
    for name in ("alarm", "insurance", "win95pts"):
        tables.append(sampled(f"{name}-{n_rows}", standard_network(name), n_rows))
    rng = np.random.default_rng(0)
    rows = []
    for table in tables:
        frame = table.frame()
        parts = (frame[seed :: given.seeds] for seed in range(given.seeds))
        means = np.mean([_accuracies(part, table.true_arcs or [], rng) for part in parts], axis=0)
        rows.append([table.name.rpartition("-")[0], *(f"{a:.2f}, {b:.2f}" for a, b in means)])
    header = ["table", "none", "half right", "as pairs", "random"]
    return markdown([*header, "half right, at 0.8", "random, at 0.8"], rows)


def _large_prior(table: BenchTable) -> str:
    """Write a million random arcs, whose probabilities are log-uniform from 0.0001 to 0.1."""
    path = FOLDER / "tables" / f"{table.name}.prior.txt"
    if not path.exists():
        rng = np.random.default_rng(0)
        names = pd.read_csv(table.path, nrows=0).columns
        parents, children = np.divmod(rng.choice(len(names) ** 2, _ENTRIES, False), len(names))
        prior = pd.DataFrame({"from": names[parents], "to": names[children]})
        prior["probability"] = 10 ** rng.uniform(-4, -1, _ENTRIES)
        prior.to_csv(path, index=False, float_format="%.4g")
    return str(path)


def _search_seconds(problem: Problem, table: tuple[np.ndarray, ...], seed: int) -> Floats:
    """Return the processor time up to the end of the first descent, and of later epochs."""
    knowledge = problem.search_knowledge
    start = knowledge.parent_lists(knowledge.start)
    times = [time.process_time()]
    rng = np.random.default_rng(seed)
    island = problem.plan.island(table, knowledge.constraints, start, "wca", rng)
    archipelago = Archipelago(island, Team(), 1)
    while not archipelago.has_opened:
        archipelago.run_epoch(0)
    times.append(time.process_time())
    for epoch in range(_FURTHER_EPOCHS):
        archipelago.run_epoch(epoch)
    return np.diff([*times, time.process_time()])


def cost(given: Namespace) -> str:
    """Time the search without a prior and with one of a million arcs, in turns."""
    rows = []
    for table in (random_table(2000, 500), linear_table(1000, 3, 200), linear_table(3000, 2, 200)):
        problems, reading = [], []
        for prior in (None, _large_prior(table)):
            started = time.process_time()
            problems.append(islands.check(table.path, prior=prior).problem)
            reading.append(time.process_time() - started)
        free = problems[0]
        Compiler(free.score, None).searching(free.plan, "wca", is_shared=True)
        prepared = tuple(free.score.prepare(free.dataset.data))
        runs = [
            [_search_seconds(p, prepared, seed) for p in problems] for seed in range(given.seeds)
        ]
        without, weighted = np.mean(runs, axis=0)
        cells = [f"{a:.2f}, {b:.2f}" for a, b in zip(without, weighted, strict=True)]
        extra = weighted.sum() / without.sum() - 1
        rows.append([table.name, *cells, f"{extra:+.0%}", f"{reading[1] - reading[0]:.1f}"])
    header = ["table", "first descent, s", f"{_FURTHER_EPOCHS} more epochs, s", "in all"]
    return markdown([*header, "reading the prior, s"], rows)


def _average_precision(merits: Floats, is_true: Bools, n_true: int, n_arcs: int) -> float:
    """Return the average precision of some listed arcs. All the others tie for the last place."""
    _, tie, sizes = np.unique(-merits, return_inverse=True, return_counts=True)
    is_listed = merits > 0
    hits = np.append(np.bincount(tie, is_true & is_listed), n_true - is_true[is_listed].sum())
    return float(hits @ (hits.cumsum() / np.append(sizes.cumsum(), n_arcs)) / n_true)


def ranking(given: Namespace) -> str:
    """Give the average precision of the arcs, by the votes alone and by `rank`."""
    tables = [table for table in tables_in(given.tables) if table.true_file.exists()]
    rows = []
    for table in tables or [linear_table(200, 3, _FEW_ROWS)]:
        if given.names and table.name not in given.names.split(","):
            continue
        times = [time.process_time()]
        result = islands.bootstrap(table.path, replicates=_REPLICATES)
        times.append(time.process_time())
        found = result.strength
        times.append(time.process_time())
        true = {(parent, child) for parent, child in table.true_arcs or () if parent != child}
        is_true = np.array([arc in true for arc in zip(found["from"], found["to"], strict=True)])
        n_arcs = len(result.variables) * (len(result.variables) - 1)
        precisions = (
            _average_precision(merits.to_numpy().round(12), is_true, len(true), n_arcs)
            for merits in (found.strength * found.direction, 1 / found["rank"])
        )
        cells = [*(f"{value:.3f}" for value in precisions), *(f"{s:.1f}" for s in np.diff(times))]
        rows.append([table.name, *cells])
    return markdown(["table", "by the votes", "by `rank`", "replicates, s", "ranking, s"], rows)
