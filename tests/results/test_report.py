"""The report as a file, and the picture for notebooks. test_browser.py looks at it in use."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import islands
from islands.reporting.placement import NODE_HEIGHT, laying_out
from islands.reporting.searching import describe_search
from islands.runtime.progress import Progress
from support import command


def content_of(html):
    return json.loads(re.search(r'application/json">(.*?)</script>', html, re.DOTALL)[1])


def test_the_page_is_whole_and_holds_names_as_data(awkward, capsys):
    command(capsys, "report", awkward[1])
    html = (awkward[1] / "report.html").read_text()
    assert {node["name"] for node in content_of(html)["nodes"]} == set(awkward[0].columns)
    assert "<img" not in html
    assert not re.search(r'(src|href)="[^#]', html)


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_it_names_the_table_but_not_its_folder(tmp_path):
    frame = islands.sample(4, 300).assign(count=[*range(12)] * 24 + ["lots"] * 12)
    frame.to_csv(tmp_path / "private.csv", index=False)
    html = islands.report(islands.learn(tmp_path / "private.csv", epochs=1)).html
    assert "private.csv, line 290" in html
    assert tmp_path.name not in html
    assert [path.name for path in Path().iterdir()] == ["private.csv"]


def test_a_consensus_is_marked_as_its_own_files_mark_it(table):
    islands.bootstrap(table, replicates=3, epochs=1, out="boot")
    arcs = pd.DataFrame(content_of(islands.report("boot").html)["arcs"])
    marked = arcs.sort_values(["from", "to"])[["from", "to", "directed"]]
    assert marked.to_numpy().tolist() == pd.read_csv("boot/cpdag.csv").to_numpy().tolist()
    assert arcs.strength.min() > 0.5


def test_dependences_are_the_tables_own_shares_and_slopes(garden):
    frame = islands.sample("garden", 2000)
    nodes = content_of(islands.report(garden).html)["nodes"]
    shown = {node["name"]: node["dependence"] for node in nodes}
    for season, n_rows, _, probability in shown["rain"]["tables"][0]["rows"]:
        rained = frame.rain[frame.season == season] == "yes"
        assert (n_rows, probability) == pytest.approx((len(rained), rained.mean()), abs=1e-3)
    design = frame[["moisture", "temperature"]].assign(one=1)
    slopes, squares, *_ = np.linalg.lstsq(design, frame.growth)
    expected = [frame.growth.mean(), *slopes[:2], np.sqrt(squares[0] / 2000)]
    assert [row[1] for row in shown["growth"]["tables"][0]["rows"]] == pytest.approx(
        expected, rel=1e-3
    )
    (curve,) = shown["slugs"]["charts"]
    probabilities = garden.predict(pd.DataFrame({"moisture": curve["x"]}), "slugs").iloc[:, 1:]
    np.testing.assert_allclose([line["y"] for line in curve["lines"]], probabilities.T)


def dependence_of_y(frame, parents):
    result = islands.learn(frame, require=[(parent, "y") for parent in parents], epochs=1)
    nodes = content_of(islands.report(result).html)["nodes"]
    return next(node["dependence"] for node in nodes if node["name"] == "y")


def as_frame(table):
    return pd.DataFrame(table["rows"], columns=["", *table["outputs"]]).set_index("")


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_spline_has_a_chart_with_a_band_that_follows_the_spread():
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    frame = pd.DataFrame({"x": x, "y": 3 * np.sin(x) + np.exp(x / 3) * noise})
    shown = dependence_of_y(frame, ["x"])
    (chart,) = shown["charts"]
    along = np.array(chart["x"])
    for line in chart["lines"]:
        np.testing.assert_allclose(line["y"], 3 * np.sin(along), atol=0.4)
    widths = np.subtract(chart["band"]["high"], chart["band"]["low"])
    np.testing.assert_allclose(widths, 3.29 * np.exp(along / 3), rtol=0.2)
    assert "Add for each unit of x" not in as_frame(shown["tables"][0]).index


@pytest.mark.usefixtures("compiled_for_regressions")
def test_each_group_is_shown_with_its_share_of_zeros_and_its_spread():
    rng = np.random.default_rng(0)
    is_b = rng.random(5000) < 0.3
    y = (rng.random(5000) < 0.8 - is_b / 2) * rng.normal(30, 1 + 4 * is_b)
    frame = pd.DataFrame({"g": np.where(is_b, "b", "a"), "y": y})
    log_odds, rest, groups = map(as_frame, dependence_of_y(frame, ["g"])["tables"])
    expected = np.log([0.2 / 0.8, 0.7 / 0.3])
    assert log_odds["Log odds of y = 0"].cumsum().tolist() == pytest.approx(expected, abs=0.15)
    assert rest.columns[0].endswith("among the other values")
    for group, values in frame.groupby("g").y:
        row = groups.loc[f"With g = {group}", ["P(y = 0)", "Mean", "Standard deviation", "95%"]]
        expected = [(values == 0).mean(), values.mean(), values.std(), values.quantile(0.95)]
        assert row.tolist() == pytest.approx(expected, rel=0.03)


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_family_on_the_untransformed_scale_is_shown_in_the_columns_own_units():
    rng = np.random.default_rng(0)
    x = rng.lognormal(3, 0.7, 2000)
    frame = pd.DataFrame({"x": x, "y": 10 + 2 * x + rng.normal(0, 2, 2000)})
    assert islands.learn(frame, epochs=1).summary["measurements"]["y"]["log_shift"] == 0
    table = as_frame(dependence_of_y(frame, ["x"])["tables"][0])
    assert table["y"].tolist() == pytest.approx([frame.y.mean(), 2, 2], rel=0.03)


@pytest.mark.parametrize(
    ("seconds", "epoch", "verdict"),
    [(100, 50, "had settled"), (10, 50, "second half gained 5.0"), (100, 3, "only 3 epochs")],
)
def test_the_verdict_and_what_each_island_added(awkward, seconds, epoch, verdict):
    record = islands.load(awkward[1]).record
    record.progress = Progress("finished", seconds=seconds, epoch=epoch)
    gains = [(1, 1, -100, 0), (2, 1, -120, 1), (3, 1, -60, 1), (4, 2, -60, 0), (9, 3, -55, 0)]
    record.improvements = np.array(gains, float)
    search = describe_search(record)
    assert verdict in search["verdict"]
    assert [(island["added"], island["behind"]) for island in search["islands"]] == [
        (5, 0),
        (40, 5),
    ]


def test_a_run_that_ended_by_itself_has_settled(table):
    assert describe_search(islands.learn(table).record)["isSettled"]


def test_a_dense_graph_is_laid_out_with_no_box_on_another():
    arcs = [(parent, child) for child in range(140) for parent in range(child % 7, child, 7)]
    with laying_out([80] * 150, arcs) as wait:
        centres = np.array(wait()[0])
    is_near = (np.abs(centres - centres[:, np.newaxis]) < [80, NODE_HEIGHT]).all(axis=2)
    assert is_near.sum() == len(centres)


def test_a_notebook_gets_a_picture_with_names_as_text(awkward):
    result = islands.load(awkward[1])
    picture = ElementTree.fromstring(result._repr_svg_())
    assert {"IL-6", "=SUM(A1) [µ|:\\", '</script><im…t.title=1">'} <= set(picture.itertext())
    assert len(picture.findall(".//*[@class='edge']")) == len(result.arcs)
