"""The report in Chromium, at the widths of a desktop and of a phone."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

import islands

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
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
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
    assert page.is_hidden("#shape-lead")
    x, noise, chance = np.random.default_rng(0).normal(size=(3, 2000))
    frame = pd.DataFrame({"x": x, "y": (chance < x + 1) * (9 + x * x + noise)})
    result = islands.learn(frame, require=[("x", "y")], epochs=1)
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.goto(islands.report(result, "flexible.html").path.resolve().as_uri())
    page.fill("#search", "y")
    assert page.locator("#dependence table").count() == 3
    assert page.locator("#dependence .chart").count() == 2
    assert page.locator("#dependence .band").bounding_box()["height"] > 100
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    assert page.is_visible("#shape-lead")
    assert page.text_content("#arcs td >> nth=4") == f"{result.effects.shape_lead.item():,.1f}"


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
    for kind in ("svg", "png", "csv"):
        with page.expect_download() as download:
            page.click(f"#save-{kind}")
        download.value.save_as(f"saved.{kind}")
    assert set(run[0].variables) <= set(ElementTree.parse("saved.svg").getroot().itertext())
    assert 0.005 < (imread("saved.png")[..., 0] < 0.6).mean() < 0.5
    pd.testing.assert_frame_equal(
        pd.read_csv("saved.csv").drop(columns=["directed", "required"]), run[0].effects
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


def test_an_islands_line_can_be_picked_out(page):
    page.click("#islands td button")
    assert page.get_attribute("#progress-chart .line", "stroke-width") == "3.5"


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_a_wide_network_is_a_sketch_until_it_is_zoomed(page):
    result = islands.learn(islands.sample(650, 100), epochs=1)
    page.goto(islands.report(result, "wide.html").path.resolve().as_uri())
    assert drawn(page) == []
    page.click("#graph")
    assert set() < set(drawn(page)) < set(result.variables)
