"""The column that names what the experimenter set."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import islands
from islands import InputError
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
from islands.model.graphs.equivalence import reversible_arcs
from support import command, noisy_copy, run, write

TABLE = "c,a b,b,set\nu,u,v,b; a b\nv,u,u,\nu,v,,c\nv,v,v,a b;b;\nu,u,u,NA\nv,u,v,b\n"


def read(table=None, **options):
    table = write("t.csv", TABLE) if table is None else table
    return read_dataset(table, Reading(interventions="set", **options))


def chain(settings, n_rows=400):
    rng, parts = np.random.default_rng(0), []
    for target in settings:
        columns, last = {}, rng.integers(2, size=n_rows)
        for name in "dbca":
            last = rng.integers(2, size=n_rows) if name == target else noisy_copy(last, rng)
            columns[name] = last
        parts.append(pd.DataFrame(columns).assign(set=target))
    return pd.concat(parts)


def test_experiments_are_numbered_by_their_sorted_targets():
    dataset = read()
    assert dataset.names == ["a b", "b", "c"]
    assert dataset.experiments.tolist() == [1, 0, 3, 1, 0, 2]
    assert dataset.targets.tolist() == [[1, 0], [1, 1], [2, 1], [3, 2]]


def test_frames_and_parquet_give_the_same_with_texts_or_lists():
    frame = pd.read_csv(write("t.csv", TABLE))
    listed = frame.assign(set=[["b", "a b"], [], ["c"], ["a b", "b"], None, ["b"]])
    listed.to_parquet("t.parquet")
    for table in (frame, frame.astype("category"), listed, "t.parquet"):
        assert read(table).digest == read().digest


def test_an_experiment_goes_with_its_last_row():
    dataset = read(missing="drop")
    assert dataset.experiments.tolist() == [1, 0, 1, 0, 2]
    assert dataset.targets.tolist() == [[1, 0], [1, 1], [2, 1]]


def test_a_target_that_is_left_out_is_passed_over():
    dataset = read(columns=("b", "c"))
    assert dataset.experiments.tolist() == [1, 0, 2, 1, 0, 1]
    assert "left out: a b." in dataset.notes[0]


def test_controls_alone_are_a_plain_table():
    frame = chain([""])
    assert read(frame).digest == read_dataset(frame.drop(columns="set"), Reading()).digest


def test_an_unknown_name_is_given_with_its_line():
    with pytest.raises(InputError, match=r"line 8: .* no variable 'cc' to set; did you mean 'c'"):
        read(write("t.csv", TABLE + "u,u,u,b;cc\n"))


def test_check_says_what_was_found(capsys):
    printed = command(capsys, "check", write("t.csv", TABLE), "--interventions", "set")
    assert "3 experiments and 2 rows of controls. Set: a b (2 rows), b (3 rows), c (1" in printed


def test_experiments_settle_every_direction_of_a_chain():
    chain(["", *"abcd"]).to_csv("t.csv", index=False)
    run("t.csv", "--interventions", "set", "--epochs", 2, "--out", "run")
    assert Path("run/cpdag.csv").read_text().split()[1:] == ["b,c,TRUE", "c,a,TRUE", "d,b,TRUE"]
    assert islands.load("run").undirected == []


def test_a_variable_set_in_every_row_has_no_parents():
    frame = chain([""]).assign(set="c")
    result = islands.learn(frame, interventions="set", epochs=2)
    assert {arc for arc in result.arcs if "c" in arc} == {("c", "a"), ("c", "b")}
    with pytest.raises(InputError, match="'c' is set in every row"):
        islands.learn(frame, interventions="set", require=[("b", "c")])


def test_open_arcs_are_those_of_hauser_and_buehlmanns_classes():
    """Two DAGs are in one class if they share colliders, and skeletons under each experiment."""
    rng, none = np.random.default_rng(0), np.zeros((0, 2), np.int64)

    def marks(arcs, experiments):
        joined = set(map(frozenset, arcs))
        colliders = {
            (a, b, c) for a, c in arcs for b, d in arcs if c == d and a < b and {a, b} not in joined
        }
        return colliders, [{frozenset(a) for a in arcs if a[1] not in e} for e in experiments]

    def is_acyclic(arcs):
        matrix = np.zeros((5, 5))
        matrix[tuple(np.reshape(arcs, (-1, 2)).astype(int).T)] = 1
        return not np.linalg.matrix_power(matrix, 5).any()

    for _ in range(60):
        arcs = [(a, b) for b in range(5) for a in range(b) if rng.random() < 0.6]
        experiments = [[], *(np.flatnonzero(rng.random(5) < 0.3).tolist() for _ in range(2))]
        own, expected = marks(arcs, experiments), set()
        for other in product(*((arc, arc[::-1]) for arc in arcs)):
            if marks(other, experiments) == own and is_acyclic(other):
                expected |= set(arcs) - set(other)
        targets = np.array([(n, v) for n, nodes in enumerate(experiments) for v in nodes])
        knowledge = Knowledge(5, 4, none, np.zeros((0, 0), np.uint8), none, targets)
        assert reversible_arcs(arcs, knowledge.fixer()) == expected


def test_a_subset_of_the_variables_keeps_its_interventions():
    frame = pd.DataFrame({name: list("uvuv") for name in "abc"} | {"set": ["a", "c", "", "b;c"]})
    data = read_dataset(frame, Reading(interventions="set")).data
    rows = data.take_variables(np.array([1, 2])).intervention_rows()
    assert [found.tolist() for found in rows] == [[3], [1, 3]]
