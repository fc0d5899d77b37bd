"""A fitted network as a file: the model, and what it needs to know of its training table."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from islands.api.fitted_network import FittedNetwork
from islands.common.settings import real, text, whole
from islands.data.schema.dataset import Variable
from islands.data.schema.dtypes import restore
from islands.data.schema.timing import Timing
from islands.data.tables.settings import ROLES, Reading
from islands.formats.importing import parsing, read_model_file
from islands.formats.json_format import read_variables, variable_fields
from islands.learning.options import parse_options
from islands.model.families.terms import Fields, read_numbers, read_transform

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
_COLUMN = ("kind", "place", "cut_points", "n_missing", "missing_tokens", "date_format", "dtype")
_TIMING = ("time_column", "date_format", "max_step", "skips_weekends")


def _chosen(holder: Any, names: tuple[str, ...], defaults: Any) -> Fields:
    """Return those of the named attributes that do not have their default values."""
    values = {name: getattr(holder, name) for name in names}
    return {name: value for name, value in values.items() if value != getattr(defaults, name)}


def training_fields(network: FittedNetwork) -> Fields:
    """Return the JSON of all that a network has beside its model. None of it is a row's."""
    schema = network.schema
    baseline = network.baseline
    columns = [
        _chosen(variable, _COLUMN, Variable("", "", [], place=-1))
        | ({"transform": asdict(variable.transform)} if variable.transform else {})
        for variable in schema.variables
    ]
    return {
        "rows": network.n_training_rows,
        "undirected": sorted(network.undirected),
        "reading": _chosen(network.reading, _READING, Reading()),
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
        transform=None if plain.states else read_transform(fields["transform"]),
    )


def _with_training(plain: FittedNetwork, fields: Fields) -> FittedNetwork:
    """Invert `training_fields`, or raise an exception."""
    model = plain.model
    baseline = read_variables(fields["no_arcs"], model.n_lags, model.n_factors)
    if (baseline.names, baseline.states) != (model.names, model.states) or baseline.arcs:
        raise ValueError("its model without arcs must have the same variables, and no arcs")
    if len(fields["columns"]) != model.n_nodes:
        raise ValueError("it needs a column for each variable")
    timing = Timing(model.n_lags, **fields["timing"])
    real(0, np.inf)(timing.max_step or 0)
    schema = replace(
        plain.schema,
        variables=list(map(_variable, plain.schema.variables, fields["columns"])),
        left_out={name: text(reason) for name, reason in fields["left_out"].items()},
        timing=timing,
    )
    reading = Reading(**parse_options(fields["reading"], (Reading,)))
    undirected = frozenset(map(tuple, fields["undirected"])) & frozenset(model.arcs)
    return FittedNetwork(model, baseline, schema, reading, whole(1)(fields["rows"]), undirected)


def read_network(path: Path) -> FittedNetwork:
    """Read a network from a file of any format that has probabilities."""
    model, training = read_model_file(path)
    plain = FittedNetwork.of_model(model)
    if training is None:
        return plain
    with parsing(path, ".json"):
        try:
            return _with_training(plain, training)
        except KeyError as error:
            raise ValueError(f"in its training, {error} is missing") from error
