"""What each arc does."""

import re
import tracemalloc
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import logit, ols

import islands
from support import command, run

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def test_sizes_are_in_the_tables_own_units(garden_folder):
    frame, effects = islands.sample("garden", 2000), pd.read_csv(garden_folder / "effects.csv")
    assert effects.score_lost.is_monotonic_decreasing
    assert (effects.rows == 2000).all()
    effects = effects.set_index(["from", "to"])
    design = frame[["moisture", "temperature"]].assign(one=1)
    rain = (frame.rain == "yes").groupby(frame.season).mean()
    for arc, size in {
        ("moisture", "growth"): np.linalg.lstsq(design, frame.growth)[0][0],
        ("season", "temperature"): frame.groupby("season").temperature.mean().diff().winter,
        ("season", "rain"): rain.winter - rain.summer,
    }.items():
        assert effects["size"][arc] == pytest.approx(size, rel=2e-3)
        assert effects["sign"][arc] == "+-"[bool(size < 0)]
    assert (effects.low < effects["size"]).all()
    assert (effects["size"] < effects.high).all()


def test_log_odds_elasticities_and_effects_with_no_one_sign():
    rng = np.random.default_rng(0)
    (a, b), dose = rng.integers(2, size=(2, 5000)), 10 * rng.normal(size=5000)
    price = np.exp(rng.normal(size=5000))
    columns = {"a": a, "b": b, "odd": a ^ b, "dose": dose, "price": price}
    columns["cured"] = rng.logistic(size=5000) < 0.2 * dose
    columns["sales"] = price**-1.5 * np.exp(rng.normal(size=5000))
    arcs = [("a", "odd"), ("b", "odd"), ("dose", "cured"), ("price", "sales")]
    effects = islands.learn(pd.DataFrame(columns), require=arcs, epochs=1).effects.set_index("from")
    assert effects["sign"].to_dict() == {"a": "mixed", "b": "mixed", "dose": "+", "price": "-"}
    assert effects["size"][["dose", "price"]].tolist() == pytest.approx([0.2, -1.5], rel=0.06)
    assert effects.meaning["price"] == "change in ln(sales) for a unit of ln(price)"
    assert re.fullmatch(
        r"sales changes by -13\.\d% \(95% CI -13\.\d to -1\d\.?\d*, given the graph\) "
        "per 10% more price",
        effects.in_words["price"],
    )
    assert effects.in_words["dose"].startswith("cured = True has an odds ratio of 7.")
    assert effects.in_words["dose"].endswith("per 10 units of dose")


def test_intervals_are_those_of_the_textbook():
    rng = np.random.default_rng(1)
    x, z, noise = rng.normal(size=(3, 2000))
    g, h = rng.integers(2, size=2000), rng.random(2000)
    frame = pd.DataFrame({"x": 50 * x, "z": x + z, "g": g, "y": x + z + g + noise})
    frame["b"] = (rng.logistic(size=2000) < x - z).astype(int)
    frame["h"] = (h < 0.2 + 0.3 * g).astype(int)
    arcs = [("x", "y"), ("z", "y"), ("g", "y"), ("x", "b"), ("z", "b"), ("g", "h")]
    effects = islands.fit(frame, arcs, score="bic").effects.set_index(["to", "from"])
    for child, fitted in {
        "y": ols("y ~ x + z + g", frame).fit(cov_type="HC2"),
        "b": logit("b ~ x + z", frame).fit(disp=False),
        "h": ols("h ~ g", frame).fit(cov_type="HC2"),
    }.items():
        for parent, row in effects.loc[child].iterrows():
            allowed = 0.05 * fitted.bse[parent]
            assert [row.low, row.high] == pytest.approx(fitted.conf_int().loc[parent], abs=allowed)


def test_every_kind_of_arc_has_a_size_in_its_own_units():
    rng = np.random.default_rng(2)
    job = rng.choice(["clerk", "judge", "nurse"], 6000, p=[0.5, 0.2, 0.3])
    age = rng.uniform(-1, 1, 6000)
    frame = pd.DataFrame({"job": job, "age": age, "risk": 3 * age**2 + rng.normal(size=6000)})
    frame["gain"] = (rng.random(6000) < 0.1 + 0.4 * (job == "judge")) * rng.lognormal(7, 1, 6000)
    frame["car"] = np.where(job == "judge", "big", rng.choice(["big", "old", "none"], 6000))
    arcs = [("job", "gain"), ("job", "car"), ("age", "risk")]
    effects = islands.fit(frame, arcs).effects.set_index("to")
    assert effects.meaning["gain"] == "change in the mean of gain from job = clerk to judge"
    assert effects.meaning["car"] == "change in P(car = big) from job = clerk to judge"
    assert effects["sign"]["risk"] == "curved"
    start, end = map(float, re.findall(r"-?[\d.]+", effects.meaning["risk"]))
    truth = {"gain": 0.4 * np.exp(7.5), "car": 2 / 3, "risk": 3 * (end**2 - start**2)}
    assert abs(truth["risk"]) > 2
    for child, size in truth.items():
        assert effects.low[child] < size < effects.high[child]
        assert effects.high[child] - effects.low[child] < 0.5 * abs(size)


def test_an_effect_on_thousands_of_states_takes_no_number_for_each_state_and_row():
    rng = np.random.default_rng(0)
    is_north = rng.random(20_000) < 0.5
    places = np.where(is_north & (rng.random(20_000) < 0.3), 0, 1 + np.arange(20_000) % 2000)
    frame = pd.DataFrame({"north": is_north, "place": [f"p{place}" for place in places]})
    result = islands.fit(frame, [("north", "place")])
    tracemalloc.start()
    (size,) = result.effects["size"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == pytest.approx(0.3, abs=0.04)
    assert peak < 2000 * 20_000 * 4


def test_graphml_and_networkx_have_effects_and_strengths(garden, garden_folder, capsys):
    resampled = islands.bootstrap(
        islands.sample("garden", 2000), replicates=2, epochs=1, out="boot"
    )
    command(capsys, "export", garden_folder, "garden.graphml", "--bootstrap", "boot")
    edges, joined = networkx.read_graphml("garden.graphml").edges, garden.with_bootstrap(resampled)
    assert dict(edges) == dict(joined.to_networkx().edges)
    row = joined.effects.set_index(["from", "to"]).loc[("rain", "moisture")].to_dict()
    assert edges["rain", "moisture"] == row | {"compelled": True}
    assert row["strength"] == 1
    assert "strength" in pd.read_csv("boot/effects.csv")


def test_an_unfinished_run_keeps_no_effects_of_an_earlier_graph(table):
    islands.learn(table, out="run", epochs=1)
    assert Path("run/effects.csv").exists()
    run("--resume", "run", "--epochs", 10**6, "--walltime", 6, status=75)
    assert not Path("run/effects.csv").exists()
