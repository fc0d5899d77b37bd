"""A name that the user gives is matched in the form that the table's names are given."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import islands
from support import write

DECOMPOSED = "cafe\u0301"
COMPOSED = "caf\u00e9"
PADDED = "dose "


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    cause = rng.random(300) < 0.5
    return pd.DataFrame({DECOMPOSED: cause, PADDED: cause ^ (rng.random(300) < 0.1)})


@pytest.mark.parametrize(("first", "second"), [(DECOMPOSED, PADDED), (PADDED, DECOMPOSED)])
def test_prior_knowledge_takes_the_frames_own_names(frame, first, second):
    stored = {DECOMPOSED: COMPOSED, PADDED: "dose"}
    tetrad = write("tiers.txt", f'/knowledge\naddtemporal\n1 "{first}"\n2 "{second}"\n'.encode())
    for knowledge in (
        {"tiers": {first: 1, second: 2}},
        {"tiers": tetrad},
        {"forbid": [(second, first)]},
        {"require": nx.DiGraph([(first, second)])},
    ):
        result = islands.learn(frame, epochs=1, **knowledge)
        assert result.arcs == [(stored[first], stored[second])]
        assert result.parents(second) == [stored[first]]


def test_two_spellings_of_a_name_are_one_variable(frame):
    with pytest.raises(islands.InputError, match="in both tier 1 and tier 2"):
        islands.learn(frame, epochs=1, tiers={DECOMPOSED: 1, COMPOSED: 2})
    assert islands.compare([(DECOMPOSED, PADDED)], [(COMPOSED, "dose")]).shd == 0
