"""BIF and XMLBIF.

pyAgrum has both, but bnlearn cannot read the BIF that it writes, its XMLBIF keeps six digits, and
it rejects standard BIF files that have labels such as `Asy/Patch`.
"""

import re
from collections.abc import Iterator
from itertools import product
from xml.sax.saxutils import escape

import numpy as np

from bncore.arrays import Floats
from islands.models.families import Table
from islands.models.model import Model

_COMMENT = re.compile(r"(?<!\S)//.*?$|/\*.*?\*/|^\s*property\b.*?;", re.DOTALL | re.MULTILINE)
_VARIABLE = re.compile(
    r'\bvariable\s+("[^"]*"|[^\s{]+)\s*\{\s*type\s+discrete\s*\[[^\]]*\]\s*\{([^}]*)\}'
)
_PROBABILITY = re.compile(r"\bprobability\s*\(([^)]*)\)\s*\{([^}]*)\}")


def _rows(network: Model, node: int) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each configuration of the parents, the last varying fastest, with its probabilities."""
    family = network.families[node]
    assert isinstance(family, Table)
    table = family.probabilities
    configurations = product(*(network.states[parent] for parent in family.parents))
    for labels, row in zip(
        configurations, table.reshape(-1, table.shape[-1]).tolist(), strict=True
    ):
        yield labels, [repr(probability) for probability in row]


def bif_lines(network: Model) -> Iterator[str]:
    yield "network islands {\n}"
    for name, states in zip(network.names, network.states, strict=True):
        yield f"variable {name} {{"
        yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n}}"
    for node, name in enumerate(network.names):
        given = ", ".join(network.names[parent] for parent in network.families[node].parents)
        yield f"probability ( {name}{given and ' | '}{given} ) {{"
        for labels, row in _rows(network, node):
            start = f"({', '.join(labels)})" if labels else "table"
            yield f"  {start} {', '.join(row)};"
        yield "}"


def xmlbif_lines(network: Model) -> Iterator[str]:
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


def _words(text: str) -> list[str]:
    return [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s,|]+', text)]


def _read_table(body: str, family: list[list[str]]) -> Floats:
    """`family` has the states of the child, and then of each parent."""
    own, *given = family
    table = np.full([len(states) for states in (*given, own)], np.nan)
    for entry in filter(None, map(str.strip, body.split(";"))):
        if entry.startswith("("):
            labels, _, numbers = entry[1:].rpartition(")")
            place = [states.index(word) for states, word in zip(given, _words(labels), strict=True)]
            table[tuple(place)] = np.array(_words(numbers), np.float64).reshape(len(own))
        elif entry.startswith("default"):
            table[np.isnan(table[..., 0])] = np.array(_words(entry)[1:], np.float64)
        else:
            values = np.array(_words(entry)[1:], np.float64).reshape(len(own), *table.shape[:-1])
            table[...] = np.moveaxis(values, 0, -1)
    if not (table >= 0).all() or not np.allclose(table.sum(axis=-1), 1, atol=0.02):
        raise ValueError("some probabilities are missing or do not sum to one")
    return table


def parse_bif(text: str) -> Model:
    """Raises ValueError."""
    text = _COMMENT.sub("", text)
    states = {name.strip('"'): _words(labels) for name, labels in _VARIABLE.findall(text)}
    number_of = {name: number for number, name in enumerate(states)}
    parents, tables = {}, {}
    for heading, body in _PROBABILITY.findall(text):
        try:
            child, *given = _words(heading)
            parents[child] = [number_of[name] for name in given]
            tables[child] = _read_table(body, [states[name] for name in (child, *given)])
        except (KeyError, ValueError) as error:
            raise ValueError(f"in probability ({heading.strip()}): {error}") from error
    if not states or tables.keys() != states.keys():
        lacking = [name for name in states if name not in tables]
        raise ValueError(f"{lacking[0]} has no probabilities" if lacking else "no variables")
    return Model.of_tables(
        list(states),
        list(states.values()),
        [parents[n] for n in states],
        [tables[n] for n in states],
    )
