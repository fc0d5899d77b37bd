"""The arithmetic of columns, against a list of them all, and new rows in a layout."""

import numpy as np
import pytest

from islands.data.layout import Layout, Role
from islands.data.rows import MISSING, OBSERVED, SET, Rows
from islands.data.time.timeline import Timeline
from islands.data.time.unrolling import unrolled_rows


@pytest.mark.parametrize("shape", [(3, 0, 0), (3, 2, 0), (2, 0, 2), (4, 1, 3)])
@pytest.mark.parametrize("n_steps", [1, 3])
def test_each_column_is_one_variable_at_one_lag(shape, n_steps):
    n_nodes, n_lags, n_factors = shape
    layout = Layout(*shape).unrolled(n_steps)
    measured = [(node, lag) for lag in range(n_lags + n_steps) for node in range(n_nodes)]
    hidden = [(n_nodes + factor, lag) for lag in range(n_steps) for factor in range(n_factors)]
    assert layout == Layout.of_width(len(measured + hidden), layout.n_lags, n_factors, n_steps)
    for column, (variable, lag) in enumerate(measured + hidden):
        assert (layout.variable(column), layout.lag(column)) == (variable, lag)
        assert layout.column(variable, lag) == layout.columns_of(variable)[lag] == column
        role = Role.FACTOR if variable >= n_nodes else Role.COPY if lag else Role.NODE
        assert layout.role(column) is role
        assert (column in layout.past) == (lag >= n_steps)


def test_a_rows_past_is_given_and_ends_at_a_gap():
    """The rows stand in reverse order, with a gap before the last two, and one cell was set."""
    rows = Rows([np.array([50.0, 40, 30, 20, 10])], np.array([[0, 0, 0, SET, 0]], np.uint8))
    timeline = Timeline(np.arange(5)[::-1], np.zeros(5, int), np.array([0, 1, 2, 200, 201]))
    found = unrolled_rows(rows, timeline, Layout(1, 1).unrolled(2), np.array([2, 4]))
    assert np.array(found.columns)[found.is_known].tolist() == [30, 50, 20, 40, 10]
    assert found.status.T.tolist() == [[OBSERVED, SET, SET], [OBSERVED, OBSERVED, MISSING | SET]]
    assert timeline.rows_since_gap(np.arange(5)).tolist() == [0, 1, 2, 0, 1]
