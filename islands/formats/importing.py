"""Read a graph or a network from a file, whose format is told by its suffix or its content."""

import io
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from islands.common.errors import InputError, import_extra
from islands.data.schema.arcs import refuse_cycle
from islands.data.tables.loading import read_sheet, read_stream
from islands.data.tables.names import normalised
from islands.data.tables.sheet import Sheet
from islands.data.tables.sources import as_text, read_bytes
from islands.formats.arc_lists import sheet_edges
from islands.formats.bif_parsing import Bif
from islands.formats.conversion import from_pyagrum
from islands.formats.dagitty import parse_dagitty
from islands.formats.dot import parse_dot
from islands.formats.edges import matrix_edges, matrix_names, networkx_edges
from islands.formats.exporting import MAP_HEADER
from islands.formats.json_format import parse_json, parse_with_training
from islands.formats.model_string import is_model_string, parse_model_string
from islands.formats.renaming import map_file
from islands.formats.tetrad import KNOWLEDGE_SIGNATURE, parse_tetrad
from islands.formats.xmlbif import XmlBif
from islands.model.families.terms import Fields
from islands.model.graphs.structure import Structure
from islands.model.network import Network


def _parse_graphml(text: str) -> Structure:
    graph = import_extra("networkx", "networks").parse_graphml(text)
    return Structure.of(map(str, graph.nodes()), networkx_edges(graph))


_XMLBIF_SUFFIXES = (".xmlbif", ".bifxml", ".xml")
_GRAPH_PARSERS: dict[str, Callable[[str], Structure]] = {
    ".bif": lambda text: Bif(text).structure(),
    **dict.fromkeys(_XMLBIF_SUFFIXES, lambda text: XmlBif(text).structure()),
    ".graphml": _parse_graphml,
    ".dot": parse_dot,
    ".gv": parse_dot,
    ".dagitty": parse_dagitty,
    ".tetrad": parse_tetrad,
    ".modelstring": parse_model_string,
}
_MODEL_PARSERS: dict[str, Callable[[str], Network]] = {
    ".bif": lambda text: Bif(text).model(),
    **dict.fromkeys(_XMLBIF_SUFFIXES, lambda text: XmlBif(text).model()),
    ".json": parse_json,
}
_PYAGRUM_SUFFIXES = (".net", ".dsl", ".xdsl")
_MODEL_SUFFIXES = (*_MODEL_PARSERS, *_PYAGRUM_SUFFIXES)
# What may precede a format's first word: comments, and XML's declaration and DTD.
_PRELUDE = r"(?s:\s|(?://|#|%)[^\n]*|/\*.*?\*/|<!--.*?-->|<[?!][^<>\[]*[>\[]|\]\s*>)*+"
_SIGNATURES = {
    ".dagitty": r"(dag|pdag|mag|pag)\b[^\n,{]*\s*\{",
    ".dot": r"(?i:(strict\s+)?(di)?graph)\b[^\n,{]*\s*\{",
    ".tetrad": r"(.*\n){0,100}?\s*Graph Nodes:",
    ".bif": r"(network|variable)\b[^\n,{]*\s*\{",
    ".net": r"net\s*\{",
    ".dsl": r"net\s+\w+\s*\{",
    ".xmlbif": r"<BIF\b",
    ".xdsl": r"<smile\b",
    ".graphml": r"<graphml\b",
    ".json": r'\{\s*"format":\s*"islands',
}


def _format_of(path: Path, text: str) -> str:
    """Return the standard suffix of a file's format.

    A suffix that names one format is trusted. Otherwise the start of the text decides.
    """
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix != ".xml" and suffix in (*_GRAPH_PARSERS, *_MODEL_SUFFIXES):
        return suffix
    found = (name for name, start in _SIGNATURES.items() if re.match(_PRELUDE + start, text))
    return next(found, ".modelstring" if is_model_string(text) else suffix)


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn any parser's exception into an InputError that names the file and its format."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has exceptions of its own
        raise InputError(f"{path} is not a valid {kind} file: {error}") from error


def _old_names(path: Path) -> tuple[dict[str, str], dict[tuple[str, str], str]]:
    """Return the original names and states of an exported file, from the map written beside it.

    The first mapping's keys are written names, and the second's are written (name, state) pairs.
    """
    if not map_file(path).exists():
        return {}, {}
    sheet = read_sheet(map_file(path))
    if tuple(sheet.names) != MAP_HEADER:
        raise InputError(f"{map_file(path)} must have the header {','.join(MAP_HEADER)}")
    old, written, old_state, written_state = map(sheet.column, range(len(MAP_HEADER)))
    labels = zip(written, written_state, strict=True)
    return dict(zip(written, old, strict=True)), dict(zip(labels, old_state, strict=True))


def _parse_model(content: bytes, text: str, suffix: str) -> Network:
    """Parse a network with its parameters. pyAgrum reads only files, so it is given a copy."""
    if suffix in _MODEL_PARSERS:
        return _MODEL_PARSERS[suffix](text)
    with tempfile.NamedTemporaryFile(suffix=suffix, buffering=0) as copy:
        copy.write(content)
        return from_pyagrum(import_extra("pyagrum", "networks").loadBN(copy.name))


def read_model(path: Path) -> Network:
    """Read a network with its parameters, and restore any names that its export changed."""
    return read_model_file(path)[0]


def read_model_file(path: Path) -> tuple[Network, Fields | None]:
    """Return the model of `read_model`, with the facts of its training if the file has them."""
    content = read_bytes(path)
    text = as_text(content, path)
    if (suffix := _format_of(path, text)) not in _MODEL_SUFFIXES:
        raise InputError(f"{path} must be a run, or end in {', '.join(_MODEL_SUFFIXES)}")
    with parsing(path, suffix):
        if suffix == ".json":
            network, training = parse_with_training(text)
        else:
            network = _parse_model(content, text, suffix)
            training = None
    refuse_cycle(network.arcs, str(path))
    names, labels = _old_names(path)
    for node, name in enumerate(network.names):
        network.names[node] = names.get(name, name)
        network.states[node] = [labels.get((name, state), state) for state in network.states[node]]
    return network, training


def _from_sheet(sheet: Sheet, known: Collection[str]) -> Structure:
    columns = sheet.columns()
    if rows := matrix_names(sheet.names, columns):
        return Structure.of(rows, matrix_edges(rows, sheet.names, columns, sheet.source))
    return Structure.of([], sheet_edges(sheet, known))


def read_structure(path: Path, known: Collection[str] = (), may_be_pag: bool = False) -> Structure:
    """Read a graph from a file of any supported format. It is not checked for cycles.

    An arc list needs no header if its first row names one of the `known` variables.
    """
    content = read_bytes(path)
    text = as_text(content, path)
    if KNOWLEDGE_SIGNATURE.match(text):
        raise InputError(f"{path} is a Tetrad knowledge file, not a graph: give it to --tiers")
    suffix = _format_of(path, text)
    if suffix in (*_GRAPH_PARSERS, *_MODEL_SUFFIXES):
        with parsing(path, suffix):
            if suffix in _GRAPH_PARSERS:
                graph = _GRAPH_PARSERS[suffix](text)
            else:
                network = _parse_model(content, text, suffix)
                graph = Structure(
                    network.names[: network.layout.factors.start], network.observed_arcs
                )
    else:
        graph = _from_sheet(read_stream(io.BytesIO(content), path), known)
    if any("" in arc for arc in graph.arcs):
        raise InputError(f"{path}: an arc lacks one of its ends")
    if not may_be_pag:
        graph.refuse_marks(str(path))
    return graph.renamed({name: normalised(name) for name in graph.names} | _old_names(path)[0])
