"""Everything that checkpoints of earlier formats need. They are converted as they are read."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from islands.common.state import State, as_bytes, from_bytes
from islands.data.knowledge.knowledge import Knowledge
from islands.data.layout import Layout
from islands.data.schema.dataset import DataMatrix
from islands.learning.problem import Problem
from islands.learning.scores.profiling import profiles_of
from islands.running.checkpoints.format import continuous_fields

_FORMAT_1_NAMES = {
    "completion/values": "imputation/codes",
    "completion/": "imputation/",
    "replicates/": "bootstrap/",
}
_SIGN_OF_ZERO = re.compile(r"-(?=0[,\]])")


def _from_format_1(arrays: State) -> State:
    for old, new in _FORMAT_1_NAMES.items():
        arrays = {name.replace(old, new): array for name, array in arrays.items()}
    metadata = from_bytes(arrays["metadata"])
    if "bootstrap/wanted" in arrays:
        metadata["kind"] = "bootstrap"
        task = "bootstrap"
        arrays["bootstrap/wanted"] = arrays["bootstrap/wanted"].reshape(())
    else:
        metadata["kind"] = "run"
        task = "search"
    metadata["progress"]["task"] = task if metadata["progress"]["ranks"] else ""
    metadata["warnings"] = []
    # Format 1 had no continuous variables: it cut every such column into bins.
    for variable in metadata["variables"]:
        variable["kind"] = variable["kind"].replace("measurement", "binned")
    if "imputation/codes" in arrays:
        arrays["imputation/values"] = np.zeros(0)
        arrays["imputation/nodes"] = np.arange(len(arrays["codes"]))
    return arrays | {
        "metadata": as_bytes(metadata),
        "values": np.zeros((0, arrays["codes"].shape[1])),
        "experiments": np.zeros(0, np.int32),
        "targets": np.zeros((0, 2), np.int64),
    }


def _from_format_2(arrays: State) -> State:
    metadata = from_bytes(arrays["metadata"])
    # Format 2 recorded which columns were dates only in these messages.
    messages = "\n".join([*metadata["notes"], *metadata["warnings"]])
    for variable in metadata["variables"]:
        is_date = f"Took {variable['name']!r} for a measurement, in " in messages
        variable["date_format"] = "" if is_date else None
        variable["dtype"] = None
        if variable["cut_points"]:  # a cut point of 0 could be spelled -0
            variable["states"] = [_SIGN_OF_ZERO.sub("", state) for state in variable["states"]]
    _unmark_unconstrained_sums(metadata["variables"], arrays["required"])
    for variable in metadata["variables"]:
        variable.pop("curved_parents", None)
    for island in metadata["islands"]:
        island.setdefault("migrant_gain", None)
    metadata["progress"]["preparation_seconds"] = 0.0
    metadata["has_stale_scores"] = False
    # Format 2 took all rows for independent.
    metadata["timing"] = {"n_lags": 0, "penalty_factor": 1.0}
    no_order = np.zeros(0, np.int64)
    return arrays | {"metadata": as_bytes(metadata), "steps": no_order, "blocks": no_order}


def _from_format_3(arrays: State) -> State:
    metadata = from_bytes(arrays["metadata"])
    is_flexible = metadata["options"]["score"] == "mdl"
    _profile_anew(metadata["variables"], arrays, is_flexible)
    # The MDL score of continuous variables has changed since.
    metadata["has_stale_scores"] |= is_flexible and len(arrays["values"]) > 0
    return arrays | {"metadata": as_bytes(metadata)}


def _profile_anew(variables: list[dict[str, Any]], arrays: State, is_flexible: bool) -> None:
    """Give each continuous variable, and its lagged copies, the profile that is used today."""
    arity = np.array([len(variable["states"]) for variable in variables])
    data = DataMatrix(
        arrays["codes"], arrays["values"], arity, arrays["experiments"], arrays["targets"]
    )
    profiles = profiles_of(data, is_flexible)
    layout = Layout.of_width(len(variables), max(own.get("lag", 0) for own in variables), 0)
    for column in profiles:
        variables[column] |= continuous_fields(*profiles[layout.variable(column)])


def _unmark_unconstrained_sums(variables: list[dict[str, Any]], required: np.ndarray) -> None:
    """Forget the sources of a continuous derived column if the run did not require their arcs.

    Today's search might require them, and the stored graphs would then break its constraints.
    """
    arcs = {(variables[parent]["name"], child) for parent, child in required.tolist()}
    for node, variable in enumerate(variables):
        sources = variable.get("sources", [])
        if not variable["states"] and not arcs.issuperset((name, node) for name in sources):
            variable["sources"] = []


def migrate_record(arrays: State, version: int) -> State:
    """Convert the arrays of a record from format `version` to the present format.

    A step sets `has_stale_scores` in the metadata if the run's score has been redefined since.
    """
    for migrate in (_from_format_1, _from_format_2, _from_format_3)[version - 1 :]:
        arrays = migrate(arrays)
    return arrays


def migrate_island(arrays: State, version: int) -> State:
    """Convert the stored arrays of one island from format `version` to the present format.

    Formats 1 and 2 kept the working state among the other arrays, where it is now ignored.
    """
    if version > 2:
        return arrays
    is_of_search = "counters" in arrays and "epochs" not in arrays
    if not is_of_search:
        return {}
    counters = from_bytes(arrays["counters"])
    counters |= counters.pop("tally", {})  # format 1 nested them
    counters.setdefault("migrant_gain", 0.0)
    return arrays | {"counters": as_bytes(counters)}


def comparable_knowledge(saved: Problem, new: Knowledge) -> tuple[Knowledge, Knowledge]:
    """Return the saved and the new constraints, without those that cannot be compared.

    Format 2 merged the constraints of a derived column into the user's own, so what the user said
    about that column is lost. Such a column can be recognised by being forbidden as its own parent.
    """
    merged = [node for node in saved.identities.sources if saved.knowledge.forbids(node, node)]
    if not merged:
        return saved.knowledge, new
    return _without_nodes(saved.knowledge, merged), _without_nodes(new, merged)


def _without_nodes(knowledge: Knowledge, nodes: list[int]) -> Knowledge:
    """Return the knowledge without the constraints that involve these variables."""
    is_kept = ~np.isin(np.arange(knowledge.n_nodes), nodes)
    forbidden = knowledge.forbidden
    if len(forbidden):
        forbidden = forbidden[is_kept] & np.packbits(is_kept, bitorder="little")
    return replace(
        knowledge,
        required=knowledge.required[is_kept[knowledge.required].all(axis=1)],
        forbidden=forbidden if forbidden.any() else np.zeros((0, 0), np.uint8),
        start=knowledge.start[is_kept[knowledge.start].all(axis=1)],
    )
