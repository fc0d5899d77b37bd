"""A fitted model, exactly, as JSON. docs/results.md gives the layout."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from bncore.arrays import Floats
from islands.data.transform import KNOT_SCORES, Transform
from islands.models.families import Additive, Family, Logistic, Regression, Table
from islands.models.model import Model
from islands.models.terms import Curve, Effects, Line, Predictor, Term

_FORMAT, _VERSION = "islands model", 1


def _predictor_fields(predictor: Predictor, names: list[str]) -> dict[str, Any]:
    terms = [
        {
            "kind": type(term).__name__.lower(),
            "parents": [names[parent] for parent in term.parents],
            "coefficients": coefficients.tolist(),
        }
        for term, coefficients in zip(predictor.terms, predictor.coefficients, strict=True)
    ]
    return {"constant": predictor.constant.tolist(), "terms": terms}


def _variable_fields(model: Model, node: int) -> dict[str, Any]:
    family = model.families[node]
    fields: dict[str, Any] = {
        "name": model.names[node],
        "parents": [model.names[parent] for parent in family.parents],
        "family": type(family).__name__.lower(),
    }
    if isinstance(family, Regression):
        fields |= {"transform": asdict(model.transforms[node]), "deviation": family.deviation}
    else:
        fields["states"] = model.states[node]
    if isinstance(family, Additive):
        fields |= _predictor_fields(family.predictor, model.names)
    if isinstance(family, Table):
        fields["probabilities"] = family.probabilities.tolist()
    return fields


def json_lines(model: Model) -> Iterator[str]:
    """One line for each variable."""
    yield f'{{"format": "{_FORMAT}", "version": {_VERSION}, "variables": ['
    for node in range(len(model.names)):
        line = json.dumps(_variable_fields(model, node), ensure_ascii=False)
        yield f"  {line}{',' * (node + 1 < len(model.names))}"
    yield "]}"


def _numbers(values: Any, *shape: int) -> Floats:
    array = np.array(values, np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"it needs finite numbers of shape {shape}, and has shape {array.shape}")
    return array


def _read_transform(fields: dict[str, Any]) -> Transform:
    transform = Transform(**fields)
    given = [value for name, value in fields.items() if name != "knots" and value is not None]
    if not all(map(math.isfinite, given)) or not transform.scale > 0:
        raise ValueError("a transform needs finite numbers, and a scale above zero")
    return transform


def _read_term(fields: dict[str, Any], parents: list[int], model: Model) -> tuple[Term, int]:
    """The term, and the number of its coefficients."""
    shape = tuple(len(model.states[parent]) for parent in parents)
    if fields["kind"] == "effects" and parents and all(shape):
        return Effects(parents, shape), math.prod(shape)
    if fields["kind"] == "line" and shape == (0,):
        return Line(parents), 1
    if fields["kind"] == "curve" and shape == (0,):
        _numbers(model.transforms[parents[0]].knots, len(KNOT_SCORES))
        return Curve(parents, model.transforms[parents[0]]), 2
    raise ValueError(f"there is no term {fields['kind']!r} of {fields['parents']}")


def _read_family(fields: dict[str, Any], model: Model, number_of: dict[str, int]) -> Family:
    own = {name: number_of[name] for name in fields["parents"]}
    parents, n_outputs = list(own.values()), len(fields.get("states", ())) or 1
    if fields["family"] == "table":
        shape = (*(len(model.states[parent]) for parent in parents), len(fields["states"]))
        table = _numbers(fields["probabilities"], *shape)
        if (table < 0).any() or not np.allclose(table.sum(axis=-1), 1):
            raise ValueError("its probabilities do not sum to one")
        return Table(parents, table)
    predictor = Predictor(_numbers(fields["constant"], n_outputs), [], [])
    for described in fields["terms"]:
        term, width = _read_term(described, [own[name] for name in described["parents"]], model)
        predictor.terms.append(term)
        predictor.coefficients.append(_numbers(described["coefficients"], width, n_outputs))
    if fields["family"] == "logistic" and fields["states"] and predictor.terms:
        return Logistic(parents, predictor)
    if (
        fields["family"] == "regression"
        and 0 < fields["deviation"] < math.inf
        and "states" not in fields
    ):
        return Regression(parents, predictor, float(fields["deviation"]))
    raise ValueError(f"it is no valid {fields['family']!r} family")


def parse_json(text: str) -> Model:
    """Raises ValueError, KeyError or TypeError."""
    document = json.loads(text)
    if not isinstance(document, dict) or (document.get("format"), document.get("version")) != (
        _FORMAT,
        _VERSION,
    ):
        raise ValueError(f"it does not say that it is an {_FORMAT} of version {_VERSION}")
    variables = document["variables"]
    model = Model(
        [str(fields["name"]) for fields in variables],
        [list(map(str, fields.get("states", ()))) for fields in variables],
        [],
        {
            n: _read_transform(v["transform"])
            for n, v in enumerate(variables)
            if v["family"] == "regression"
        },
    )
    number_of = {name: number for number, name in enumerate(model.names)}
    if not 0 < len(number_of) == len(variables):
        raise ValueError("its variables need names that differ")
    for fields in variables:
        try:
            model.families.append(_read_family(fields, model, number_of))
        except (KeyError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"in {fields['name']!r}, {cause}") from error
    return model
