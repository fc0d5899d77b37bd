"""Read a network from a table of arcs or a network file."""

import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from islands.data.arcs import Arc, read_pairs, refuse_cycle
from islands.data.loading import read_sheet
from islands.data.sources import decode, read_bytes
from islands.errors import InputError, import_extra
from islands.graphs.structure import Structure
from islands.models.bif import parse_bif
from islands.models.conversion import from_pyagrum
from islands.models.exporting import MAP_HEADER
from islands.models.json_format import parse_json
from islands.models.model import Model
from islands.models.renaming import map_file

_PYAGRUM_SUFFIXES = {".xmlbif": ".bifxml", ".xml": ".bifxml"} | {
    suffix: suffix for suffix in (".bifxml", ".net", ".dsl", ".xdsl")
}
_PARSERS = {".bif": parse_bif, ".json": parse_json}
_MODEL_SUFFIXES = (*_PARSERS, *_PYAGRUM_SUFFIXES)
_MODEL_STRING = re.compile(r"\[([^][|]+)\|?([^][]*)\]")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has exceptions of its own
        raise InputError(f"{path} is not a valid {_suffix(path)} file: {error}") from error


def _old_names(path: Path) -> tuple[dict[str, str], dict[tuple[str, str], str]]:
    """What an export's stand-ins stand for: by variable, and by variable and state."""
    if not map_file(path).exists():
        return {}, {}
    sheet = read_sheet(map_file(path))
    if tuple(sheet.names) != MAP_HEADER:
        raise InputError(f"{map_file(path)} must have the header {','.join(MAP_HEADER)}")
    old, written, old_state, written_state = map(sheet.column, range(len(MAP_HEADER)))
    labels = zip(written, written_state, strict=True)
    return dict(zip(written, old, strict=True)), dict(zip(labels, old_state, strict=True))


def read_model(path: Path) -> Model:
    """A network with its probabilities."""
    network, (names, labels) = _read_as_written(path), _old_names(path)
    for node, name in enumerate(network.names):
        network.names[node] = names.get(name, name)
        network.states[node] = [labels.get((name, state), state) for state in network.states[node]]
    return network


def _read_as_written(path: Path) -> Model:
    content, suffix = read_bytes(path), _suffix(path)
    if suffix not in _MODEL_SUFFIXES:
        raise InputError(f"{path} must be a run, or end in {', '.join(_MODEL_SUFFIXES)}")
    with _parsing(path):
        if suffix in _PARSERS:
            network = _PARSERS[suffix](decode(content, path)[0])
        else:
            with tempfile.NamedTemporaryFile(suffix=_PYAGRUM_SUFFIXES[suffix], buffering=0) as copy:
                copy.write(content)
                network = from_pyagrum(import_extra("pyagrum", "networks").loadBN(copy.name))
    refuse_cycle(network.arcs, str(path))
    return network


def _read_graph(path: Path, known: Collection[str]) -> tuple[list[str], list[Arc]]:
    suffix = _suffix(path)
    if suffix in _MODEL_SUFFIXES:
        network = _read_as_written(path)
        return network.names, network.arcs
    if suffix in (".graphml", ".dot", ".gv"):
        text = decode(read_bytes(path), path)[0]
        with _parsing(path):
            if suffix == ".graphml":
                graph = import_extra("networkx", "networks").parse_graphml(text)
            else:
                graph = import_extra("pygraphviz", "report").AGraph(string=text)
        if not graph.is_directed():
            raise InputError(f"{path} holds an undirected graph")
        return list(map(str, graph.nodes())), [(str(a), str(b)) for a, b in graph.edges()]
    if suffix in (".txt", ".modelstring"):
        text = decode(read_bytes(path), path)[0].strip()
        if text and not _MODEL_STRING.sub("", text).strip('" \r\n'):
            families = _MODEL_STRING.findall(text)
            arcs = [(parent, name) for name, of in families for parent in of.split(":") if parent]
            return [name for name, _ in families], arcs
    return [], read_pairs(str(path), known)


def read_structure(path: Path, known: Collection[str] = ()) -> Structure:
    """An acyclic graph. A table of arcs names no variables but those in its arcs: it gives none."""
    names, arcs = _read_graph(path, known)
    old, _ = _old_names(path)
    names = [old.get(name, name) for name in names]
    arcs = [(old.get(parent, parent), old.get(child, child)) for parent, child in arcs]
    if any("" in arc for arc in arcs):
        raise InputError(f"{path}: an arc lacks one of its ends")
    refuse_cycle(arcs, str(path))
    return Structure(names, arcs)
