"""The categorical scores, checked against worked examples and a plain reference implementation."""

import math

import numpy as np
import pytest

from bncore.graphs.dag import parent_lists
from bncore.scores.evaluation import local_scores
from bncore.scores.table import build_table
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.discrete import DiscreteScore
from islands.learning.scores.settings import Scoring
from reference import local_score, regret
from support import extensions

SCORES = ["mdl", "bic", "aic", "k2", "bdeu"]


def scorer_of(codes, arity, score, ess, n_bytes=1 << 25):
    """Build the scorer of a table of state codes, of shape (variables, rows)."""
    data = DataMatrix(codes, np.zeros((0, codes.shape[1])), np.array(arity))
    chosen = DiscreteScore(Scoring(score, ess), data.arity, data.n_rows)
    return chosen.scorer(chosen.prepare(data), n_bytes)


def family_score(codes, arity, child, parents, score, ess=1.0):
    scorer = scorer_of(codes, arity, score, ess)
    arcs = np.array([(parent, child) for parent in parents], np.int64)
    return local_scores(scorer, parent_lists(arcs, len(arity)))[child]


def skewed_table(rng, n_rows, arity):
    """Draw a table with rare states, unseen states and a near copy, to exercise the shortcuts."""
    codes = np.array([rng.choice(r, n_rows, p=rng.dirichlet([0.4] * r)) for r in arity])
    codes[1] = np.where(rng.random(n_rows) < 0.9, codes[0] % arity[1], codes[1])
    return codes


@pytest.mark.parametrize(
    ("parents", "expected"),
    [
        ([], {"k2": -7.832014, "bdeu": -9.012042, "bic": -8.383433}),
        ([0], {"k2": -6.802395, "bdeu": -8.115954, "bic": -7.402604}),
        ([0, 1], {"k2": -6.802395, "bdeu": -9.075100, "bic": -10.986123}),
    ],
)
def test_worked_example(parents, expected):
    codes = np.array([[0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]])
    for score, value in expected.items():
        assert family_score(codes, [2, 2, 3], 2, parents, score) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("n_rows", [1, 7, 249, 1500, 70_001])
def test_families_and_their_extensions_match_the_reference(score, n_rows):
    rng = np.random.default_rng(n_rows)
    for _ in range(8 if n_rows < 10_000 else 1):
        arity = rng.choice([1, 2, 2, 3, 5, 40, 300] if n_rows < 10_000 else [2, 3], 8)
        codes = skewed_table(rng, n_rows, arity)
        ess = rng.choice([0.1, 1, 50])
        child, *parents = rng.permutation(8)[: rng.integers(1, 5)].tolist()
        scorer = scorer_of(codes, arity, score, ess, n_bytes=0)
        base, extended = extensions(scorer, child, np.array(parents, np.int32), 8)
        expected = local_score(codes, arity, child, parents, score, ess)
        assert base == pytest.approx(expected, rel=1e-10, abs=1e-7)
        assert family_score(codes, arity, child, parents, score, ess) == pytest.approx(base)
        for other in set(range(8)) - {child, *parents}:
            wanted = local_score(codes, arity, child, [*parents, other], score, ess)
            if extended[other] == -np.inf:
                assert wanted <= base + 1e-7
            else:
                assert extended[other] == pytest.approx(wanted, rel=1e-10, abs=1e-7)


@pytest.mark.parametrize("score", SCORES)
def test_more_configurations_than_an_integer_holds(score):
    arity = np.full(71, 2)
    parents = list(range(1, 71))
    codes = np.random.default_rng(0).integers(2, size=(71, 20)).repeat(3, axis=1)
    expected = local_score(codes, arity, 0, parents, score)
    assert family_score(codes, arity, 0, parents, score) == pytest.approx(expected)


def test_the_regret_is_near_the_exact_binomial_regret():
    exact = sum(math.comb(200, k) * (k / 200) ** k * (1 - k / 200) ** (200 - k) for k in range(201))
    assert regret(200, 2) == pytest.approx(math.log(exact), abs=0.16)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("arity", [[2, 3, 2, 2, 3], [3, 300, 200, 2, 2]])
def test_a_family_leaves_out_the_rows_in_which_its_child_was_set(score, arity):
    rng = np.random.default_rng(0)
    codes = skewed_table(rng, 603, arity)
    experiments = rng.integers(4, size=603, dtype=np.int32)
    targets = np.array([(1, 0), (2, 1), (3, 0), (3, 4)])
    data = DataMatrix(codes, np.zeros((0, 603)), np.array(arity), experiments, targets)
    scorer = DiscreteScore(Scoring(score), data.arity, 603).scorer_of(data)
    kept = experiments % 2 == 0
    for parents in ([], [1], [1, 2]):
        base, extended = extensions(scorer, 0, np.array(parents, np.int32), 5)
        assert base == pytest.approx(local_score(codes[:, kept], arity, 0, parents, score))
        wanted = local_score(codes[:, kept], arity, 0, [*parents, 3], score)
        assert extended[3] == pytest.approx(wanted) or (extended[3] == -np.inf and wanted < base)


def test_a_state_code_equal_to_the_number_of_states_is_refused():
    with pytest.raises(ValueError, match="state code"):
        build_table(np.array([[0, 2]]), np.array([2]))
