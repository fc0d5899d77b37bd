"""Variable elimination, for single questions and for rows, against the whole joint distribution."""

import numpy as np
import pytest

from handmade import rows_of
from islands.inference.methods import elimination
from islands.inference.posterior import posterior
from islands.inference.table_network import TableNetwork
from islands.model.network import Network, random_network


def joint_distribution(model, facts):
    """Multiply out the tables of the variables that are not set, and mask the stated states."""
    operands = []
    for node, table in enumerate(model.tables):
        own = facts[facts[:, 0] == node]
        is_allowed = np.isin(np.arange(table.shape[-1]), own[:, 1]) | (len(own) == 0)
        operands += is_allowed.astype(float), [node]
        if not own[:, 2].any():
            operands += table, [*model.parents[node], node]
    return np.einsum(*operands, list(range(len(model.names))))


@pytest.mark.parametrize("seed", range(20))
def test_states_sets_and_interventions(seed):
    rng = np.random.default_rng(seed)
    model = random_network(9, rng)
    network = TableNetwork(model)
    for _ in range(5):
        known, several, is_set, other = rng.permutation(9)[:4]
        last = len(model.states[several]) - 1
        facts = np.array([(known, 1, 0), (several, 0, 0), (several, last, 0), (is_set, 0, 1)])
        joint = joint_distribution(model, facts)
        for target in (several, other):
            expected = np.einsum(joint, list(range(9)), [target]) / joint.sum()
            assert network.probabilities(int(target), facts) == pytest.approx(expected)


def test_it_declines_what_is_impossible_or_would_underflow():
    n_children = 400
    tables = [np.array([1.0, 0.0]), *[np.array([[0.01, 0.99], [0.02, 0.98]])] * n_children]
    names = list(map(str, range(len(tables))))
    model = Network.of_tables(names, [["a", "b"]] * len(names), [[], *[[0]] * n_children], tables)
    network = TableNetwork(model)
    assert network.probabilities(1, np.array([(0, 0, 0)])) == pytest.approx([0.01, 0.99])
    assert network.probabilities(1, np.array([(0, 1, 0)])) is None
    assert network.probabilities(0, np.array([(n, 0, 0) for n in range(1, len(names))])) is None


@pytest.mark.parametrize("max_enumerated", [0, 1 << 20])
@pytest.mark.parametrize("seed", range(4))
def test_the_summaries_likelihoods_and_draws_of_rows(seed, max_enumerated, monkeypatch):
    monkeypatch.setattr(elimination, "_MAX_ENUMERATED", max_enumerated)
    rng = np.random.default_rng(seed)
    model = random_network(8, rng)
    *_, first, second = model.order
    cells = np.full((2, 8), np.nan)
    cells[:, [first, second]] = [(0, 1), (1, 1)]
    unknown = model.order[:3]
    found = posterior(model, rows_of(model, cells), unknown)
    draws = found.draws(20_000, rng).columns
    for row, own in enumerate(cells):
        facts = np.array([(node, own[node], 0) for node in (first, second)], int)
        joint = joint_distribution(model, facts)
        assert found.likelihoods().by_cell[:, row].sum() == pytest.approx(np.log(joint.sum()))
        expected = np.einsum(joint, list(range(8)), unknown) / joint.sum()
        assert found.summaries()[0][row] == pytest.approx(expected.sum(axis=(1, 2)))
        shares = np.zeros_like(expected)
        np.add.at(shares, tuple(column[row] for column in draws), 1 / 20_000)
        assert shares == pytest.approx(expected, abs=0.012)
