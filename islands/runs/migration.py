"""Checkpoints of earlier formats, brought to the present format as they are read."""

import re

import numpy as np

from islands.state import State, as_bytes, from_bytes

_RENAMED = {
    "completion/values": "imputation/codes",
    "completion/": "imputation/",
    "replicates/": "bootstrap/",
    "brood/": "offspring/",
}
_SIGN_OF_ZERO = re.compile(r"-(?=0[,\]])")


def _renamed(arrays: State) -> State:
    for old, new in _RENAMED.items():
        arrays = {name.replace(old, new): array for name, array in arrays.items()}
    return arrays


def _from_format_1(arrays: State) -> State:
    arrays, metadata = _renamed(arrays), from_bytes(arrays["metadata"])
    metadata["kind"], task = "run", "search"
    if "bootstrap/wanted" in arrays:
        metadata["kind"] = task = "bootstrap"
        arrays["bootstrap/wanted"] = arrays["bootstrap/wanted"].reshape(())
    metadata["progress"]["task"] = task if metadata["progress"]["ranks"] else ""
    metadata["warnings"] = []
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
    # Only these messages tell which columns were dates.
    messages = "\n".join([*metadata["notes"], *metadata["warnings"]])
    for variable in metadata["variables"]:
        is_date = f"Took {variable['name']!r} for a measurement, in " in messages
        variable["date_format"] = "" if is_date else None
        variable["dtype"] = None
        if variable["cut_points"]:  # a cut point of 0 could be spelled -0
            variable["states"] = [_SIGN_OF_ZERO.sub("", state) for state in variable["states"]]
    return arrays | {"metadata": as_bytes(metadata)}


def migrate_record(arrays: State, version: int) -> State:
    for migrate in (_from_format_1, _from_format_2)[version - 1 :]:
        arrays = migrate(arrays)
    return arrays


def migrate_island(state: State, version: int) -> State:
    if version > 1 or "counters" not in state:
        return state
    counters = from_bytes(state["counters"])
    return _renamed(state) | {"counters": as_bytes(counters.pop("tally") | counters)}
