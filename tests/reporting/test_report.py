"""The report as a file, and the picture for notebooks. test_browser.py looks at it in use."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, norm

import islands
from islands.data.schema.transform import Transform
from islands.model.families.regression import Regression
from islands.model.families.support import Support
from islands.model.families.terms import Predictor
from islands.reporting.placement import NODE_HEIGHT, laying_out
from islands.reporting.searching import describe_search
from islands.reporting.subject import Subject, detail_for
from islands.running.runtime.progress import Progress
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
    expected = [frame.growth.mean(), np.sqrt(squares[0] / 2000), *slopes[:2]]
    assert [row[1] for row in shown["growth"]["tables"][0]["rows"]] == pytest.approx(
        expected, rel=1e-3
    )
    (curve,) = shown["slugs"]["charts"]
    rows = pd.DataFrame({"moisture": curve["x"]["values"]})
    probabilities = garden.predict(rows, "slugs").iloc[:, 1:]
    lines = [own["y"] for own in curve["layers"] if own["kind"] == "line"]
    np.testing.assert_allclose(lines, probabilities.T[-len(lines) :], atol=1e-3)


def node_y(frame, parents, **options):
    result = islands.fit(frame, [(parent, "y") for parent in parents], **options)
    nodes = content_of(islands.report(result).html)["nodes"]
    return next(node for node in nodes if node["name"] == "y")


def dependence_of_y(frame, parents):
    return node_y(frame, parents)["dependence"]


def layers_of(chart):
    """Return each layer's arrays, by the layer's kind or, for a band, by what it is of."""
    return {
        own.get("of", own["kind"]): SimpleNamespace(
            **{key: np.array(v) for key, v in ({"x": chart["x"]["values"]} | own).items()}
        )
        for own in chart["layers"]
    }


def as_frame(table):
    return pd.DataFrame(table["rows"], columns=["", *table["outputs"]]).set_index("")


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_spline_has_a_chart_with_a_band_that_follows_the_spread():
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    frame = pd.DataFrame({"x": x, "y": 3 * np.sin(x) + np.exp(x / 3) * noise})
    shown = dependence_of_y(frame, ["x"])
    curve, spread = map(layers_of, shown["charts"])
    along = curve["line"].x
    np.testing.assert_allclose(curve["line"].y, 3 * np.sin(along), atol=0.4)
    widths = curve["rows"].high - curve["rows"].low
    np.testing.assert_allclose(widths, 3.29 * np.exp(along / 3), rtol=0.2)
    for layers, truth in ((curve, lambda x: 3 * np.sin(x)), (spread, lambda x: np.exp(x / 3))):
        band = layers["interval"]
        assert np.mean((band.low < truth(along)) & (truth(along) < band.high)) > 0.7
        assert np.median(band.high - band.low) < 0.3
        np.testing.assert_allclose(layers["dots"].y, truth(layers["dots"].x), atol=0.25)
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


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_lines_interval_is_the_textbooks_and_its_dots_allow_for_the_other_parent():
    rng = np.random.default_rng(0)
    x, other, noise = rng.normal(size=(3, 2000))
    frame = pd.DataFrame({"x": x, "z": x + other, "y": 2 * x + 5 * (x + other) + noise})
    layers = layers_of(dependence_of_y(frame, ["x", "z"])["charts"][0])
    design = frame[["x", "z"]].assign(one=1).to_numpy()
    points = np.column_stack(np.broadcast_arrays(layers["line"].x, frame.z.mean(), 1))
    errors = np.sqrt((points @ np.linalg.inv(design.T @ design) * points).sum(axis=1))
    band = layers["interval"]
    np.testing.assert_allclose(band.high - band.low, 3.92 * errors, rtol=0.2)
    dots = layers["dots"]
    np.testing.assert_allclose(dots.y, 2 * dots.x + 5 * frame.z.mean(), atol=0.3)
    np.testing.assert_allclose(dots.high - dots.low, 3.29, rtol=0.25)


@pytest.mark.usefixtures("compiled_for_regressions")
def test_the_rows_show_where_a_model_is_wrong():
    x, noise = np.random.default_rng(0).uniform(-1, 1, size=(2, 3000))
    frame = pd.DataFrame({"x": x, "y": x + 3 * x**2 + noise / 10})
    node = node_y(frame, ["x"], score="bic")  # which has only straight lines
    curve = layers_of(node["dependence"]["charts"][0])
    np.testing.assert_allclose(curve["line"].y, curve["line"].x + 1, atol=0.1)
    dots = curve["dots"]
    np.testing.assert_allclose(dots.y, dots.x + 3 * dots.x**2, atol=0.1)
    slope, constant = np.polyfit(x, frame.y, 1)
    residuals = frame.y - slope * x - constant
    (note,) = node["check"]["notes"]
    assert f"hold {np.mean(abs(residuals) < 1.645 * residuals.std()):.0%} of rows" in note
    assert f"explain {frame.corr().x.y ** 2:.0%} of the variance" in note
    histogram, expected = map(layers_of, node["check"]["charts"])
    edges = histogram["bars"].x
    shares = np.histogram(frame.y, edges)[0] / 3000
    np.testing.assert_allclose(histogram["bars"].y, shares, atol=1e-3)
    below = norm.cdf(edges[:, np.newaxis], slope * x + constant, residuals.std()).mean(axis=1)
    np.testing.assert_allclose(histogram["steps"].y, np.diff(below), atol=2e-3)
    means = frame.y.to_numpy()[x.argsort()].reshape(12, -1).mean(axis=1)
    np.testing.assert_allclose(expected["dots"].y, means, atol=2e-3)


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_categorys_dots_are_the_shares_of_its_observed_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(12, size=3000) / 4
    is_high = rng.random(3000) < np.where(x > 2, 0.9, 0.2)
    frame = pd.DataFrame({"x": x, "y": np.where(is_high, "b", "a")})
    frame.loc[:999, "y"] = None
    node = node_y(frame, ["x"], score="bic", numeric=["x"])
    shares = (frame.y == "b")[1000:].groupby(frame.x).mean()
    curve = layers_of(node["dependence"]["charts"][0])
    assert curve["line"].x.tolist() == shares.index.tolist()
    is_alone = np.diff(curve["dots"].x, prepend=-0.25, append=3).reshape(-1) == 0.25
    dots = pd.Series(curve["dots"].y, curve["dots"].x)[is_alone[1:] & is_alone[:-1]]
    assert len(dots) > 5
    np.testing.assert_allclose(dots, shares[dots.index], atol=1e-3)
    assert node["check"]["nRows"] == 2000
    calibration = layers_of(node["check"]["charts"][0])["dots"]
    assert abs(calibration.y - calibration.x).max() > 0.2


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_wide_network_has_charts_only_of_what_a_coefficient_cannot_say(monkeypatch):
    monkeypatch.setattr("islands.reporting.subject._MAX_DETAILED_VARIABLES", 2)
    straight, curved, noise = np.random.default_rng(0).normal(size=(3, 1000))
    frame = pd.DataFrame({"a": straight, "b": curved, "y": straight + curved**2 + noise})
    node = node_y(frame, ["a", "b"])
    assert [chart["title"] for chart in node["dependence"]["charts"]] == ["y against b"]
    assert len(node["check"]["charts"]) == 2


def test_coarsely_rounded_values_have_normal_scores_under_their_own_model():
    values = np.random.default_rng(1).normal(0.4, 0.2, 4000).round()
    mean = Predictor(np.array([0.4]), [], [])
    family = Regression([], mean, Transform(), 0.2, support=Support.of(values))
    subject = Subject([], 0, family, [values], detail_for(1), None)
    assert kstest(subject.scores, "norm").pvalue > 0.01


def test_each_direction_has_its_reason():
    names = "abcdefghi"
    frame = pd.DataFrame(np.random.default_rng(0).random((300, 9)) < 0.5, columns=list(names))
    frame["set"] = ["g", ""] * 150
    options = {"require": [("a", "b")], "forbid": [("e", "f")], "interventions": "set"}
    record = islands.learn(frame, epochs=1, **options).record
    stated = {"ab": "required", "fe": "constraint", "gh": "intervention", "hi": "implied"}
    found = {"ac": "collider", "bc": "collider", "cd": "implied", "hi": ""}
    for arcs in (stated, found):
        record.arcs = np.array([list(map(names.index, arc)) for arc in arcs])
        shown = content_of(islands.report(islands.Result(record)).html)["arcs"]
        assert {arc["from"] + arc["to"]: arc["basis"] for arc in shown} == arcs


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_direction_from_shape_alone_is_not_directed():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    result = islands.learn(pd.DataFrame({"x": x, "y": x**2 + noise / 3}), epochs=1)
    (arc,) = content_of(islands.report(result).html)["arcs"]
    assert (arc["from"], arc["directed"], arc["basis"]) == ("x", False, "shape")


def test_states_without_an_order_give_no_sign(awkward):
    arcs = content_of(islands.report(islands.load(awkward[1])).html)["arcs"]
    signs = {(arc["from"], arc["to"]): arc["sign"] for arc in arcs}
    assert (signs["IL-6", "a b"], signs["0", "a b"]) == ("+", "")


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
