"""The report in Chromium, at the widths of a desktop and of a phone."""

import shutil
from copy import copy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import islands
from confounded import confounded

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

DESK = 1280
PHONE = 390
LONG = "a_name_with_no_space_" * 6
SCRIPT = '</script><img src=x onerror="document.title=1">'
CHILDREN = [LONG, SCRIPT, *(f"hub{number}" for number in range(8))]
# The points of the arcs that lie inside any box.
HIDDEN_POINTS = """() => {
  const boxes = [...document.querySelectorAll('.node rect')].map((box) => box.getBBox());
  const isInside = ({x, y}) => boxes.some(
    (box) => x > box.x + 1 && x < box.x + box.width - 1 && y > box.y && y < box.y + box.height);
  return [...document.querySelectorAll('.arc')].flatMap((arc) => Array.from(
    {length: 100}, (_, step) => arc.getPointAtLength(arc.getTotalLength() * step / 99))
  ).filter(isInside).length;
}"""
# The number of lines that each occurrence of some names takes in a table.
LINES_OF_NAMES = """(names) => [...document.querySelectorAll('table, table *')]
  .flatMap((element) => [...element.childNodes].filter((own) => own.nodeType === Node.TEXT_NODE))
  .flatMap((text) => names.filter((name) => text.data.includes(name)).map((name) => {
    const range = new Range();
    range.setStart(text, text.data.indexOf(name));
    range.setEnd(text, range.startOffset + name.length);
    return range.getClientRects().length;
  }))"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A hub with ten children, each of which has one more parent. Some are joined across it."""
    rng = np.random.default_rng(0)

    def noisy_or(*causes):
        return rng.random(4000) < 0.05 + 0.9 * np.mean(causes, axis=0)

    columns = {"root": rng.random(4000) < 0.5, "lone": rng.random(4000) < 0.5}
    columns |= {"twin": noisy_or(columns["lone"]), "HUB": rng.random(4000) < 0.5}
    columns |= {"hub": noisy_or(columns["root"]), "constant": 1}
    for number, name in enumerate(CHILDREN):
        columns[f"other{number}"] = rng.random(4000) < 0.5
        across = {2: ["root"], 5: [LONG]}.get(number, [])
        columns[name] = noisy_or(*(columns[n] for n in ("hub", f"other{number}", *across)))
    folder = tmp_path_factory.mktemp("hub")
    islands.learn(pd.DataFrame(columns), out=folder, epochs=2, require=[("root", "hub")])
    return islands.load(folder), islands.report(folder).path.as_uri()


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_context(offline=True).new_page()
        browser.close()


@pytest.fixture
def page(tab, run):
    errors = []
    tab.on("pageerror", note := lambda error: errors.append(error))
    tab.set_viewport_size({"width": DESK, "height": 800})
    tab.goto("about:blank")
    tab.goto(run[1])
    yield tab
    tab.remove_listener("pageerror", note)
    assert errors == []


def open_report(page, result, **options):
    page.goto("about:blank")
    page.goto(islands.report(result, "page.html", **options).path.resolve().as_uri())


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(name := f"saved{Path(download.value.suggested_filename).suffix}")
    return name


def words_in(svg):
    return set(ElementTree.parse(svg).getroot().itertext())


def is_in_window(page, selector):
    box = page.locator(selector).first.bounding_box()
    size = page.viewport_size
    is_across = 0 <= box["x"] <= size["width"] - box["width"]
    return is_across and 0 <= box["y"] <= size["height"] - box["height"]


def chosen(page):
    return page.inner_text("#panel h2")


def drawn(page):
    return sorted(page.locator(".node title").all_text_contents())


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_a_blanket_is_whole_and_legible_and_no_arc_passes_behind_a_box(page, run, width):
    assert drawn(page) == sorted(run[0].variables)
    page.set_viewport_size({"width": width, "height": 800})
    for name in ("hub", "root", LONG, SCRIPT):
        page.fill("#search", name)
        blanket = run[0].markov_blanket(name)
        assert drawn(page) == sorted([name, *blanket])
        assert sorted(page.locator("#panel li a").all_text_contents()) == blanket
        assert page.evaluate(HIDDEN_POINTS) == 0
        assert page.locator(".node text").first.bounding_box()["height"] > 11
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("img").count() == 0


def test_open_directions_and_required_arcs_are_not_shown_as_findings(page):
    page.fill("#search", "twin")
    assert page.locator("#panel ul").get_attribute("aria-label") == "Direction unknown"
    assert page.locator(".arc").get_attribute("marker-end") is None
    page.fill("#search", "hub")
    assert "required" in page.inner_text("[aria-label=Parents]")
    assert page.locator(".arc.required").count() == 1
    assert page.locator("[aria-label=Co-parents] li").count() == 10
    assert page.locator("#dependence th").all_text_contents() == [
        "root",
        "Rows",
        "P(False)",
        "P(True)",
    ]


def test_an_exact_name_wins_and_no_match_says_so(page):
    for name in ("hub", "HUB", "hub3"):
        page.fill("#search", name)
        assert chosen(page) == name
    page.fill("#search", "hub33")
    assert "No variable" in page.inner_text("#matches")
    assert "variables" in chosen(page)
    page.fill("#search", "oth")
    page.press("#search", "Enter")
    assert chosen(page) == "other0"


def test_back_a_copied_link_and_the_keyboard_keep_their_place(page):
    page.press("#panel li a >> text='hub'", "Enter")
    assert page.evaluate("document.activeElement.textContent") == "hub"
    for key in ("Tab", "Tab", "Enter"):  # past the button that leads to the model
        page.keyboard.press(key)
    assert chosen(page) == "root"
    page.go_back()
    assert chosen(page) == "hub"
    page.locator("#graph .node", has_text="onerror").click()
    page.reload()
    assert chosen(page) == SCRIPT


def test_tables_sort_both_ways(page, run):
    losses = run[0].effects.score_lost
    for expected in (losses.max(), losses.min(), losses.max()):
        assert page.inner_text("#arcs td >> nth=3") == f"{expected:,.1f}"
        page.click("#arcs th >> text=lost")


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_flexible_family_has_its_tables_its_band_and_its_shape_lead(page):
    assert "Shape lead" not in page.inner_text("#terms")
    x, noise, chance = np.random.default_rng(0).normal(size=(3, 2000))
    frame = pd.DataFrame({"x": x, "y": (chance < x + 1) * (9 + x * x + noise)})
    result = islands.learn(frame, require=[("x", "y")], epochs=1)
    page.set_viewport_size({"width": PHONE, "height": 800})
    open_report(page, result)
    page.fill("#search", "y")
    assert page.locator("#dependence table").count() == 3
    assert page.locator("#dependence > .charts h3").all_text_contents() == [
        "y other than 0, against x",
        "P(y = 0) against x",
    ]
    assert page.locator("#check .chart").count() == 2
    assert page.locator("#dependence .band").first.bounding_box()["height"] > 100
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    assert "Shape lead" in page.inner_text("#terms")
    lead = result.effects.shape_lead.item()
    assert page.text_content("[data-title='Shape lead']") == f"{lead:,.1f}"
    words = words_in(saved(page, ".chart button >> text=SVG >> nth=0"))
    assert {"y other than 0, against x", "median", "95% interval"} <= words
    assert (imread(saved(page, ".chart button >> text=PNG >> nth=0"))[..., 0] < 0.6).mean() > 0.005


@pytest.mark.usefixtures("compiled_for_regressions")
@pytest.mark.parametrize("share_of_zeros", [0, 0.992])
def test_the_curve_of_a_skewed_parent_is_drawn_where_the_rows_are(page, share_of_zeros):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 3, 20_000) * (rng.random(20_000) >= share_of_zeros)
    frame = pd.DataFrame({"x": x, "y": np.tanh(np.log(x + 1e-3)) + rng.normal(0, 0.2, 20_000)})
    open_report(page, islands.fit(frame, [("x", "y")]))
    page.fill("#search", "y")
    chart = page.locator("#dependence .chart").first
    line = chart.locator("svg[role=img] .line").bounding_box()
    dots = chart.locator(".dot").evaluate_all("dots => dots.map(dot => dot.cx.baseVal.value)")
    assert line["width"] > 250
    assert np.median(np.diff(dots)) > 8


def test_the_wheel_scrolls_the_page_and_a_zoom_can_be_undone(page):
    fitted = page.get_attribute("#graph", "viewBox")
    page.hover("#graph")
    page.mouse.wheel(0, 50)
    page.wait_for_function("() => scrollY > 0")
    assert page.get_attribute("#graph", "viewBox") == fitted
    page.click("#zoom-in")
    assert page.get_attribute("#graph", "viewBox") != fitted
    page.click("#fit")
    assert page.get_attribute("#graph", "viewBox") == fitted


def test_the_picture_and_the_arcs_can_be_taken_away(page, run):
    words = words_in(saved(page, "#save-picture >> text=SVG"))
    assert set(run[0].variables) <= words
    assert {"+", "raises", "direction unknown", "required, not found"} <= words
    assert f"{page.inner_text('h1')}: {chosen(page)}" in words
    assert 0.005 < (imread(saved(page, "#save-picture >> text=PNG"))[..., 0] < 0.6).mean() < 0.5
    table = pd.read_csv(saved(page, "#save-csv"))
    pd.testing.assert_frame_equal(
        table.drop(columns=["directed", "required", "rests_on", "hidden_causes"]), run[0].effects
    )


def test_print_has_every_row_and_cuts_nothing_off(page, run):
    page.fill("#search", LONG)
    page.set_viewport_size({"width": 680, "height": 960})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    widest = page.evaluate("document.documentElement.scrollWidth")
    page.emulate_media(media="screen")
    assert widest == 680
    assert page.locator("#columns tbody tr").count() == len(run[0].variables) > 25


def test_print_splits_no_name_even_in_a_wide_table(page):
    rng = np.random.default_rng(0)
    first = rng.integers(8, size=3000)
    states = np.array([f"a-long-state-{number}" for number in range(8)])
    columns = {"A11": states[first], "IL-6-receptor": states[first ^ (rng.random(3000) < 0.1)]}
    open_report(page, islands.fit(pd.DataFrame(columns), [tuple(columns)]))
    page.fill("#search", "IL")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.set_viewport_size({"width": 680, "height": 960})
    page.emulate_media(media="print")
    widest = page.evaluate("document.documentElement.scrollWidth")
    lines = page.evaluate(LINES_OF_NAMES, [*columns, *states])
    page.emulate_media(media="screen")
    assert widest == 680
    assert len(lines) > 20
    assert set(lines) == {1}


def test_an_islands_line_can_be_picked_out_and_a_lone_island_is_not_ranked(page, run):
    assert "Added" not in page.inner_text("body")
    record = copy(run[0].record)
    record.improvements = np.array([(1, 1, -100, 0), (2, 1, -120, 1), (3, 1, -60, 1)], float)
    open_report(page, islands.Result(record))
    assert page.locator("[data-title=Added]").all_text_contents() == ["0.0", "40.0"]
    page.click("#islands td button")
    assert page.get_attribute("#progress-chart .line >> nth=-1", "stroke-width") == "3.5"


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_a_bootstrap_is_explained_and_drawn_and_fits_a_phone(page):
    assert "bootstrap" not in page.inner_text("body")
    rng = np.random.default_rng(0)
    cause = rng.random(400) < 0.5
    flips = {"sure": 0.1, "doubtful": 0.45, "opposite": 0.9}
    frame = pd.DataFrame({name: cause ^ (rng.random(400) < p) for name, p in flips.items()})
    frame["cause"] = cause
    result = islands.fit(frame, [("cause", name) for name in flips])
    open_report(page, result, bootstrap=islands.bootstrap(frame, replicates=4, epochs=1))
    assert "a bootstrap of 4 replicates" in page.inner_text("#outcome")
    assert {"Strength", "Direction"} <= set(page.locator("#terms dt").all_text_contents())
    assert "strength 0.5" in page.inner_text("#legend")
    arcs = {name: page.locator(".arc", has_text=f"P({name}") for name in flips}
    widths = {name: float(arc.get_attribute("stroke-width")) for name, arc in arcs.items()}
    assert widths["sure"] > 2 * widths["doubtful"]
    assert arcs["sure"].get_attribute("stroke") != arcs["opposite"].get_attribute("stroke")
    page.set_viewport_size({"width": PHONE, "height": 800})
    for title, text in (("Strength", "1.00"), ("Sign", "\N{MINUS SIGN}")):
        cell = f"#arcs tr:has-text('opposite') [data-title={title}]"
        page.locator("#arcs").evaluate("table => table.scrollIntoView()")
        assert page.inner_text(cell) == text
        assert is_in_window(page, cell)


def test_on_a_phone_the_focus_and_the_picture_are_in_the_window(page):
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.press("#arcs a >> text='hub'", "Enter")
    assert page.evaluate("document.activeElement.textContent") == "hub"
    assert is_in_window(page, ":focus")
    assert is_in_window(page, ".node[href='#variable=hub']")
    top, lists = (page.locator(own).bounding_box()["y"] for own in (":focus", ".lists"))
    assert 0 < lists - top < 1000


def test_back_and_forward_restore_the_zoom_and_the_focus(page):
    page.click("#zoom-in")
    page.focus(".node[href='#variable=hub']")
    zoomed = page.get_attribute("#graph", "viewBox")
    page.keyboard.press("Enter")
    page.click("#zoom-in")
    page.focus("#panel a >> text='root'")
    later = page.get_attribute("#graph", "viewBox")
    page.go_back()
    assert page.get_attribute("#graph", "viewBox") == zoomed
    assert page.get_attribute(":focus", "href") == "#variable=hub"
    page.go_forward()
    assert page.get_attribute("#graph", "viewBox") == later
    assert page.inner_text("#panel :focus") == "root"


def test_back_visits_each_search_but_not_the_names_on_the_way(page):
    page.type("#search", "hub3")  # by way of "hub"
    for _ in "hub3":
        page.keyboard.press("Backspace")
    page.keyboard.type("twin")
    page.fill("#search", "root")
    for name in ("twin", "hub3", "26 variables"):
        page.go_back()
        assert chosen(page).startswith(name)


def test_a_zoomed_picture_follows_the_focus(page):
    for _ in range(4):
        page.click("#zoom-in")
    page.focus("#graph")
    frame = page.locator("#graph").bounding_box()
    for _ in range(8):
        page.keyboard.press("Tab")
        box = page.locator(".node:focus").bounding_box()
        assert frame["x"] < box["x"] + box["width"] / 2 < frame["x"] + frame["width"]
        assert is_in_window(page, ".node:focus")
    before = page.get_attribute("#graph", "viewBox")
    page.keyboard.press("ArrowLeft")
    assert page.get_attribute("#graph", "viewBox") != before


def test_a_link_to_an_unknown_variable_says_so(page, run):
    page.goto(f"{run[1]}#variable=<b>gone")
    assert page.inner_text("#matches") == "This network has no variable “<b>gone”."


def test_a_long_list_of_states_can_be_opened(page):
    rng = np.random.default_rng(0)
    codes = rng.integers(40, size=4000)
    frame = pd.DataFrame({"land": [f"s{code:02}" for code in codes], "odd": codes % 2 == 1})
    open_report(page, islands.fit(frame, [("odd", "land")]))
    page.fill("#search", "land")
    for holder in ("#panel", "#columns"):
        assert "s39" not in page.inner_text(holder)
        page.click(f"{holder} summary")
        assert "s39" in page.inner_text(holder)
    assert page.locator("#dependence th").count() == 2 + 8
    page.click("#dependence summary")
    expect(page.locator("#dependence th")).to_have_count(2 + 40)


@pytest.mark.usefixtures("compiled_for_regressions")
def test_a_dynamic_network_has_one_box_for_each_variable_and_its_lags(page):
    rain, level = np.random.default_rng(0).normal(size=(2, 1000))
    for step in range(2, 1000):
        level[step] += 0.5 * level[step - 1] + rain[step - 1] + rain[step - 2]
        rain[step] -= 0.2 * level[step - 1]
    frame = pd.DataFrame({"rain": rain, "level": level})
    open_report(page, islands.learn(frame, lags=2, epochs=1))
    assert drawn(page) == ["level", "rain"]
    badges = page.locator("#graph .badge").all_text_contents()
    assert sorted(badges) == ["+ 1,2", "↻1", "\N{MINUS SIGN} 1"]
    assert set(page.locator("[data-title='Rests on']").all_text_contents()) == {"time"}
    page.select_option("#colouring", "basis")
    assert "rests on time" in page.inner_text("#legend")
    page.fill("#search", "level")
    assert drawn(page) == ["level", "level[t-1]", "rain[t+1]", "rain[t-1]", "rain[t-2]"]
    page.click("#panel a >> text='rain[t-2]'")
    assert chosen(page) == "rain"


@pytest.mark.usefixtures("compiled_for_regressions")
def test_arcs_are_told_apart_by_what_they_are_with_hidden_causes(page, monkeypatch):
    a, d, hidden, *noise = np.random.default_rng(0).normal(size=(6, 3000))
    frame = pd.DataFrame({"a": a, "b": a + hidden + noise[0], "c": d + hidden + noise[1], "d": d})
    frame["e"] = frame.c + noise[2]
    result = islands.learn(frame, epochs=1)
    open_report(page, result)
    ends = (page.locator(f"[data-title={own}]").all_text_contents() for own in ("From", "To"))
    verdicts = page.locator("[data-title='With hidden causes']").all_text_contents()
    shown = dict(zip(map("".join, zip(*ends, strict=True)), verdicts, strict=True))
    # The truth is a -> b <-> c <- d and c -> e. A DAG needs one more arc, and may reverse another.
    expected = dict.fromkeys(("ab", "dc"), "a cause or confounded") | {"ce": "a cause"}
    expected |= dict.fromkeys(("ba", "cd"), "reversed or confounded")
    expected |= dict.fromkeys(("bc", "cb"), "confounded")
    assert len(shown) == 5
    assert shown == {arc: expected.get(arc, "perhaps spurious") for arc in shown}
    page.select_option("#colouring", "hidden_causes")
    assert len({arc.get_attribute("stroke") for arc in page.locator(".arc").all()}) == len(
        {*verdicts}
    )
    assert "perhaps spurious" in words_in(saved(page, "#save-picture >> text=SVG"))
    assert page.is_hidden("#no-pag")
    monkeypatch.setattr("islands.running.results.outputs._MAX_PAG_NODES", 4)
    open_report(page, result)
    assert page.is_visible("#no-pag")
    assert "hidden causes" not in page.inner_text("#arcs")


def test_a_given_graph_is_shown_with_what_speaks_against_it(page):
    assert page.is_hidden("#objections")
    a, b, flip = np.random.default_rng(0).random((3, 2000)) < [[0.5], [0.5], [0.1]]
    open_report(page, islands.fit(pd.DataFrame({"a": a, "b": b, "c": a ^ flip}), [("b", "c")]))
    cells = np.reshape(page.locator("#tests td").all_text_contents(), (-1, 5))
    verdicts = [({row[0], row[2]}, row[3]) for row in cells.tolist()]
    assert verdicts == [({"a", "c"}, "missing"), ({"b", "c"}, "unsupported")]


@pytest.mark.usefixtures("compiled_for_regressions")
def test_hidden_factors_are_listed_and_not_drawn(page):
    assert page.is_hidden("#factors")
    table = confounded(12, 400)
    result = islands.fit(table.frame, table.arcs, factors=2)
    open_report(page, result)
    assert "2 hidden factors" in page.inner_text("#outcome")
    assert drawn(page) == list(table.frame)
    assert page.inner_text("#loaders a >> nth=0") == result.factors.factor1.abs().idxmax()
    page.click("#loadings a >> text='v01'")
    shown = page.locator("[aria-label='Hidden factors'] .right").all_text_contents()
    assert list(map(float, shown)) == pytest.approx(result.factors.loc["v01"], abs=0.0051)
    for network in (result, islands.load(result.export("model.json")[0])):
        open_report(page, network)
        page.fill("#search", "v01")
        assert page.inner_text("#dependence h2 >> nth=0").endswith("v00 and the hidden factors")
        assert page.locator("#dependence > .charts h3").all_text_contents() == ["v01 against v00"]
        assert "each unit of factor2" in page.inner_text("#dependence")


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_a_wide_network_is_a_sketch_until_it_is_zoomed(page):
    result = islands.learn(islands.sample(650, 100), epochs=1)
    open_report(page, result)
    assert drawn(page) == []
    page.click("#graph")
    assert set() < set(drawn(page)) < set(result.variables)
