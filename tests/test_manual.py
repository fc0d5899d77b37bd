"""The manual's examples are run as they are written, and must print what the page shows.

An example is a block of `sh` or `python`. A block of `text` straight after it shows some of the
lines that it prints. A block with no language is a synopsis, which is not run.
"""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from islands.common.settings import flag
from islands.learning.options import Options
from support import ROOT, execute

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each list of pages is run in one folder, and its Python examples share their variables.
SEQUENCES = [
    ["README.md"],
    ["docs/tutorial.md", "docs/queries.md"],
    ["docs/tutorial-forecast.md"],
    ["docs/python.md"],
]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.M)
DECIMAL = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?)")


def is_shown_as(printed, shown):
    """Compare two lines. Decimals may be rounded, and may differ a little between processors."""
    printed, shown = (DECIMAL.split(" ".join(line.split())) for line in (printed, shown))
    return printed[::2] == shown[::2] and all(
        float(own) == pytest.approx(float(other), rel=0.02, abs=0.1 ** len(other.split(".")[1]))
        for own, other in zip(printed[1::2], shown[1::2], strict=True)
    )


def output_of(language, code, variables):
    if language == "sh":
        done = execute(["bash", "-ec", code])
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        return done.stdout
    with redirect_stdout(io.StringIO()) as output:
        exec(code, variables)
    return output.getvalue()


def test_every_page_with_an_example_is_run():
    with_examples = {page.name for page in PAGES if EXAMPLE.search(page.read_text())}
    assert with_examples == {Path(page).name for pages in SEQUENCES for page in pages}


@pytest.mark.parametrize("pages", SEQUENCES, ids=lambda pages: pages[0])
def test_the_examples_print_what_is_shown(pages):
    variables = {}
    for page in pages:
        examples = EXAMPLE.findall((ROOT / page).read_text())
        assert any(shown for *_, shown in examples)
        for language, code, shown in examples:
            output = output_of(language, code, variables)
            printed = iter(output.splitlines())
            for line in filter(str.strip, shown.splitlines()):
                assert any(is_shown_as(own, line) for own in printed), f"no {line!r} in\n{output}"


def test_every_option_is_in_the_docs():
    docs = "".join(page.read_text() for page in PAGES)
    assert [name for name in Options().flat() if f"`{flag(name)}" not in docs] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
