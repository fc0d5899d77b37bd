"""A fitted model, exactly, as JSON. docs/results.md gives the layout."""

import json
import math
from collections.abc import Iterator

from islands.models.families import FAMILIES, Family
from islands.models.model import Model
from islands.models.terms import Fields, Schema
from islands.schema.transform import Transform

_FORMAT = "islands model"
_VERSION = 1


def _variable_fields(model: Model, node: int) -> Fields:
    family = model.families[node]
    fields: Fields = {
        "name": model.names[node],
        "parents": [model.names[parent] for parent in family.parents],
        "family": family.kind,
    }
    if model.states[node]:
        fields["states"] = model.states[node]
    return fields | family.to_json(model.names)


def json_lines(model: Model) -> Iterator[str]:
    """One line for each variable."""
    yield f'{{"format": "{_FORMAT}", "version": {_VERSION}, "variables": ['
    for node in range(len(model.names)):
        line = json.dumps(_variable_fields(model, node), ensure_ascii=False)
        yield f"  {line}{',' * (node + 1 < len(model.names))}"
    yield "]}"


def _read_transform(fields: Fields) -> Transform:
    transform = Transform(**fields)
    given = [value for name, value in fields.items() if name != "knots" and value is not None]
    if not all(map(math.isfinite, given)) or not transform.scale > 0:
        raise ValueError("a transform needs finite numbers, and a scale above zero")
    return transform


def _read_family(fields: Fields, node: int, schema: Schema) -> Family:
    kind = FAMILIES.get(fields["family"])
    if kind is None or kind.is_categorical != bool(schema.arity[node]):
        raise ValueError(f"it is no valid {fields['family']!r} family")
    # A family may name only its own parents.
    parents = {name: schema.number_of[name] for name in fields["parents"]}
    return kind.from_json(fields, node, schema._replace(number_of=parents))


def parse_json(text: str) -> Model:
    """Raises ValueError, KeyError or TypeError."""
    document = json.loads(text)
    if not isinstance(document, dict) or (document.get("format"), document.get("version")) != (
        _FORMAT,
        _VERSION,
    ):
        raise ValueError(f"it does not say that it is an {_FORMAT} of version {_VERSION}")
    variables = document["variables"]
    names = [str(fields["name"]) for fields in variables]
    states = [list(map(str, fields.get("states", ()))) for fields in variables]
    number_of = {name: number for number, name in enumerate(names)}
    if not 0 < len(number_of) == len(variables):
        raise ValueError("its variables need names that differ")
    transforms = {
        node: _read_transform(fields["transform"])
        for node, fields in enumerate(variables)
        if fields["family"] in FAMILIES and not FAMILIES[fields["family"]].is_categorical
    }
    schema = Schema(number_of, list(map(len, states)), transforms)
    families = []
    for node, fields in enumerate(variables):
        try:
            families.append(_read_family(fields, node, schema))
        except (KeyError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"in {fields['name']!r}, {cause}") from error
    return Model(names, states, families)
