"""Write BIF and XMLBIF.

pyAgrum can write both, but bnlearn cannot read its BIF, and its XMLBIF keeps only six digits.
"""

from collections.abc import Iterator
from itertools import product
from xml.sax.saxutils import escape

from islands.model.network import Network


def _rows(network: Network, node: int) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yield each configuration of the parents, the last varying fastest, and its probabilities."""
    family = network.families[node]
    table = family.table
    assert table is not None
    configurations = product(*(network.states[parent] for parent in family.parents))
    for labels, row in zip(
        configurations, table.reshape(-1, table.shape[-1]).tolist(), strict=True
    ):
        yield labels, [repr(probability) for probability in row]


def bif_lines(network: Network) -> Iterator[str]:
    """Yield the lines of a BIF file. Every variable must be categorical, with a valid BIF name."""
    yield "network islands {\n}"
    for name, states in zip(network.names, network.states, strict=True):
        yield f"variable {name} {{"
        yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n}}"
    for node, name in enumerate(network.names):
        given = ", ".join(network.names[parent] for parent in network.families[node].parents)
        heading = f"{name} | {given}" if given else name
        yield f"probability ( {heading} ) {{"
        for labels, row in _rows(network, node):
            start = f"({', '.join(labels)})" if labels else "table"
            yield f"  {start} {', '.join(row)};"
        yield "}"


def xmlbif_lines(network: Network) -> Iterator[str]:
    """Yield the lines of an XMLBIF 0.3 file. Every variable must be categorical."""
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<BIF VERSION="0.3">\n<NETWORK>\n<NAME>islands</NAME>'
    for name, states in zip(network.names, network.states, strict=True):
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escape(name)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in states)
        yield "</VARIABLE>"
    for node, name in enumerate(network.names):
        yield f"<DEFINITION>\n  <FOR>{escape(name)}</FOR>"
        yield from (
            f"  <GIVEN>{escape(network.names[p])}</GIVEN>" for p in network.families[node].parents
        )
        yield "  <TABLE>"
        yield from ("    " + " ".join(row) for _, row in _rows(network, node))
        yield "  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"
