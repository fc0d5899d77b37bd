"""Learning networks with lags, and their result files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import islands
from series import DYNAMIC_ARCS, autoregressions, chain_frame, dated, dynamic_frame, learn
from support import command, run, summary

CHAIN_ARCS = [("weather", "road", 1), ("weather", "weather", 1)]


def triples(path):
    return sorted(pd.read_csv(path)[["from", "to", "lag"]].itertuples(index=False, name=None))


def with_missing(frame, share):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < share)


@pytest.mark.parametrize("share_missing", [0, 0.15])
def test_continuous_and_categorical_series_give_their_arcs(share_missing):
    for frame, arcs in ((dynamic_frame(1000), DYNAMIC_ARCS), (chain_frame(1000), CHAIN_ARCS)):
        assert sorted(learn(dated(with_missing(frame, share_missing))).lagged_arcs) == arcs


def test_a_mixed_series_gives_its_arcs():
    frame = chain_frame(800).join(autoregressions(1, 800, 0))
    frame["x0"] += 2 * (frame["road"].shift(2) == "open")
    assert sorted(learn(frame, lags="auto").lagged_arcs) == [("road", "x0", 2), *CHAIN_ARCS]


def test_one_series_beside_its_time_is_an_autoregression():
    frame = autoregressions(1, 300, 0.7).assign(time=np.arange(300) / 2)
    assert learn(frame).lagged_arcs == [("x0", "x0", 1)]


def test_an_imputed_value_follows_both_its_neighbours_and_fills_its_copy():
    walks = autoregressions(2, 600, 1.0)
    frame = walks.copy()
    frame.loc[10:590:5, "x0"] = np.nan
    now, _, before, _ = learn(frame, lags=1).record.data.values
    assert np.array_equal(now[:-1], before[1:])
    rows = np.arange(10, 591, 5)
    between = (walks["x0"].to_numpy()[rows - 1] + walks["x0"].to_numpy()[rows + 1]) / 2
    # A Brownian bridge has a variance of 1/2 there. A draw from the past alone would have 3/2.
    assert np.var(now[rows - 1] - between) == pytest.approx(0.5, abs=0.2)


def test_constraints_speak_of_one_step_unless_they_have_a_lag():
    frame = dynamic_frame(1000)
    tiers = {"a": 3, "d": 3, "b": 1, "c": 2}
    assert (
        sorted(learn(frame, lags=2, forbid=[("a", "b")], tiers=tiers).lagged_arcs) == DYNAMIC_ARCS
    )
    forbid = pd.DataFrame({"from": ["a", "a"], "to": ["b", "b"], "lag": [2, 9]})
    result = learn(frame, lags="auto", forbid=forbid, require=[("d", "a", 3)])
    assert result.lags == 3
    assert ("d", "a", 3) in result.lagged_arcs
    assert ("a", "b", 2) not in result.lagged_arcs


def test_the_result_files_have_lags_and_can_be_read_back():
    frame = dated(dynamic_frame(1000))
    result = learn(frame, out="run")
    for name in ("arcs", "cpdag", "effects"):
        assert triples(f"run/{name}.csv") == DYNAMIC_ARCS
    assert pd.read_csv("run/cpdag.csv")["directed"].all()
    sizes = result.effects.set_index(["from", "to", "lag"])["size"]
    assert sizes[DYNAMIC_ARCS].tolist() == pytest.approx([0.8, 0.6, 0.5, 0.7, -0.8], abs=0.08)
    assert summary()["variables"] == result.variables == ["a", "b", "c", "d"]
    assert (summary()["lags"], summary()["time_column"]) == (2, "date")
    assert islands.load("run").arcs == result.arcs
    with pytest.warns(islands.InputWarning, match="time series"):
        assert islands.score(frame, "run/arcs.csv").score == pytest.approx(result.score)
    page = islands.report("run").html
    assert "a[t-2]" in page
    assert "d[t-2]" not in page


def test_compare_counts_lags_and_summarises_beside_a_graph_without_them():
    other_lag = [("a", "b", 1) if arc == ("a", "b", 2) else arc for arc in DYNAMIC_ARCS]
    assert islands.compare(other_lag, DYNAMIC_ARCS).shd == 2
    assert islands.compare([("a", "b", 1)], [("b", "a", 1)]).skeleton.f == 0
    assert islands.compare(DYNAMIC_ARCS, [("a", "b"), ("b", "c"), ("d", "c")]).shd == 0
    feedback = islands.compare(DYNAMIC_ARCS, [("a", "b"), ("b", "a"), ("b", "c"), ("d", "c")])
    assert [(d.first, d.second) for d in feedback.differences] == [("->", "<->")]
    assert feedback.arcs.recall == 0.75


@pytest.mark.parametrize(
    "suffix", ["json", "bif", "xmlbif", "graphml", "dot", "txt", "adj.csv", "dagitty", "tetrad"]
)
def test_every_export_is_the_same_unrolled_graph(suffix):
    result = learn(dynamic_frame(500), lags=2, epochs=1)
    result.export(f"network.{suffix}")
    assert islands.compare(f"network.{suffix}", DYNAMIC_ARCS).shd == 0


def test_a_bootstrap_gives_each_lagged_arc_one_row():
    islands.bootstrap(dynamic_frame(600), lags=2, replicates=5, epochs=1, out="resampled")
    strength = pd.read_csv("resampled/strength.csv").query("strength == 1 and direction == 1")
    assert sorted(strength.iloc[:, :3].itertuples(index=False, name=None)) == DYNAMIC_ARCS
    assert triples("resampled/arcs.csv") == DYNAMIC_ARCS
    assert "[t-" not in Path("resampled/strength.csv").read_text()


def test_two_lagged_parents_that_tell_only_together_are_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(500, 60))).add_prefix("x")
    frame["y"] = np.roll(frame["x7"], 1) ^ np.roll(frame["x40"], 2)
    found = learn(frame, lags=2, epochs=None).lagged_arcs
    assert sorted(arc for arc in found if arc[1] == "y") == [("x40", "y", 2), ("x7", "y", 1)]


def test_ranks_with_missing_values_resume_exactly(capsys):
    chains = [chain_frame(200, seed).add_suffix(str(seed)) for seed in range(10)]
    dated(with_missing(pd.concat(chains, axis=1), 0.01)).to_csv("chains.csv", index=False)
    run("chains.csv", "--out", "whole", "--epochs", 4, ranks=2)
    for epochs in (2, 4):
        run("chains.csv", "--out", "run", "--epochs", epochs, ranks=2)
    assert summary()["score"] == summary("whole")["score"]
    assert triples("run/arcs.csv") == triples("whole/arcs.csv")
    assert ("weather3", "road3", 1) in triples("run/arcs.csv")
    refused = run("chains.csv", "--out", "run", "--lags", 0, status=2)
    assert "--lags was unset and is now 0" in refused.stderr
    assert "CPDAGs: 0" in str(command(capsys, "compare", "run", "whole/cpdag.csv"))


def test_a_run_keeps_its_choices_when_it_continues(monkeypatch):
    frame = dated(autoregressions(4, 300, 0.9))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("islands.data.time.arrangement.choose_lags", lambda *_: 0)
        earlier_release.setattr(
            "islands.data.time.arrangement.estimate_penalty_factor", lambda *_: 2.5
        )
        learn(frame, out="run")
    continued = learn(frame, out="run", epochs=3).summary
    assert (continued["epochs"], continued["lags"], continued["penalty_factor"]) == (3, 0, 2.5)
