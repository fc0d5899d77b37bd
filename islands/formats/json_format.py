"""A fitted model, exactly, as JSON. docs/model.md gives the layout."""

import json
from collections.abc import Iterator

from islands.data.schema.timing import lagged_name
from islands.formats.json_migration import migrate_version_1
from islands.model.families.family import Family
from islands.model.families.kinds import FAMILIES
from islands.model.families.terms import Fields, JsonVariables
from islands.model.network import Network

_FORMAT = "islands model"
_VERSION = 3


def variable_fields(network: Network, node: int) -> Fields:
    """Return the JSON of one variable, with its family."""
    family = network.families[node]
    fields: Fields = {
        "name": network.names[node],
        "parents": [network.names[parent] for parent in family.parents],
        "family": family.kind,
    }
    if network.states[node]:
        fields["states"] = network.states[node]
    return fields | family.to_json(network.names)


def json_lines(network: Network, training: Fields | None = None) -> Iterator[str]:
    """Yield a model's JSON, with one line for each variable, and any facts of its `training`."""
    lags = f'"lags": {network.n_lags}, ' if network.n_lags else ""
    factors = f'"factors": {network.n_factors}, ' if network.n_factors else ""
    yield f'{{"format": "{_FORMAT}", "version": {_VERSION}, {lags}{factors}"variables": ['
    for node in range(len(network.names)):
        line = json.dumps(variable_fields(network, node), ensure_ascii=False)
        yield f"  {line}{',' * (node + 1 < len(network.names))}"
    yield f'], "training": {json.dumps(training, ensure_ascii=False)}}}' if training else "]}"


def _read_family(fields: Fields, node: int, known: JsonVariables) -> Family:
    kind = next((own for own in FAMILIES if own.kind == fields["family"]), None)
    if kind is None or kind.is_categorical != bool(known.arity[node]):
        raise ValueError(f"it is no valid {fields['family']!r} family")
    # A family may name only its own parents.
    parents = {name: known.number_of[name] for name in fields["parents"]}
    return kind.from_json(fields, node, known._replace(number_of=parents))


def _check_factors(network: Network) -> None:
    """Raise ValueError unless the hidden factors are continuous, with only nodes as parents."""
    if not (isinstance(network.n_factors, int) and 0 <= network.n_factors < len(network.names)):
        raise ValueError("its factors must be a whole number, below that of its variables")
    factors = range(len(network.names))[len(network.names) - network.n_factors :]
    parents = (parent for node in factors for parent in network.families[node].parents)
    if any(network.states[node] for node in factors) or max(parents, default=-1) >= network.n_nodes:
        raise ValueError("a hidden factor must be continuous, with no factor or copy as a parent")


def _check_lags(network: Network) -> None:
    """Raise ValueError unless the variables are followed by their copies, one lag after another."""
    if not (isinstance(network.n_lags, int) and 0 <= network.n_lags < len(network.names)):
        raise ValueError("its lags must be a whole number from 0 up")
    layout = network.layout
    sources = {copy: layout.variable(copy) for copy in layout.copies} if layout.n_nodes else {}
    is_unrolled = layout.width == len(network.names) and all(
        network.names[copy] == lagged_name(network.names[node], layout.lag(copy))
        and network.states[copy] == network.states[node]
        for copy, node in sources.items()
    )
    if not is_unrolled or any(network.parents[copy] for copy in layout.copies):
        raise ValueError("each variable needs a copy without parents for each of its lags")


def parse_json(text: str) -> Network:
    """Read a model of any version, or raise ValueError, KeyError or TypeError."""
    return parse_with_training(text)[0]


def parse_with_training(text: str) -> tuple[Network, Fields | None]:
    """Read a model as `parse_json` does, and return it with any facts of its training."""
    document = json.loads(text)
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f"it does not say that it is an {_FORMAT}")
    if document.get("version") not in range(1, _VERSION + 1):
        raise ValueError(f"this release reads versions 1 to {_VERSION} of an {_FORMAT}")
    variables = document["variables"]
    if document["version"] == 1:
        migrate_version_1(variables)
    network = read_variables(variables, document.get("lags", 0), document.get("factors", 0))
    return network, document.get("training")


def read_variables(variables: list[Fields], n_lags: int, n_factors: int) -> Network:
    """Read a model from the JSON of its variables."""
    names = [str(fields["name"]) for fields in variables]
    states = [list(map(str, fields.get("states", ()))) for fields in variables]
    number_of = {name: number for number, name in enumerate(names)}
    if not 0 < len(number_of) == len(variables):
        raise ValueError("its variables need names that differ")
    known = JsonVariables(number_of, list(map(len, states)))
    families = []
    for node, fields in enumerate(variables):
        try:
            families.append(_read_family(fields, node, known))
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"in {fields['name']!r}, {cause}") from error
    network = Network(names, states, families, n_lags, n_factors)
    _check_factors(network)
    _check_lags(network)
    return network
