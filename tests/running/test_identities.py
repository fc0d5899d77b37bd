"""Derived columns, copies and one-hot columns: their arcs are no findings and have no direction."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import islands
from islands.learning.options import Options, parse_options
from islands.model.graphs.equivalence import reversible_arcs
from islands.running.build_problem import read_problem
from islands.running.differences import differences
from support import run

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def noise(names, n_rows=1000, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


def accounts():
    frame = noise(["revenue", "cost", "ads"])
    frame = frame.eval("revenue = 100 + 10 * revenue + 7 * ads")
    return frame.eval("cost = revenue / 2 + 5 * cost").eval("profit = revenue - cost")


def totals():
    frame = noise([*"abcdefgh", "y"])
    frame["sum"] = frame[list("abcdefgh")].sum(axis=1)
    return frame.assign(y=frame.y + frame["sum"] / 8)


def problem_of(frame, **options):
    return read_problem(frame, Options.of(**parse_options({"score": "bic"} | options)))


def sources(frame, **options):
    return {v.name: v.sources for v in problem_of(frame, **options).dataset.variables if v.sources}


def one_hot(frame):
    problem = problem_of(frame)
    return [[problem.dataset.names[node] for node in group] for group in problem.identities.one_hot]


def directed(result):
    return set(result.arcs) - set(result.undirected)


def test_a_total_may_be_a_parent_and_gives_no_direction():
    result = islands.learn(totals(), epochs=3)
    assert result.arcs == [*((part, "sum") for part in "abcdefgh"), ("sum", "y")]
    assert directed(result) == set()
    effects = result.effects
    assert effects.dropna(subset="score_lost")[["from", "to"]].values.tolist() == [["sum", "y"]]
    assert effects["size"][0] == pytest.approx(1 / 8, abs=0.03)
    assert effects["size"][1:].isna().all()
    assert effects.meaning[1:].str.contains("not a finding").all()


def test_nor_has_it_a_direction_in_a_bootstrap_on_two_ranks():
    totals().to_csv("t.csv", index=False)
    arguments = ("bootstrap", "t.csv", "--replicates", 4, "--epochs", 1, "--out", "boot")
    run(*arguments, module="islands", ranks=2)
    result = islands.load("boot")
    assert result.parents("sum") == list("abcdefgh")
    assert directed(result) == set()
    assert set(result.strength.query("to == 'sum' and strength == 1").direction) == {0.5}


def test_the_users_knowledge_still_gives_directions():
    result = islands.learn(totals(), epochs=3, tiers={"a": 0, "sum": 1, "y": 2})
    assert directed(result) == {("a", "sum"), ("sum", "y")}


@pytest.mark.parametrize("name", ["a_profit", "profit", "z_profit"])
def test_the_derived_member_follows_from_the_data_and_not_from_names(name):
    result = islands.learn(accounts().rename(columns={"profit": name}), epochs=3)
    # Cost and profit are alike here, but as a derived column revenue could not depend on ads.
    assert result.summary["measurements"]["revenue"]["sources"] == []
    assert [set(arc) for arc in result.arcs if "ads" in arc] == [{"ads", "revenue"}]
    assert directed(result) == set()


def test_independent_columns_are_the_sources_whatever_the_signs():
    assert sources(noise("bc").eval("a = b - c")) == {"a": ["b", "c"]}


def test_a_member_that_the_constraints_rule_out_is_not_derived():
    tiers = {"cost": 0, "profit": 0, "revenue": 1}
    assert sources(accounts(), tiers=tiers) == {"revenue": ["cost", "profit"]}
    problem = problem_of(accounts(), max_parents=1)
    assert problem.identities.sources == {}
    assert "cost, profit, revenue determine each other" in problem.dataset.warnings[-1]


def test_a_starting_graph_gives_way_to_an_identity():
    start = [("profit", "revenue"), ("ads", "profit"), ("ads", "cost")]
    problem = problem_of(accounts(), start=start)
    assert problem.search_knowledge.start.tolist() == [[0, 1], [1, 2], [3, 2]]
    through_another = problem_of(accounts(), start=[("profit", "ads"), ("ads", "cost")])
    assert len(through_another.search_knowledge.start) == 3


@pytest.mark.parametrize("score", ["mdl", "bic"])
def test_a_ratio_is_an_identity(score):
    frame = noise(["height", "weight", "risk"]).eval("height = 1.7 + height / 10")
    frame = frame.eval("weight = 75 + 8 * weight").eval("bmi = weight / height ** 2")
    result = islands.learn(frame.eval("risk = risk + bmi / 4"), epochs=3, score=score)
    assert result.arcs == [("bmi", "risk"), ("height", "bmi"), ("weight", "bmi")]
    assert directed(result) == set()


def test_identities_build_on_each_other():
    frame = np.exp(noise(["price", "units", "cost", "tax"]) / 3)
    frame = (
        frame.eval("sales = price * units").eval("gross = sales + cost").eval("net = gross - tax")
    )
    found = {frozenset([name, *of]) for name, of in sources(frame).items()}
    expected = ["sales price units", "gross sales cost", "net gross tax"]
    assert found == {frozenset(members.split()) for members in expected}


def test_a_square_may_be_a_parent_though_a_copy_may_not():
    frame = noise("xyz").eval("x = abs(x) + 0.1").eval("x2 = x ** 2").eval("x3 = 3 * x")
    problem = problem_of(frame)
    x2, x3, y = map(problem.dataset.names.index, ["x2", "x3", "y"])
    assert problem.identities.sources == {x2: [0], x3: [0]}
    assert not problem.search_knowledge.forbids(x2, y)
    assert problem.search_knowledge.forbids(x3, y)


@pytest.mark.parametrize("extreme", [1e7, 1e12])
def test_an_extreme_row_neither_makes_nor_hides_an_identity(extreme):
    frame = noise("abcd")
    frame.loc[3] += extreme
    assert sources(frame) == {}
    assert sources(frame.eval("e = a + b")) == {"e": ["a", "b"]}


def test_a_mistyped_total_is_still_a_total():
    frame = noise("abc").eval("d = a + b")
    frame.loc[5, "d"] = 9999
    assert sources(frame) == {"d": ["a", "b"]}


@pytest.mark.parametrize("decimals", [1, 2, 4])
def test_a_rounded_ratio_is_an_identity_but_a_noisy_one_is_not(decimals):
    frame = np.exp(noise(["age", "height", "weight"]) / 8) * [40, 1.7, 75]
    frame = frame.round({"age": 1, "height": 5, "weight": 5}).eval("bmi = weight / height ** 2")
    assert sources(frame.round({"bmi": decimals})) == {"bmi": ["height", "weight"]}
    frame["bmi"] += noise("e", seed=1).e * 10.0**-decimals * 2
    assert sources(frame.round({"bmi": decimals})) == {}


@pytest.mark.parametrize("n_others", [0, 300])
def test_rounded_sums_and_changes_of_unit_are_identities(n_others):
    frame = noise(["a", "b", "c", *map("n{}".format, range(n_others))], 200) * 10
    frame = frame.eval("f = 1.8 * c + 32").eval("k = c + 273.15").eval("mean = (a + b) / 2")
    assert sources(frame.round(1)) == {"f": ["c"], "k": ["c"], "mean": ["a", "b"]}


def test_missing_values_do_not_hide_an_identity():
    frame = noise("abc").eval("d = a + b")
    assert sources(frame.mask(noise("abcd", seed=1) > 1.3)) == {"d": ["a", "b"]}


def test_the_cpdag_of_an_identity_has_the_runs_score():
    result = islands.learn(totals(), epochs=3, out="run")
    assert islands.score(totals(), "run/cpdag.csv").score == pytest.approx(result.score)


def test_a_run_goes_on_whose_checkpoint_has_the_identity_among_its_constraints():
    new = problem_of(accounts())
    # Earlier releases gave profit (2) the parents cost (1) and revenue (3), and no other arc.
    arcs = np.array([[1, 2], [3, 2]])
    bits = np.array([[0b0100], [0b0100], [0b0101], [0b0100]], np.uint8)
    saved = replace(
        new, knowledge=replace(new.knowledge, required=arcs, start=arcs, forbidden=bits)
    )
    assert differences(saved, new) == []
    assert differences(saved, problem_of(accounts(), forbid=[("ads", "cost")]))


def test_an_identity_shields_a_collider_and_passes_no_direction_on():
    tied = {("g1", "g2"), ("g2", "g1")}
    collider = [("g1", "y"), ("g2", "y")]
    assert reversible_arcs(collider, identities=tied) == set(collider)
    chain = [("a", "g1"), ("b", "g1"), ("g1", "g2"), ("g2", "y")]
    assert reversible_arcs(chain, identities=tied) == {("g1", "g2"), ("g2", "y")}


def indicators(n_levels, names):
    levels = np.random.default_rng(0).integers(n_levels, size=600)
    frame = pd.DataFrame({name: (levels == level) * 1 for level, name in enumerate(names)})
    return frame.assign(y=levels + noise("y", 600).y, other=noise("o", 600, 1).o > 0)


def test_one_hot_columns_are_one_variable():
    names = ["red", "green", "blue", "grey"]
    with pytest.warns(islands.InputWarning, match="one variable: .blue, green, grey, red."):
        result = islands.learn(indicators(4, names), epochs=3)
    within = {arc for arc in result.arcs if set(arc) <= set(names)}
    assert within and directed(result) == set()
    findings = result.effects.dropna(subset="score_lost")
    assert set(zip(findings["from"], findings["to"], strict=True)) == set(result.arcs) - within


def test_a_dropped_level_needs_names_that_agree():
    names = ["job_type_self_employed", "job_type_private", "job_type_state"]
    assert one_hot(indicators(4, names).rename(columns={"other": "job_lost"})) == [sorted(names)]
    assert one_hot(indicators(4, ["kras", "egfr", "alk"])) == []


def test_rare_columns_that_exclude_each_other_by_chance_are_not_one_hot():
    frame = pd.DataFrame({f"gene_{n}": np.arange(600) // 4 == n for n in range(3)})
    assert not any((frame[a] & frame[b]).any() for a, b in combinations(frame, 2))
    assert one_hot(frame) == []


def test_a_number_for_each_state_is_an_identity():
    rng = np.random.default_rng(0)
    levels = rng.integers(12, size=800)
    frame = noise(["noise"], 800).assign(item=[f"item {level}" for level in levels])
    frame["price"] = rng.uniform(1, 9, 12)[levels]
    with pytest.warns(islands.InputWarning, match="each state of another: price .of item."):
        result = islands.learn(frame, epochs=3, numeric=["price"])
    assert result.arcs == [("item", "price")]
    assert result.effects.score_lost.isna().all()


@pytest.mark.parametrize("score", ["mdl", "bic"])
def test_a_copy_under_other_labels_is_no_finding(score):
    levels = np.random.default_rng(0).integers(3, size=600)
    frame = pd.DataFrame({"grade": np.array(["c", "a", "b"])[levels], "years": levels})
    with pytest.warns(islands.InputWarning, match="years.*not findings"):
        result = islands.learn(frame, epochs=2, score=score)
    assert len(result.undirected) == 1
    assert result.effects.score_lost.isna().all()
    frame.loc[599, "years"] = (levels[599] + 1) % 3
    assert problem_of(frame, score=score).identities.pairs == set()


def test_among_equals_the_column_that_is_not_rounded_is_derived():
    frame = noise(["height", "weight"]).eval("height = 1.7 + height / 10")
    frame = frame.eval("weight = 7 + 40 * height + 10 * weight").round(2)
    assert sources(frame.eval("bmi = weight / height ** 2")) == {"bmi": ["height", "weight"]}
