"""What a network keeps of its training table, and how a model file holds that."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from islands.common.settings import real, text, whole
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.dtypes import restore
from islands.data.schema.timing import Timing
from islands.data.tables.settings import ROLES, Reading
from islands.formats.importing import parsing, read_model_file
from islands.formats.json_format import read_variables, variable_fields
from islands.learning.options import parse_options
from islands.model.families.terms import Fields, read_numbers, read_transform, transform_fields
from islands.model.network import Network
from islands.model.standalone import schema_of, variables_of

# The settings that apply to new rows too.
_READING = (
    "missing_values",
    "missing",
    "no_header",
    "variables_in_rows",
    "decimal",
    "encoding",
    *ROLES,
)
_COLUMN = (
    "kind",
    "place",
    "cut_points",
    "n_missing",
    "missing_tokens",
    "date_format",
    "dtype",
    "is_ordinal",
)
_TIMING = ("time_column", "date_format", "max_step", "skips_weekends")


_PRESUMED_ROWS = 1000  # for a file that does not say


@dataclass(frozen=True)
class Training:
    """All that is needed, beside a network, to apply it to new rows. None of it is a row's."""

    schema: Dataset  # has no rows or lagged copies: only the variables, and what was left out
    reading: Reading = Reading()
    n_rows: int = _PRESUMED_ROWS  # determines the probability of a state that was never seen
    no_arcs: Network | None = None  # fitted to the same rows; None for a file that has none
    undirected: frozenset[Arc] = frozenset()  # the arcs whose direction the data left open

    @classmethod
    def presumed(cls, network: Network) -> Self:
        """Return the training of a network of which none is known. Its nodes are the columns."""
        return cls(schema_of(variables_of(network), Timing(network.n_lags), {}))


def _chosen(holder: Any, names: tuple[str, ...], defaults: Any) -> Fields:
    """Return those of the named attributes that do not have their default values."""
    values = {name: getattr(holder, name) for name in names}
    return {name: value for name, value in values.items() if value != getattr(defaults, name)}


def training_fields(training: Training) -> Fields:
    """Return the JSON of a network's training, which is empty if that is only presumed."""
    if not (baseline := training.no_arcs):
        return {}
    schema = training.schema
    columns = [
        _chosen(variable, _COLUMN, Variable("", "", [], place=-1))
        | ({"transform": transform_fields(variable.transform)} if variable.transform else {})
        for variable in schema.variables
    ]
    return {
        "rows": training.n_rows,
        "undirected": sorted(training.undirected),
        "reading": _chosen(training.reading, _READING, Reading()),
        "timing": _chosen(schema.timing, _TIMING, Timing()),
        "left_out": schema.left_out,
        "columns": columns,
        "no_arcs": [variable_fields(baseline, node) for node in range(len(baseline.names))],
    }


def _variable(plain: Variable, fields: Fields) -> Variable:
    """Add a column's fields to what the model says of its variable, or raise an exception."""
    cuts = fields.get("cut_points", [])
    if len(cuts) >= max(len(plain.states), 1) or ("transform" in fields) == bool(plain.states):
        raise ValueError(f"the column {plain.name!r} does not fit its variable")
    if dtype := fields.get("dtype"):
        restore(dtype)
    return replace(
        plain,
        kind=text(fields["kind"]),
        place=whole(0)(fields["place"]),
        cut_points=read_numbers(cuts, len(cuts)).tolist(),
        n_missing=whole(0)(fields.get("n_missing", 0)),
        missing_tokens=list(map(text, fields.get("missing_tokens", ()))),
        date_format=fields.get("date_format"),
        dtype=dtype,
        is_ordinal=fields.get("is_ordinal") is True,
        transform=None if plain.states else read_transform(fields["transform"]),
    )


def _read_training(network: Network, fields: Fields) -> Training:
    """Invert `training_fields`, or raise an exception."""
    plain = Training.presumed(network)
    baseline = read_variables(fields["no_arcs"], network.n_lags, network.n_factors)
    if (baseline.names, baseline.states) != (network.names, network.states) or baseline.arcs:
        raise ValueError("its model without arcs must have the same variables, and no arcs")
    if len(fields["columns"]) != network.n_nodes:
        raise ValueError("it needs a column for each variable")
    timing = Timing(network.n_lags, **fields["timing"])
    real(0, np.inf)(timing.max_step or 0)
    schema = replace(
        plain.schema,
        variables=list(map(_variable, plain.schema.variables, fields["columns"])),
        left_out={name: text(reason) for name, reason in fields["left_out"].items()},
        timing=timing,
    )
    reading = Reading(**parse_options(fields["reading"], (Reading,)))
    undirected = frozenset(map(tuple, fields["undirected"])) & frozenset(network.arcs)
    return Training(schema, reading, whole(1)(fields["rows"]), baseline, undirected)


def read_network(path: Path) -> tuple[Network, Training]:
    """Read a network from a file of any format that has probabilities."""
    network, training = read_model_file(path)
    if training is None:
        return network, Training.presumed(network)
    with parsing(path, ".json"):
        try:
            return network, _read_training(network, training)
        except KeyError as error:
            raise ValueError(f"in its training, {error} is missing") from error
