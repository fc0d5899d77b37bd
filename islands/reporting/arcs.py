"""Describe the arcs for the page's table and picture, and for the CSV file that it offers."""

from collections.abc import Mapping
from typing import Any

from islands.causal.arc_effects import is_ordered
from islands.common.files import as_csv
from islands.data.layout import Layout
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import Variable
from islands.data.schema.timing import arc_cells, arc_header
from islands.model.graphs.structure import Structure
from islands.reporting.directions import MIN_SHAPE_LEAD

# The facts that the page needs. The sentence has the size and its interval.
_SHOWN = (
    "score_lost",
    "rows",
    "in_words",
    "shape_lead",
    "prior",
    "strength",
    "direction",
    "hidden_causes",
)


def _sign(sign: str, parent: Variable, child: Variable) -> str:
    """Return the sign of an effect, unless it is only that of some contrast between states."""
    return sign if sign == "spread" or (is_ordered(parent) and is_ordered(child)) else ""


def describe_arcs(
    variables: list[Variable], layout: Layout, graph: Structure, bases: Mapping[Arc, str]
) -> tuple[list[dict[str, Any]], str]:
    """Return the arcs of `graph.facts` in their order, as data and as the text of a CSV file.

    `bases` has what each directed arc rests on. A lagged arc is `from` its variable, with a `lag`.
    """
    number_of = {variable.name: number for number, variable in enumerate(variables)}
    has_lags = layout.n_lags > 0
    arcs = []
    rows = []
    for arc, facts in graph.facts.items():
        parent, child = (number_of[name] for name in arc)
        has_lead = (facts.get("shape_lead") or 0) > MIN_SHAPE_LEAD
        basis = bases.get(arc, "shape" if has_lead else "")
        described = {
            "from": variables[layout.variable(parent)].name,
            "to": arc[1],
            "lag": variables[parent].lag,
            "directed": arc in bases,
            "basis": basis,
            "sign": _sign(facts.get("sign", ""), variables[parent], variables[child]),
        }
        described |= {key: facts[key] for key in _SHOWN if key in facts}
        if "meaning" in facts and not facts["in_words"]:
            described["in_words"] = facts["meaning"]
        arcs.append(described)
        marks = (str(own).upper() for own in (arc in bases, basis == "required"))
        rows.append((*arc_cells(arc, has_lags), *marks, basis, *facts.values()))
    columns = next(iter(graph.facts.values()), {})
    return arcs, as_csv([*arc_header(has_lags), "directed", "required", "rests_on", *columns], rows)
