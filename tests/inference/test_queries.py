"""`query` and conditional `sample`, against pgmpy, closed forms and simulation."""

import json

import numpy as np
import pandas as pd
import pytest
from pgmpy.inference import CausalInference, VariableElimination
from scipy import linalg, stats

import islands
from handmade import PLAIN, Formula, dynamic, model_of, normal, saved
from islands.inference.conditions import Conditions, pose
from islands.inference.posterior import posterior
from islands.inference.questions import ConditionalSampler, answer_question
from islands.model.families.derived import Sum
from islands.model.families.family import Continuous
from islands.model.network import Network, random_network
from support import command

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def probabilities(frame, name):
    return frame.filter(like=f"P({name}=").to_numpy()[0]


@pytest.fixture
def gates():
    """`either` is a or b, and `noise` is unrelated."""
    coin = np.array([0.7, 0.3])
    either = np.array([[[1.0, 0], [0, 1]], [[0, 1], [0, 1]]])
    names = ["a", "b", "either", "noise"]
    tables = [coin, coin, either, coin]
    return saved(Network.of_tables(names, [["no", "yes"]] * 4, [[], [], [0, 1], []], tables))


@pytest.fixture
def linear():
    """v0 confounds v1 and v2, and v3 follows v2."""
    families = normal(1.0), normal(slopes={0: 2.0}), normal(slopes={0: 3.0, 1: -1.0})
    return saved(model_of(*families, normal(0.0, 0.5, {2: 1.0})))


@pytest.mark.parametrize("seed", range(4))
def test_categorical_answers_are_pgmpys(seed):
    rng = np.random.default_rng(seed)
    network = saved(model := random_network(12, rng))
    theirs = network.to_pgmpy()
    for _ in range(5):
        nodes = rng.permutation(12)[:5].tolist()
        first, second, seen, several, cause = (model.names[node] for node in nodes)
        after = theirs.do([cause])
        joint = VariableElimination(after).query(
            [first, second, several], {seen: "s1", cause: "s0"}, show_progress=False
        )
        axes = [joint.variables.index(name) for name in (first, second, several)]
        table = joint.values.transpose(axes)[..., [0, -1]]
        states = {"s0", model.states[nodes[3]][-1]}
        question = {"given": {seen: "s1", several: states}, "do": {cause: "s0"}}
        found = network.query([first, second], **question)
        expected = table.sum(axis=(1, 2)) / table.sum()
        assert probabilities(found, first) == pytest.approx(expected)
        assert probabilities(found, second) == pytest.approx(table.sum(axis=(0, 2)) / table.sum())
        assert probabilities(network.query(first, **question), first) == pytest.approx(expected)
        # The general method, which the kernel leaves its failures to.
        conditions = network.querier.reader.conditions(**question)
        posed = pose(model, conditions)
        assert posterior(posed.network, posed.row, nodes[:1]).marginals()[
            0
        ].summary == pytest.approx(expected)
        rows = network.sample(8000, **question)
        shares = pd.crosstab(rows[first], rows[second], normalize=True, dropna=False)
        assert shares.to_numpy() == pytest.approx(table.sum(axis=2) / table.sum(), abs=0.025)
        assert (set(rows[cause]), set(rows[seen])) == ({"s0"}, {"s1"})
        assert set(rows[several]) <= states


def test_do_is_pgmpys_adjustment_and_differs_from_seeing():
    tables = [
        [0.5, 0.5],
        [[0.9, 0.1], [0.2, 0.8]],
        [[[0.9, 0.1], [0.7, 0.3]], [[0.4, 0.6], [0.1, 0.9]]],
    ]
    parents = [[], [0], [0, 1]]
    network = saved(
        Network.of_tables(list("zxy"), [["0", "1"]] * 3, parents, list(map(np.array, tables)))
    )
    theirs = CausalInference(network.to_pgmpy()).query(["y"], {"x": "1"}, show_progress=False)
    found = network.query("y", do={"x": 1})
    assert probabilities(found, "y") == pytest.approx(theirs.values)
    assert "no common cause is unmeasured" in repr(found).splitlines()[-1]
    seen = network.query("y", given={"x": 1})
    assert seen["P(y=1)"].item() == pytest.approx((0.1 * 0.3 + 0.8 * 0.9) / 0.9)
    assert "notes" not in seen.attrs


def test_an_answer_is_not_changed_by_the_next_or_by_its_user(gates):
    first = gates.query("a", given={"either": "yes"})
    kept = first.copy()
    second = gates.query("a", given={"either": "yes", "b": "no"})
    second.iloc[0, 0] = "mine"
    pd.testing.assert_frame_equal(first, kept)
    pd.testing.assert_frame_equal(gates.query("a", given={"either": "yes"}), kept)


@pytest.mark.parametrize(
    "question",
    [
        {"given": {"a": "yes", "either": "no"}},
        {"given": {"a": "yes", "b": "no", "either": "no"}},
        {"given": {"either": "no"}, "do": {"a": "yes"}},
    ],
)
def test_impossible_evidence_is_refused_even_far_from_the_target(gates, question):
    for target in ("noise", "b", "a"):
        with pytest.raises(islands.InputError, match=r"impossible: .*'either'.* probability of 0"):
            gates.query(target, **question)
    with pytest.raises(islands.InputError, match="impossible"):
        gates.sample(5, **question)


def test_linear_answers_are_path_sums_and_gaussian_conditionals(linear):
    found = linear.query(["v2", "v0", "v1"], do={"v1": 5})
    expected = [-2, 10**0.5, 1, 1, 5, 0]
    assert found.filter(regex="^(v|sd)").to_numpy()[0] == pytest.approx(expected)
    assert found["q95(v2)"].item() == pytest.approx(-2 + 1.644854 * 10**0.5)
    # After the intervention v3 = 3 v0 - 5 + noise, whose variance is 1.25.
    found = linear.query("v0", do={"v1": 5}, given={"v3": 4})
    assert found[["v0", "sd(v0)"]].to_numpy()[0] == pytest.approx(
        [1 + 18 / 10.25, (1.25 / 10.25) ** 0.5]
    )
    assert found.attrs["standard_errors"] == {}
    rows = linear.sample(20_000, do={"v1": 5}, given={"v3": 4})
    assert rows["v0"].agg(["mean", "std"]).tolist() == pytest.approx(found.iloc[0, :2], abs=0.01)
    covariance = 3 - 3 * 10 / 10.25
    assert rows.cov().loc["v0", "v2"] == pytest.approx(covariance, abs=0.005)


@pytest.mark.parametrize(("low", "high"), [(2, None), (None, -9), (0.5, 0.5001), (30, 31)])
def test_a_range_gives_a_truncated_normal_however_narrow_or_far(linear, low, high):
    ends = [-np.inf if low is None else low - 1, np.inf if high is None else high - 1]
    truth = stats.truncnorm(*ends, loc=1)
    found = linear.query(["v0", "v1"], given={"v0": (low, high)}).iloc[0]
    assert found[["v0", "q05(v0)"]].tolist() == pytest.approx(
        [truth.mean(), truth.ppf(0.05)], abs=1e-3
    )
    assert found["v1"] == pytest.approx(2 * truth.mean(), abs=0.01)
    rows = linear.sample(3000, given={"v0": (low, high)})
    assert stats.kstest(rows["v0"], truth.cdf).pvalue > 1e-3


def test_a_range_tells_of_its_ancestors(linear):
    # v3 has the mean 1 and the variance 3.25, and its covariance with v0 is 1.
    deviation = 3.25**0.5
    expected = 1 + stats.truncnorm(5 / deviation, np.inf).mean() / deviation
    found = linear.query("v0", given="v3>6")
    error = found.attrs["standard_errors"]["v0"]
    assert 0 < error < 0.01
    assert found["v0"].item() == pytest.approx(expected, abs=4 * error)
    assert f"sampled: the standard error of its mean is {error:.2g}" in repr(found)
    rows = linear.sample(4000, given="v3>6")
    assert rows["v3"].min() > 6
    assert rows["v0"].mean() == pytest.approx(expected, abs=0.07)
    assert rows["v0"].nunique() > 3600
    assert "approximately" in rows.attrs["notes"][0]


def test_standard_errors_are_the_size_of_the_errors():
    # The formulas hide from inference that this chain is linear, so it samples.
    chain = [Formula([node], lambda x: 0.8 * x, 0.6) for node in range(5)]
    model = model_of(normal(), *chain)
    scores = []
    for value in np.linspace(-3, 3, 7):
        for target in range(5):
            found = answer_question(model, [target], Conditions(values={5: value}), ())[0]
            scores.append((found.summary[0] - 0.8 ** (5 - target) * value) / found.errors[0])
    assert 0.4 < np.std(scores) < 2


def test_draws_keep_both_modes_of_a_sharp_posterior():
    model = model_of(normal(0.3), Formula([0], np.square, 0.02), Formula([0], np.abs, 0.1))
    x, _, child = ConditionalSampler(model, Conditions(values={1: 4.0}))(
        4000, np.random.default_rng(0)
    ).values
    assert np.abs(x) == pytest.approx(2, abs=0.03)
    assert np.mean(x > 0) == pytest.approx(1 / (1 + np.exp(-1.2)), abs=0.05)
    assert (child.mean(), child.std()) == pytest.approx((2, 0.1), abs=0.01)


def test_a_derived_variable_as_evidence():
    total = Sum([0, 1], 0.0, np.array([1.0, 1.0]), PLAIN)
    network = saved(model_of(normal(), normal(), total))
    assert network.query("v0", given={"v2": 3}).iloc[0, :2].tolist() == pytest.approx(
        [1.5, 0.5**0.5], abs=1e-3
    )
    assert network.query("v0", given={"v2": 3, "v1": 1})["v0"].item() == 2
    assert network.query("v0", do={"v2": 3})["v0"].item() == pytest.approx(0)
    for given in ({"v2": 3}, {"v2": (3, 3.2)}, {"v0": (1, 2)}):
        rows = network.sample(500, given=given)
        assert (rows["v0"] + rows["v1"]).to_numpy() == pytest.approx(rows["v2"].to_numpy())
        assert rows["v0"].mean() == pytest.approx(1.5, abs=0.2)
    with pytest.raises(islands.InputError, match="impossible"):
        network.query("v0", given={"v0": 1, "v1": 1, "v2": 3})
    with pytest.raises(islands.InputError, match="too unlikely to sample"):
        network.query("v0", given={"v2": (40, 41)})


def test_a_learned_mixed_network_agrees_with_its_own_rows(garden):
    rows = garden.sample(300_000)
    cut = float(rows["moisture"].quantile(0.7))
    kept = rows[(rows["moisture"] > cut) & rows["season"].isin(["winter", "summer"])]
    given = {"moisture": f">{cut}", "season": ["winter", "summer"]}
    found = garden.query(given=given).iloc[0]
    drawn = garden.sample(4000, given=given)
    assert drawn.dtypes.equals(rows.dtypes)
    assert drawn["moisture"].min() > cut
    assert found["P(rain=yes)"] == pytest.approx((kept["rain"] == "yes").mean(), abs=0.012)
    for name in ("temperature", "growth"):
        mean, deviation = kept[name].agg(["mean", "std"])
        assert found[[name, f"sd({name})"]].tolist() == pytest.approx(
            [mean, deviation], abs=0.04 * deviation
        )
        assert drawn[name].mean() == pytest.approx(mean, abs=0.08 * deviation)
    row = pd.DataFrame([dict.fromkeys(garden.variables) | {"growth": 5.0, "rain": "no"}])
    alike = garden.query("sprinkler", given={"growth": 5.0, "rain": "no"})
    pd.testing.assert_frame_equal(pd.DataFrame(alike), garden.predict(row, "sprinkler"), atol=0.02)


def test_whole_numbers_point_masses_bins_and_dates():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, 3000)
    cost = np.where(rng.random(3000) < age / 100, rng.lognormal(age / 30), 0)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(age * 5 + rng.normal(0, 20, 3000), "D")
    frame = pd.DataFrame({"age": age, "cost": cost, "day": day, "grade": age // 20})
    result = islands.learn(frame, epochs=1, numeric=["day"], lags=0)
    rows = result.sample(200_000)
    for given, is_met in [
        ({"age": (30, 32)}, rows["age"].between(30, 32)),
        ("age>30,age<33", rows["age"].between(31, 32)),
        ({"cost": ">0"}, rows["cost"] > 0),
        ({"cost": (None, 0)}, rows["cost"] == 0),
        ({"day": ("2020-09-01", None)}, rows["day"] >= "2020-09-01"),
        ({"grade": (1, 3), "age": pd.Interval(50, 60)}, rows["age"].between(51, 60)),
    ]:
        expected = rows["age"][is_met]
        assert result.query("age", given=given)["age"].item() == pytest.approx(
            expected.mean(), abs=0.05 * expected.std() + 0.01
        )
        assert set(result.sample(300, given=given)["age"]) <= set(expected)
    with pytest.raises(islands.InputError, match="impossible"):
        result.query("cost", given={"age": (30.2, 30.8)})
    # A point mass's own distribution function against bisection on its quantiles.
    family = result.network.families[1]
    columns = result.network.sample(50, rng).columns()
    own, generic = (
        family.score_below(columns[1] + 0.5, columns),
        Continuous.score_below(family, columns[1] + 0.5, columns),
    )
    assert family.kind == "two_part"
    assert own == pytest.approx(generic, abs=1e-5)
    binned = islands.learn(frame[["age", "cost"]], epochs=1, bins=4)
    states = binned.network.states[0]
    edge = binned.training.schema.variables[0].cut_points[1]
    assert binned.query("cost", given={"age": 21}).equals(
        binned.query("cost", given=f"age={states[0]}")
    )
    assert binned.query("cost", given=f"age>{edge}").equals(
        binned.query("cost", given={"age": states[2:]})
    )
    with pytest.raises(islands.InputError, match="must end at their edges"):
        binned.query("cost", given=f"age>{edge + 1}")


def test_past_steps_depend_on_each_other():
    network = saved(dynamic(normal(slopes={2: 0.7}), normal(slopes={2: 1.0, 3: 0.5})))
    step = np.array([[0.7, 0], [1, 0.5]])
    stationary = linalg.solve_discrete_lyapunov(step, np.eye(2))
    seen = network.query("v1", given={"v0[t-1]": 2})["v1"].item()
    assert seen == pytest.approx(2 * (step @ stationary)[1, 0] / stationary[0, 0], abs=1e-3)
    for lag in (1, 3):
        found = network.query("v1", do={f"v0[t-{lag}]": 2})["v1"].item()
        assert found == pytest.approx(2 * np.linalg.matrix_power(step, lag)[1, 0])
    assert network.sample(5000, given="v0[t-1]=2")["v1"].mean() == pytest.approx(seen, abs=0.08)
    held = network.sample(3000, do={"v0": 2})
    assert (held["v0"] == 2).all()
    assert (held["v1"].mean(), held["v1"].autocorr()) == pytest.approx((4, 0.5), abs=0.12)


def test_the_assumptions_name_the_arcs_of_unknown_direction():
    frame = islands.sample(saved(model_of(normal(), normal(slopes={0: 1.0}), normal())), 500)
    result = islands.learn(frame, epochs=1, score="bic")
    (arc,) = result.undirected
    assert f"leave open the direction of {arc[0]} -> {arc[1]}" in repr(
        result.query("v1", do={"v0": 1})
    )
    assert "leave open" not in repr(result.query("v1", do={"v2": 1}))


def test_an_intervention_beyond_the_training_range_carries_its_effects_along():
    frame = islands.sample(saved(model_of(normal(), normal(0.0, 0.3, {0: 2.0}))), 500)
    result = islands.learn(frame, epochs=1, require=[("v0", "v1")])
    assert result.sample(500, do={"v0": 10})["v1"].mean() == pytest.approx(20, abs=0.7)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"given": {"rian": "yes"}}, "did you mean 'rain'"),
        ({"given": "rian=yes"}, "did you mean 'rain'"),
        ({"given": "rain"}, "takes NAME=VALUE"),
        ({"given": 3}, "takes a mapping"),
        ({"given": {"rain": "maybe"}}, "its states are 'no', 'yes'"),
        ({"given": {"rain": []}}, "impossible"),
        ({"given": "rain>no"}, "not numbers"),
        ({"given": {"moisture": "wet"}}, "'wet' is not a number"),
        ({"given": {"moisture": np.nan}}, "not a number"),
        ({"given": {"moisture": np.inf}}, "impossible"),
        ({"given": {"moisture": (3, 1)}}, "is empty"),
        ({"given": {"moisture": [1, 2, 3]}}, "a range as a tuple"),
        ({"given": "rain[t-1]=yes"}, "this network has no lags"),
        ({"do": {"moisture": 1e30}}, "a million standard deviations"),
        ({"do": {"moisture": (1, 2)}}, "to one value"),
        ({"do": {"rain": "no"}, "given": {"rain": "no"}}, "in both"),
        ({"target": []}, "no target"),
        ({"quantiles": 2}, "between 0 and 1"),
    ],
)
def test_bad_questions(garden, question, message):
    with pytest.raises(islands.InputError, match=message):
        garden.query(**{"target": "growth"} | question)


def test_the_commands(capsys, garden, garden_folder):
    conditions = "--given", "season=winter,summer,temperature>15", "--do", "sprinkler=on"
    printed = command(
        capsys,
        "query",
        garden_folder,
        "--target",
        "growth,rain",
        *conditions,
        "--json",
        "--out",
        "a.csv",
    )
    given = {"season": {"winter", "summer"}, "temperature": ">15"}
    expected = garden.query(["growth", "rain"], given=given, do={"sprinkler": "on"})
    assert json.loads(printed)["answer"] == expected.iloc[0].to_dict()
    assert pd.read_csv("a.csv")["growth"].item() == pytest.approx(expected["growth"].item())
    assert "Assumes that" in command(
        capsys, "query", garden_folder, "--target", "slugs", "--do", "rain=no"
    )
    assert "Assumes that" in command(capsys, "sample", garden_folder, "--rows", 50, *conditions)
    rows = pd.read_csv("sample.csv")
    assert set(rows["sprinkler"]) == {"on"}
    assert rows["temperature"].min() > 15
    assert "sprinkler" not in set(pd.read_csv("sample.true.csv")["to"])


def test_names_and_states_that_look_like_syntax(capsys):
    names = ["a=b", "c, d"]
    tables = [np.array([0.2, 0.3, 0.5]), np.array([[1.0, 0], [0.5, 0.5], [0.25, 0.75]])]
    network = saved(
        Network.of_tables(names, [["<=50K", "x,y", "1..2"], ["0", "1"]], [[], [0]], tables)
    )
    for state, expected in zip(["<=50K", "x,y", "1..2"], [0, 0.5, 0.75], strict=True):
        for given in ({"a=b": state}, f"a=b={state}"):
            assert network.query("c, d", given=given)["P(c, d=1)"].item() == expected
    assert network.query("c, d", given="a=b!=<=50K")["P(c, d=1)"].item() == pytest.approx(
        0.525 / 0.8
    )


def test_a_value_beyond_the_training_rows_is_called_an_extrapolation():
    rng = np.random.default_rng(0)
    dose = rng.lognormal(size=300)
    frame = pd.DataFrame({"dose": dose, "level": np.log(dose) + rng.normal(size=300)})
    result = islands.fit(frame, [("dose", "level")])
    for value, is_beyond in (dose.max(), False), (2 * dose.max(), True), (dose.min() / 2, True):
        for answer in (
            result.query("level", given={"dose": value}),
            result.sample(5, do={"dose": value}),
            result.effect("dose", "level", values=[1, value]),
        ):
            assert ("rows' range of dose" in str(answer.attrs.get("notes"))) == is_beyond
    with pytest.raises(islands.InputError, match="a logarithm, which needs more than 0"):
        result.query("level", do={"dose": 0})


def test_a_sample_has_the_columns_in_the_order_of_the_table(capsys):
    frame = islands.sample("garden", 200)[["slugs", "growth", "rain"]]
    result = islands.fit(frame, [], out="own")
    command(capsys, "sample", "own", "--rows", 20)
    written = pd.read_csv("sample.csv")
    assert list(written) == list(islands.sample("own", 1)) == list(frame)
    assert written["growth"].tolist() == pytest.approx(result.sample(20)["growth"].tolist())
