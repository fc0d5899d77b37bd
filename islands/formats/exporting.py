"""Write a network in the format that a file's suffix names."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from islands.common.errors import InputError, explained, import_extra
from islands.common.files import as_csv, remove, write_csv, write_text
from islands.formats import renaming
from islands.formats.bif import bif_lines, xmlbif_lines
from islands.formats.conversion import to_networkx
from islands.formats.dagitty import dagitty_lines
from islands.formats.dot import dot_lines
from islands.formats.json_format import json_lines
from islands.formats.model_string import model_string_lines
from islands.formats.renaming import stand_ins
from islands.formats.tetrad import tetrad_lines
from islands.model.families.terms import Fields
from islands.model.graphs.structure import Structure
from islands.model.network import Network

MAP_HEADER = ("variable", "written_variable", "state", "written_state")


def _adjacency_lines(structure: Structure) -> Iterator[str]:
    arcs = set(structure.arcs)
    names = structure.names
    rows = ([parent, *(int((parent, child) in arcs) for child in names)] for parent in names)
    yield as_csv(["", *names], rows).removesuffix("\n")


def _graphml_lines(structure: Structure) -> Iterator[str]:
    return import_extra("networkx", "networks").generate_graphml(to_networkx(structure))


# For each suffix: the writer, the rule for variables' names and, if it has states, that for states.
_XMLBIF = (xmlbif_lines, renaming.as_one_line, renaming.as_one_line)
_WITH_PROBABILITIES = {
    ".bif": (bif_lines, renaming.as_identifier, renaming.as_label),
    **dict.fromkeys((".xmlbif", ".bifxml", ".xml"), _XMLBIF),
}
_GRAPH_ALONE: dict[str, tuple[Callable[[Structure], Iterator[str]], renaming.Rule]] = {
    ".graphml": (_graphml_lines, renaming.as_one_line),
    **dict.fromkeys((".dot", ".gv"), (dot_lines, renaming.as_dot_name)),
    **dict.fromkeys((".txt", ".modelstring"), (model_string_lines, renaming.as_model_string_name)),
    ".adj.csv": (_adjacency_lines, str),
    ".dagitty": (dagitty_lines, renaming.as_dagitty_name),
    ".tetrad": (tetrad_lines, renaming.as_tetrad_name),
}
SUFFIXES = (".json", *_WITH_PROBABILITIES, *_GRAPH_ALONE)


def _renamed(structure: Structure, names: list[str]) -> Structure:
    """Return the graph under new names, with the text of its arcs' attributes made safe for XML."""
    facts = {
        arc: {
            key: renaming.as_one_line(value) if value and isinstance(value, str) else value
            for key, value in attributes.items()
        }
        for arc, attributes in structure.facts.items()
    }
    return replace(structure, facts=facts).renamed(dict(zip(structure.names, names, strict=True)))


def _refuse_other_content(path: Path, suffix: str) -> None:
    """Refuse to overwrite a .txt, .xml or .json file that does not hold an exported network."""
    signature = {
        ".txt": rb"\[",
        ".xml": rb"<\?xml[^>]*>\s*<BIF",
        ".json": rb'{"format": "islands',
    }.get(suffix)
    with explained(f"write {path}"):
        if signature and path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                if not re.match(signature, file.read(200)):
                    raise InputError(f"{path} exists and is not a network; export to another file")


def export(
    path: Path,
    structure: Structure,
    fit: Callable[[bool], Network],
    training: Callable[[], Fields] | None = None,
) -> list[Path]:
    """Write a network, and return the paths of the files written.

    If the format cannot hold some name or state, a second file maps the originals to what was
    written. `fit` fits the model, and is called only for a format that stores parameters. Its
    argument is true if the format allows only categorical variables. `training` gives what JSON
    holds beside the model.
    """
    suffix = ".adj.csv" if path.name.lower().endswith(".adj.csv") else path.suffix.lower()
    _refuse_other_content(path, suffix)
    rows: list[tuple[str, ...]] = []
    if suffix == ".json":
        lines = json_lines(fit(False), training() if training else None)
    elif suffix in _WITH_PROBABILITIES:
        write_network, name_rule, label_rule = _WITH_PROBABILITIES[suffix]
        network = fit(True).with_two_states()
        names = stand_ins(network.names, name_rule)
        states = [stand_ins(labels, label_rule) for labels in network.states]
        lines = write_network(replace(network, names=names, states=states))
        rows = [
            (network.names[node], name, *labels)
            for node, name in enumerate(names)
            for labels in zip(network.states[node], states[node], strict=True)
        ]
    elif suffix in _GRAPH_ALONE:
        write_graph, rule = _GRAPH_ALONE[suffix]
        names = stand_ins(structure.names, rule)
        lines = write_graph(_renamed(structure, names))
        rows = [(old, new, "", "") for old, new in zip(structure.names, names, strict=True)]
    else:
        raise InputError(f"{path} must end in one of {', '.join(SUFFIXES)}")
    write_text(path, "\n".join(lines) + "\n")
    # A row is (variable, written variable, state, written state).
    changes = [row for row in rows if row[::2] != row[1::2]]
    map_file = renaming.map_file(path)
    if changes:
        write_csv(map_file, MAP_HEADER, changes)
        return [path, map_file]
    remove(map_file)
    return [path]
