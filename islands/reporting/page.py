"""Assemble the report from its template, style sheet, scripts and data.

The user's text enters only as JSON, which the scripts display as text, so no name can become
markup.
"""

import json
from importlib.resources import files
from string import Template
from typing import Any

# The scripts are concatenated in this order, and each uses only those before it.
_SCRIPTS = (
    "elements",
    "saving",
    "network",
    "table",
    "looks",
    "chart",
    "blanket",
    "drawing",
    "picture",
    "arcs",
    "factors",
    "panel",
    "variable",
    "search",
    "trail",
    "main",
)


def render(content: dict[str, Any]) -> str:
    """Return the HTML of the page that shows `content`."""

    def read(*path: str) -> str:
        return files(__package__).joinpath(*path).read_text("utf-8")

    return Template(read("page.html")).substitute(
        style=read("page.css"),
        script="\n".join(read("scripts", f"{name}.js") for name in _SCRIPTS),
        content=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
