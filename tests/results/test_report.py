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
    for season, n_rows, _, probability in shown["rain"]["rows"]:
        rained = frame.rain[frame.season == season] == "yes"
        assert (n_rows, probability) == pytest.approx((len(rained), rained.mean()), abs=1e-3)
    design = frame[["moisture", "temperature"]].assign(one=1)
    slopes, squares, *_ = np.linalg.lstsq(design, frame.growth)
    expected = [frame.growth.mean(), *slopes[:2], np.sqrt(squares[0] / 2000)]
    assert [row[1] for row in shown["growth"]["rows"]] == pytest.approx(expected, rel=1e-3)
    (curve,) = shown["slugs"]["curves"]
    probabilities = garden.predict(pd.DataFrame({"moisture": curve["x"]}), "slugs").iloc[:, 1:]
    np.testing.assert_allclose([line["y"] for line in curve["lines"]], probabilities.T)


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
