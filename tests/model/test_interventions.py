"""The do operator on a model."""

import numpy as np
import pytest

from handmade import model_of, normal
from islands.model.families.table import ProbabilityTable


def test_a_variable_that_is_set_moves_its_children_and_not_its_parents():
    coin = ProbabilityTable([], np.array([0.9, 0.1]))
    families = normal(1.0), normal(slopes={0: 1.0}), normal(slopes={0: 3.0, 1: 2.0}), coin
    model = model_of(*families, arity=[0, 0, 0, 2])
    drawn = model.do({1: 5.0, 3: 1}).sample(20_000, np.random.default_rng(0))
    assert [column.mean() for column in drawn.columns()] == pytest.approx([1, 5, 13, 1], abs=0.07)
    assert model.parents[1] == [0]
