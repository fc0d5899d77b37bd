"""State as a flat mapping from paths to arrays, which is how HDF5 holds it."""

import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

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


class Deflated(NamedTuple):
    """An array as HDF5's shuffle and deflate filters store it. The stream has a checksum."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    stream: bytes


Packed = Mapping[str, np.ndarray | Deflated]


def deflated(state: State) -> Packed:
    """Each rank packs its own state, so that rank 0 has only to write it."""
    return {name: _deflate(a) if a.size and a.ndim else a for name, a in state.items()}


def _deflate(array: np.ndarray) -> Deflated:
    planes = np.ascontiguousarray(array).view(np.uint8).reshape(-1, array.itemsize).T
    return Deflated(array.shape, array.dtype, zlib.compress(planes.tobytes(), level=1))
