"""Load a run's result or a model file, and export either."""

import os
from pathlib import Path
from typing import Any

from islands.api.fitted_network import FittedNetwork
from islands.api.keywords import Location
from islands.api.result import Result, load_result
from islands.api.training import read_network
from islands.common.errors import InputError

_MODEL_FILES = (".json", ".bif", ".xmlbif", ".bifxml", ".xml", ".gz")  # to word an error


def load_file(path: Path) -> FittedNetwork:
    """Load a model file, which has neither a table nor a search."""
    return FittedNetwork(*read_network(path), str(path))


def load(folder: Location) -> Any:
    """Load a `Result` from its last checkpoint, or a `Network` from a model file.

    Args:
        folder: The folder of a run or a bootstrap, which need not have finished. Or a file: an
            exported JSON model, BIF or XMLBIF.

    >>> saved = islands.learn(garden, out="garden-run", epochs=2)
    >>> islands.load("garden-run").arcs == saved.arcs
    True
    >>> islands.load(saved.export("garden.json")[0]).arcs == saved.arcs
    True
    """
    path = Path(folder)
    is_file = not path.is_dir() and (path.exists() or path.suffix.lower() in _MODEL_FILES)
    return load_file(path) if is_file else load_result(path)


def as_network(source: FittedNetwork | Location) -> FittedNetwork:
    """Return `source` if it is a network, and otherwise load it from that folder or file."""
    if not isinstance(source, FittedNetwork | str | os.PathLike):
        raise InputError(
            f"a run is a result or a folder's name, or a model file's, not {type(source).__name__}"
        )
    return source if isinstance(source, FittedNetwork) else load(source)


def with_strengths(network: FittedNetwork, bootstrap: Result | Location | None) -> FittedNetwork:
    """Return a network with the arc strengths of a bootstrap, if one is given."""
    if isinstance(network, Result):
        return network.with_bootstrap(bootstrap)
    if bootstrap is not None:
        raise InputError("--bootstrap goes with a run of the same table, not with a model file")
    return network


def export(
    run: FittedNetwork | Location, file: Location, *, bootstrap: Result | Location | None = None
) -> list[Path]:
    """Write a network for other tools, and return the files that were written.

    Args:
        run: A result, the folder of a run or a bootstrap, or a model file.
        file: The file to write. Its suffix selects the format.
        bootstrap: A bootstrap of the same table, whose strengths are added to GraphML.

    >>> [path.name for path in islands.export(result, "network.json")]
    ['network.json']
    """
    return with_strengths(as_network(run), bootstrap).export(file)
