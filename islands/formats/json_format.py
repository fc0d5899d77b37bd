"""A fitted model, exactly, as JSON. docs/model.md gives the layout."""

import json
from collections.abc import Iterator

from islands.data.schema.timing import lagged_name
from islands.formats.json_migration import migrate_version_1
from islands.model.families.family import Family, Logistic, Product, Sum, Table
from islands.model.families.regression import Regression, TwoPart
from islands.model.families.terms import Fields, Schema
from islands.model.network import Model

_FORMAT = "islands model"
_VERSION = 2
_FAMILIES: dict[str, type[Family]] = {
    family.kind: family for family in (Table, Logistic, Regression, TwoPart, Sum, Product)
}


def variable_fields(model: Model, node: int) -> Fields:
    """Return the JSON of one variable, with its family."""
    family = model.families[node]
    fields: Fields = {
        "name": model.names[node],
        "parents": [model.names[parent] for parent in family.parents],
        "family": family.kind,
    }
    if model.states[node]:
        fields["states"] = model.states[node]
    return fields | family.to_json(model.names)


def json_lines(model: Model, training: Fields | None = None) -> Iterator[str]:
    """Yield a model's JSON, with one line for each variable, and any facts of its `training`."""
    lags = f'"lags": {model.n_lags}, ' if model.n_lags else ""
    factors = f'"factors": {model.n_factors}, ' if model.n_factors else ""
    yield f'{{"format": "{_FORMAT}", "version": {_VERSION}, {lags}{factors}"variables": ['
    for node in range(len(model.names)):
        line = json.dumps(variable_fields(model, node), ensure_ascii=False)
        yield f"  {line}{',' * (node + 1 < len(model.names))}"
    yield f'], "training": {json.dumps(training, ensure_ascii=False)}}}' if training else "]}"


def _read_family(fields: Fields, node: int, schema: Schema) -> Family:
    kind = _FAMILIES.get(fields["family"])
    if kind is None or kind.is_categorical != bool(schema.arity[node]):
        raise ValueError(f"it is no valid {fields['family']!r} family")
    # A family may name only its own parents.
    parents = {name: schema.number_of[name] for name in fields["parents"]}
    return kind.from_json(fields, node, schema._replace(number_of=parents))


def _check_factors(model: Model) -> None:
    """Raise ValueError unless the hidden factors are continuous roots."""
    if not (isinstance(model.n_factors, int) and 0 <= model.n_factors < len(model.names)):
        raise ValueError("its factors must be a whole number, below that of its variables")
    if any(model.states[node] or model.families[node].parents for node in model.factors):
        raise ValueError("a hidden factor must be continuous, and have no parents")


def _check_lags(model: Model) -> None:
    """Raise ValueError unless the variables are followed by their copies, one lag after another."""
    if not (isinstance(model.n_lags, int) and 0 <= model.n_lags < len(model.names)):
        raise ValueError("its lags must be a whole number from 0 up")
    lags = range(model.n_lags + 1)
    names = [lagged_name(name, lag) for lag in lags for name in model.names[: model.n_nodes]]
    states = model.states[: model.n_nodes] * len(lags)
    observed = slice(model.factors.start)
    is_unrolled = names == model.names[observed] and states == model.states[observed]
    if not is_unrolled or any(model.parents[model.n_nodes :]):
        raise ValueError("each variable needs a copy without parents for each of its lags")


def parse_json(text: str) -> Model:
    """Read a model of any version, or raise ValueError, KeyError or TypeError."""
    return parse_with_training(text)[0]


def parse_with_training(text: str) -> tuple[Model, Fields | None]:
    """Read a model as `parse_json` does, and return it with any facts of its training."""
    document = json.loads(text)
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f"it does not say that it is an {_FORMAT}")
    if document.get("version") not in (1, _VERSION):
        raise ValueError(f"this release reads versions 1 to {_VERSION} of an {_FORMAT}")
    variables = document["variables"]
    if document["version"] == 1:
        migrate_version_1(variables)
    model = read_variables(variables, document.get("lags", 0), document.get("factors", 0))
    return model, document.get("training")


def read_variables(variables: list[Fields], n_lags: int, n_factors: int) -> Model:
    """Read a model from the JSON of its variables."""
    names = [str(fields["name"]) for fields in variables]
    states = [list(map(str, fields.get("states", ()))) for fields in variables]
    number_of = {name: number for number, name in enumerate(names)}
    if not 0 < len(number_of) == len(variables):
        raise ValueError("its variables need names that differ")
    schema = Schema(number_of, list(map(len, states)))
    families = []
    for node, fields in enumerate(variables):
        try:
            families.append(_read_family(fields, node, schema))
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"in {fields['name']!r}, {cause}") from error
    model = Model(names, states, families, n_lags, n_factors)
    _check_factors(model)
    _check_lags(model)
    return model
