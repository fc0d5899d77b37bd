"""The score lost without an arc."""

from dataclasses import replace

import numpy as np
import pytest

import islands
from islands.data.schema.arcs import numbered_arcs
from islands.data.schema.dataset import MISSING_CODE
from islands.learning.imputation.completion import complete_from
from islands.learning.options import Options
from islands.learning.scores.evidence import arc_evidence
from islands.model.network import random_network
from islands.running.build_problem import read_problem
from reference import graph_score
from support import MIXED_ARCS, frame_of, linear_frame, mixed_frame

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")

WIDE = random_network(200, np.random.default_rng(0))  # more than one batch
CASES = {
    "states": (lambda: frame_of(WIDE, 300), WIDE.arcs),
    "measurements": (lambda: linear_frame(4, 300), [("v0", "v2"), ("v1", "v2"), ("v2", "v3")]),
    "mixed": (lambda: mixed_frame(300), MIXED_ARCS),
}


def test_it_is_what_an_independent_scorer_loses(awkward):
    record = islands.load(awkward[1]).record
    arcs, cells = record.arcs.tolist(), record.data
    without = [
        graph_score(cells.codes, cells.arity, [a for a in arcs if a != arc], "bic") for arc in arcs
    ]
    losses = arc_evidence(record.problem.score, cells, cells, record.arcs).losses
    assert losses == pytest.approx([record.score - score for score in without])


@pytest.mark.parametrize("share_blank", [0, 0.2])
@pytest.mark.parametrize("kind", CASES)
def test_it_is_the_plain_loss_on_the_rows_that_have_both_ends(kind, share_blank):
    frame, named = CASES[kind][0](), CASES[kind][1]
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < share_blank)
    problem = read_problem(frame, Options.of(score="mdl", quiet=True))
    observed, arcs = problem.dataset.data, numbered_arcs(named, problem.dataset, "")
    filled = complete_from(problem.score, observed, arcs)
    evidence = arc_evidence(problem.score, observed, filled, arcs)
    for place in range(0, len(arcs), 1 + len(arcs) // 20):
        rows = np.flatnonzero((observed.codes[arcs[place]] != MISSING_CODE).all(axis=0))
        score, cells = replace(problem.score, n_rows=len(rows)), filled.take_rows(rows)
        lost = score.of_graph(cells, arcs) - score.of_graph(cells, np.delete(arcs, place, axis=0))
        assert evidence.n_rows[place] == len(rows)
        assert evidence.losses[place] == pytest.approx(lost, abs=1e-4)


@pytest.mark.parametrize("as_states", [False, True])
def test_a_pair_seen_together_in_two_rows_has_no_evidence(as_states):
    frame = linear_frame(2, 400, density=1)
    frame["v1"] = frame.v0 + frame.v1 / 100
    frame = (frame > 0).astype(float) if as_states else frame
    whole = read_problem(frame, Options()).dataset.data
    frame.loc[201:, "v0"] = frame.loc[:198, "v1"] = np.nan
    problem = read_problem(frame, Options())
    evidence = arc_evidence(problem.score, problem.dataset.data, whole, np.array([[0, 1]]))
    assert (evidence.losses[0], evidence.n_rows[0]) == (0, 2)
    assert arc_evidence(problem.score, whole, whole, np.array([[0, 1]])).losses[0] > 200
