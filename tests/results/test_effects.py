"""What each arc does."""

from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest

import islands
from islands.runs.outputs import write_outputs
from support import command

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
    assert effects.loc[("moisture", "slugs"), ["sign", "size"]].isna().all()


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
    record = islands.learn(table, out="run", epochs=1).record
    assert Path("run/effects.csv").exists()
    record.progress.status = "stopped"
    write_outputs(Path("run"), record)
    assert not Path("run/effects.csv").exists()
