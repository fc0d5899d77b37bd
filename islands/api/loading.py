"""Load a run's result or a model file, and export either."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from islands.api.fitted_network import FittedNetwork
from islands.api.keywords import Location
from islands.api.model_files import read_network
from islands.api.network import Network
from islands.api.result import Result, load_result
from islands.common.errors import InputError
from islands.common.units import some
from islands.data.schema.dataset import Dataset
from islands.model.graphs.structure import Structure
from islands.model.network import Model

_MODEL_FILES = (".json", ".bif", ".xmlbif", ".bifxml", ".xml", ".gz")  # to word an error


class SavedModel(Network):
    """A network that was read from a file, and so has neither a table nor a search."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fitted = read_network(path)
        self.model = self._fitted.model

    def __repr__(self) -> str:
        return f"<SavedModel: {len(self.variables)} variables, {len(self.arcs)} arcs>"

    @property
    def fitted(self) -> FittedNetwork:
        return self._fitted

    @cached_property
    def structure(self) -> Structure:
        model = self.model
        # A lagged copy is in the graph only if it is a parent.
        copies = range(model.n_nodes, model.factors.start)
        names = self.variables + [model.names[copy] for copy in copies if model.children[copy]]
        return Structure(names, sorted(model.observed_arcs), set(self.fitted.undirected))

    @cached_property
    def schema(self) -> Dataset:
        """A dataset without rows that has the variables, with any lagged copies."""
        schema = self.fitted.schema
        variables = [
            replace(
                schema.variables[node % self.model.n_nodes],
                name=name,
                lag=node // self.model.n_nodes,
            )
            for node, name in enumerate(self.model.names[: self.model.factors.start])
        ]
        return replace(schema, variables=variables)

    @property
    def _dataset(self) -> Dataset:
        return self.schema

    @property
    def _parents(self) -> list[list[int]]:
        first = self.model.factors.start
        return [[p for p in parents if p < first] for parents in self.model.parents[:first]]

    def _model_for_export(self, needs_categorical: bool) -> Model:
        if needs_categorical and self.model.continuous:
            names = some([self.model.names[node] for node in self.model.continuous])
            raise InputError(
                f"that format needs {names} cut into bins, which takes the table: "
                f"export the run, not {self.path}"
            )
        return self.model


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
    return SavedModel(path) if is_file else load_result(path)


def as_network(source: Network | Location) -> Network:
    """Return `source` if it is a network, and otherwise load it from that folder or file."""
    if not isinstance(source, Network | str | os.PathLike):
        raise InputError(
            f"a run is a result or a folder's name, or a model file's, not {type(source).__name__}"
        )
    return source if isinstance(source, Network) else load(source)


def with_strengths(network: Network, bootstrap: Result | Location | None) -> Network:
    """Return a network with the arc strengths of a bootstrap, if one is given."""
    if isinstance(network, Result):
        return network.with_bootstrap(bootstrap)
    if bootstrap is not None:
        raise InputError("--bootstrap goes with a run of the same table, not with a model file")
    return network


def export(
    run: Network | Location, file: Location, *, bootstrap: Result | Location | None = None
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
