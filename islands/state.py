"""State as a flat mapping from paths to arrays, which is how HDF5 holds it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

State = dict[str, np.ndarray]


def under(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    return {f"{prefix}/{name}": array for name, array in state.items()}


def part(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    start = f"{prefix}/"
    return {name.removeprefix(start): state[name] for name in state if name.startswith(start)}


def as_bytes(value: Any) -> np.ndarray:
    """JSON in a byte array, which HDF5 checksums, unlike its strings and attributes."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_bytes(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())
