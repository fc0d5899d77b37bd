"""Fill the page. The user's text goes in as JSON alone, which the scripts show as text."""

import json
from importlib.resources import files
from string import Template
from typing import Any

# Each uses only those before it.
_SCRIPTS = (
    "elements",
    "network",
    "table",
    "chart",
    "blanket",
    "picture",
    "variable",
    "search",
    "main",
)


def render(content: dict[str, Any]) -> str:
    def read(*path: str) -> str:
        return files(__package__).joinpath(*path).read_text("utf-8")

    return Template(read("page.html")).substitute(
        style=read("page.css"),
        script="\n".join(read("scripts", f"{name}.js") for name in _SCRIPTS),
        content=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
