"""Read and write bnlearn's model string, such as [a][b|a][c|a:b]."""

import re
from collections.abc import Iterator

from islands.model.graphs.structure import Structure

# A family is [child] or [child|parent:parent].
_FAMILY = re.compile(r"\[([^][|]+)\|?([^][]*)\]")
# R prints a string as [1] "...", and a whole network with its string under "model:".
_PRINTED = re.compile(r'\A\s*\[1\] +(?="|\[(?!.*[|:]1[]:]))|\A.*\n *model:|\n *nodes:.*', re.DOTALL)


def model_string_lines(structure: Structure) -> Iterator[str]:
    """Yield the graph's model string, as a single line."""
    parents: dict[str, list[str]] = {name: [] for name in structure.names}
    for parent, child in structure.arcs:
        parents[child].append(parent)
    yield "".join(
        f"[{name}|{':'.join(given)}]" if given else f"[{name}]" for name, given in parents.items()
    )


def is_model_string(text: str) -> bool:
    """Return whether the text is a model string, either bare or as R prints it."""
    return "[" in text and not _FAMILY.sub("", _PRINTED.sub("", text)).strip("\"' \t\r\n")


def parse_model_string(text: str) -> Structure:
    """Parse a model string. Any other text raises ValueError."""
    if not is_model_string(text):
        raise ValueError("a model string looks like [a][b|a][c|a:b]")
    families = _FAMILY.findall(_PRINTED.sub("", text))
    arcs = [(parent, name) for name, of in families for parent in of.split(":") if parent]
    return Structure.of((name for name, _ in families), arcs)
