"""Read XMLBIF 0.3.

pyAgrum's reader refuses the inline DTD that the standard's own examples begin with.
"""

import math
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from bncore.arrays import Floats
from islands.formats.bif_parsing import check_probabilities
from islands.model.graphs.structure import Structure
from islands.model.network import Network


def _refuse_entity(name: str, *_: object) -> NoReturn:
    raise ValueError(f"it uses the XML entity {name!r}; write its text in place")


def _parse_xml(text: str) -> Element:
    """Parse XML without entities, which can expand to any size or stand for other files."""
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.specified_attributes = True  # a DTD's default would be copied into every element
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = _refuse_entity
    parser.SkippedEntityHandler = _refuse_entity
    parser.Parse(text.lstrip(), True)
    return builder.close()


def _texts(element: Element, tag: str) -> list[str]:
    """Return the text of each child element that has this tag."""
    return [(child.text or "").strip() for child in element.findall(tag)]


def _by_name(network: Element, tag: str, name_tag: str) -> dict[str, Element]:
    """Return the elements that have this tag, by the variable that each one names."""
    elements = {}
    for element in network.findall(tag):
        name = element.findtext(name_tag, "").strip()
        if not name:
            raise ValueError(f"a {tag} has no {name_tag}")
        if name in elements:
            raise ValueError(f"{name} has more than one {tag}")
        elements[name] = element
    return elements


class XmlBif:
    """A parsed XMLBIF file. Its graph can be read even if its probabilities cannot.

    A fault in the file raises ValueError or ExpatError.
    """

    def __init__(self, text: str) -> None:
        networks = _parse_xml(text).findall("NETWORK")
        if len(networks) != 1:
            raise ValueError(f"XMLBIF must hold one NETWORK, but this has {len(networks)}")
        variables = _by_name(networks[0], "VARIABLE", "NAME")
        self._definitions = _by_name(networks[0], "DEFINITION", "FOR")
        for name, variable in variables.items():
            if (kind := variable.get("TYPE", "nature")).lower() in ("decision", "utility"):
                raise ValueError(f"{name} is a {kind} node, which no Bayesian network has")
            if name not in self._definitions:
                raise ValueError(f"{name} has no DEFINITION, which XMLBIF 0.3 requires")
        self._states = {name: _texts(variable, "OUTCOME") for name, variable in variables.items()}
        self._parents = {name: _texts(found, "GIVEN") for name, found in self._definitions.items()}
        for child, parents in self._parents.items():
            for name in (child, *parents):
                if name not in variables:
                    raise ValueError(f"a DEFINITION names {name}, which is not a VARIABLE")
            if len(set(parents)) < len(parents):
                raise ValueError(f"{child} has the same parent twice")

    def structure(self) -> Structure:
        """Return the graph, without reading the probabilities."""
        arcs = [(parent, name) for name in self._states for parent in self._parents[name]]
        return Structure(list(self._states), arcs)

    def _table(self, name: str) -> Floats:
        """Return a variable's probabilities, which the file lists with its own state fastest."""
        shape = [len(self._states[member]) for member in (*self._parents[name], name)]
        words = self._definitions[name].findtext("TABLE", "").replace(",", " ").split()
        if len(words) != math.prod(shape):
            raise ValueError(f"there are {len(words):,} numbers instead of {math.prod(shape):,}")
        table = np.array(words, np.float64).reshape(shape)
        check_probabilities(table)
        return table

    def model(self) -> Network:
        """Return the network with its probabilities."""
        number_of = {name: number for number, name in enumerate(self._states)}
        parents = [[number_of[parent] for parent in self._parents[name]] for name in self._states]
        tables = []
        for name, states in self._states.items():
            if not states or len(set(states)) < len(states):
                raise ValueError(f"{name} needs an OUTCOME for each state, and no two alike")
            try:
                tables.append(self._table(name))
            except ValueError as error:
                raise ValueError(f"in the probabilities of {name}: {error}") from error
        return Network.of_tables(list(self._states), list(self._states.values()), parents, tables)
