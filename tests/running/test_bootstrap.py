import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.dataset import DataMatrix
from islands.learning.replicate import EpochLength
from islands.learning.resampling import resampled_rows
from islands.model.graphs.comparison import compare
from islands.model.graphs.consensus import add_votes, consensus, strengths, votes_of
from islands.model.network import random_network
from reference import is_acyclic
from support import TIMEOUT, contents, frame_of, noisy_copy, run, searching, summary, write

NO_ARCS = np.zeros((0, 2), np.int64)


def test_strength_and_direction():
    rng = np.random.default_rng(0)
    a, b, d, loner = rng.integers(2, size=(4, 3000))
    columns = {
        "A": a,
        "B": b,
        "C": noisy_copy(a | b, rng),
        "D": d,
        "E": noisy_copy(d, rng),
        "F": loner,
    }
    pd.DataFrame(columns).to_csv("table.csv", index=False)
    forbid = write("forbid.csv", "from,to\nE,D\n")
    for out, constraints, direction in (("free", [], 0.5), ("told", ["--forbid", forbid], 1)):
        run(
            "bootstrap",
            "table.csv",
            "--replicates",
            5,
            "--epochs",
            1,
            "--out",
            out,
            *constraints,
            ranks=2,
            module="islands",
        )
        rows = pd.read_csv(f"{out}/strength.csv", index_col=["from", "to"]).drop(columns="rank")
        assert rows.loc["A", "C"].tolist() == [1, 1]
        assert rows.loc["C", "A"].tolist() == [1, 0]
        assert rows.loc["D", "E"].tolist() == [1, direction]
        assert (
            compare(
                map(tuple, pd.read_csv(f"{out}/arcs.csv").values),
                [("A", "C"), ("B", "C"), ("D", "E")],
            ).shd
            == 0
        )


def test_neither_a_stop_nor_the_ranks_change_the_result(table):
    arguments = ("bootstrap", table, "--epochs", 1, "--replicates", 20, "--out")
    run(*arguments, "whole", ranks=3, module="islands")
    with searching(*arguments, "broken", module="islands", cue="Resampling") as job:
        job.send_signal(signal.SIGUSR1)
        assert job.wait(TIMEOUT) == 75
    assert summary("broken")["replicates"] < 20
    run(*arguments, "broken", ranks=2, module="islands")
    for name in ("strength.csv", "arcs.csv"):
        assert contents("broken")[name] == contents("whole")[name]
    assert "holds a bootstrap, not a run" in run(table, "--out", "whole", status=2).stderr


def test_a_bootstrap_keeps_to_its_time_limit_and_goes_on_with_a_larger_one(table):
    run("bootstrap", table, "--epochs", 1, "--replicates", 1, "--out", "run", module="islands")
    limit = summary()["search_seconds"] + 0.3
    more = ("bootstrap", "--resume", "run", "--replicates", 10_000, "--time-limit", limit)
    run(*more, module="islands")
    assert summary()["reason"] == "the time limit is reached"
    assert "already finished" in run(*more, module="islands").stdout
    before = summary()
    run(*more, "--threshold", 0.9, module="islands")
    assert summary()["search_seconds"] == before["search_seconds"]


def test_the_threshold_can_be_changed_and_only_agreed_directions_are_marked():
    frame_of(random_network(15, np.random.default_rng(3)), 150).to_csv("t.csv", index=False)
    arguments = ("bootstrap", "t.csv", "--replicates", 10, "--epochs", 1, "--out", "run")
    assert "only 10 replicates" in run(*arguments, "--quiet", module="islands").stderr
    before, sizes = contents()["strength.csv"], set()
    for threshold in (0.15, 0.85):
        run("bootstrap", "--resume", "run", "--threshold", threshold, module="islands")
        assert contents()["strength.csv"] == before
        rows = pd.read_csv("run/cpdag.csv").merge(pd.read_csv("run/strength.csv"))
        assert (rows.strength > threshold).all()
        assert (rows.directed == (rows.direction >= 0.75)).all()
        sizes.add(len(rows))
    assert len(sizes) == 2


def test_each_experiment_is_resampled_within_itself():
    experiments = np.array([2, 0, 0, 2, 0, 0, 3, 0, 0, 0], np.int32)
    cells = DataMatrix(
        np.zeros((1, 10)), np.zeros((0, 10)), np.ones(1), experiments, np.array([(2, 0)])
    )
    draws = [resampled_rows(cells, np.random.default_rng(seed)) for seed in range(20)]
    assert all(sorted(experiments[rows]) == [0] * 5 + [2, 3] for rows in draws)
    assert all(len({*rows}) == len(rows) for rows in draws)
    assert {*np.concatenate(draws)} == {*range(10)} != {*draws[0]}


@pytest.mark.parametrize(
    ("n_rows", "n_nodes", "expected"),
    [(5000, 100, (1.0, 1)), (200, 100, (0.25, 1)), (5000, 8, (1.0, 16)), (10, 8, (25 / 256, 3))],
)
def test_few_rows_shorten_a_replicates_epochs_and_few_nodes_slice_them(n_rows, n_nodes, expected):
    assert EpochLength.by_default(n_rows, n_nodes) == expected


def numbered(network):
    return np.array(
        [(parent, child) for child, row in enumerate(network.parents) for parent in row]
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_consensus_is_acyclic_and_unanimous_votes_keep_their_class(seed):
    rng = np.random.default_rng(seed)
    knowledge = Knowledge(8, 7, NO_ARCS, np.zeros((0, 0), np.uint8), NO_ARCS)
    graphs = [numbered(random_network(8, rng)) for _ in range(3)]
    ballots = [votes_of(arcs, knowledge.fixer()) for arcs in graphs]
    assert is_acyclic(consensus(strengths(add_votes(*ballots), 3), knowledge))
    agreed = consensus(strengths(add_votes(ballots[0]), 1), knowledge)
    assert compare(*(map(tuple, arcs.astype(str)) for arcs in (agreed, graphs[0]))).shd == 0


def test_missing_values_do_not_make_a_bootstrap_depend_on_the_ranks(table):
    frame = pd.read_csv(table)[:300]
    frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1).to_csv("gaps.csv", index=False)
    for ranks in (1, 2):
        arguments = "bootstrap", "gaps.csv", "--out", ranks, "--replicates", 2, "--epochs", 1
        run(*arguments, ranks=ranks, module="islands")
    assert summary("1")["score"] == summary("2")["score"]
    for name in ("strength.csv", "effects.csv"):
        assert Path("1", name).read_text() == Path("2", name).read_text()
