import numpy as np
import pandas as pd
import pytest

import islands
from bncore.graphs.dag import parent_lists
from bncore.imputation import redraw_cells
from islands.graphs.comparison import compare
from islands.models.model import random_model
from support import frame_of, noisy_copy


def blanked(values, share, rng):
    return np.where(rng.random(len(values)) < share, np.nan, values)


def test_blanks_invent_no_arcs():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=20_000)
    b = noisy_copy(a, rng)
    loner = blanked(rng.integers(3, size=len(a)), 0.8, rng)
    frame = pd.DataFrame({"A": a, "B": blanked(b, 0.3, rng), "C": noisy_copy(b, rng), "D": loner})
    result = islands.learn(frame, epochs=2)
    assert set(map(frozenset, result.arcs)) == {frozenset("AB"), frozenset("BC")}
    assert "imputed" in result.summary["score_refers_to"]
    as_state = islands.learn(frame, epochs=2, missing="state")
    assert frozenset("AC") in set(map(frozenset, as_state.arcs))


def test_a_tenth_blank_costs_little():
    frame = frame_of(random_model(20, np.random.default_rng(3)), 5000)
    holed = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    assert (
        compare(islands.learn(holed, epochs=3).arcs, islands.learn(frame, epochs=3).arcs).skeleton.f
        > 0.9
    )


def test_cells_are_drawn_from_their_posterior():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=40_000)
    b = noisy_copy(a, rng, 0.2)
    codes = np.array([a, b, noisy_copy(b, rng, 0.1)], np.uint16)
    codes[1, :10_000] = 0
    cells = np.column_stack((np.arange(10_000), np.ones(10_000))).astype(np.int32)
    redraw_cells(codes, np.full(3, 2), parent_lists(np.array([(0, 1), (1, 2)]), 3), cells, 20, rng)
    a, b, c = codes[:, :10_000]
    assert b[(a == 0) & (c == 1)].mean() == pytest.approx(
        0.2 * 0.9 / (0.2 * 0.9 + 0.8 * 0.1), abs=0.05
    )
