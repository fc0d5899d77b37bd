"""A column answers to the name that its frame has, and that name survives in every CSV file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import islands
from support import command, noisy_copy

RNG = np.random.default_rng(0)
FIRST = RNG.integers(2, size=300)
SECOND = noisy_copy(FIRST, RNG)

pytestmark = pytest.mark.filterwarnings("ignore::islands.InputWarning")


@pytest.mark.parametrize(("name", "matched"), [("cafe\u0301", "café"), ("dose ", "dose")])
class TestTheFramesOwnName:
    def test_in_options_for_reading(self, name, matched):
        frame = pd.DataFrame({name: FIRST + 1, "b": SECOND, "c": FIRST})

        def kinds(table=frame, **options):
            return islands.check(table, **options).columns["kind"]

        assert kinds(numeric=[name])[matched] == "measurement"
        assert kinds(categorical=[name])[matched] == "category"
        assert kinds(columns=[name, "b"])[matched] == "category"
        assert kinds(missing_values={name: 1})[matched] == "constant"
        left_out = kinds(exclude=[matched])[matched]
        assert kinds(exclude=[name])[matched] == kinds(counts=name)[matched] == left_out
        assert kinds(frame.assign(**{name: "b"}), interventions=name)[matched] == left_out

    def test_in_constraints_and_results(self, name, matched):
        frame = pd.DataFrame({name: FIRST, "b": SECOND})
        for options in ({"tiers": {name: 2, "b": 1}}, {"forbid": [(name, "b")]}):
            result = islands.learn(frame, epochs=1, **options)
            assert result.arcs == [("b", matched)]
        assert result.parents(name) == result.markov_blanket(name) == ["b"]
        assert result.predict(frame, name)[name].tolist() == SECOND.tolist()


def test_a_carriage_return_is_quoted(capsys):
    name, labels = "a\rb", ["x\ry", "z"]
    frame = pd.DataFrame({name: np.array(labels)[FIRST], "c": SECOND})
    result = islands.learn(frame, out="run", require=[(name, "c")], epochs=1)
    result.export("net.adj.csv")
    islands.predict(result, frame, name, out="predicted.csv")
    command(capsys, "sample", "run", "--rows", 50, "--out", "drawn.csv")
    for file in ("run/arcs.csv", "run/cpdag.csv", "run/effects.csv", "drawn.true.csv"):
        assert pd.read_csv(file)[["from", "to"]].to_numpy().tolist() == [[name, "c"]]
        assert b"\r\n" not in Path(file).read_bytes()
    assert islands.compare("net.adj.csv", "run/arcs.csv").shd == 0
    for file in ("predicted.csv", "drawn.csv"):
        assert set(pd.read_csv(file)[name]) == set(labels)
    assert result.evaluate("drawn.csv").unseen_cells == 0
