import json
import os
import re
import shutil

import pytest

from support import command, execute


@pytest.fixture
def page(awkward, capsys):
    command(capsys, "report", awkward[1])
    return awkward[1] / "report.html"


def test_the_page_is_whole_and_holds_names_as_data(awkward, page):
    html = page.read_text()
    content = json.loads(re.search(r'application/json">(.*?)</script>', html, re.DOTALL)[1])
    assert {node["name"] for node in content["nodes"]} == set(awkward[0].columns)
    assert "<img" not in html
    assert not re.search(r'(src|href)="[^#]', html)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_every_node_and_shows_names_as_text(awkward, page, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path}"]
    shown = execute(["chromium", *flags, "--dump-dom", page.as_uri()]).stdout
    assert shown.count('<g class="node"') == len(awkward[0].columns)
    assert "&lt;/script&gt;&lt;img src=x" in shown
    assert "<title>the data frame</title>" in shown
