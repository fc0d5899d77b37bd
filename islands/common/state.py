"""Represent saved state as a flat mapping from paths to arrays, as an HDF5 file stores it."""

import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

State = dict[str, np.ndarray]


def under(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    """Return the state with `prefix/` put before each path, to nest it in a larger state."""
    return {f"{prefix}/{name}": array for name, array in state.items()}


def part(prefix: str, state: Mapping[str, np.ndarray]) -> State:
    """Return the entries under `prefix/`, without that prefix. This is the inverse of `under`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): state[name] for name in state if name.startswith(start)}


def with_part(state: Mapping[str, np.ndarray], prefix: str, own: Mapping[str, np.ndarray]) -> State:
    """Return the state with `own` in the place of its entries under `prefix/`."""
    others = {name: state[name] for name in state if not name.startswith(f"{prefix}/")}
    return others | under(prefix, own)


def as_bytes(value: Any) -> np.ndarray:
    """Encode a value as JSON in a byte array, since HDF5 checksums arrays but not strings."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_bytes(array: np.ndarray) -> Any:
    """Decode a value that `as_bytes` encoded."""
    return json.loads(array.tobytes())


class Deflated(NamedTuple):
    """An array compressed as by HDF5's shuffle and deflate filters. The stream has a checksum."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    stream: bytes


Packed = Mapping[str, np.ndarray | Deflated]


def deflated(state: State) -> Packed:
    """Compress each array of a state, except scalars and empty arrays.

    Every rank compresses its own state in parallel, so that rank 0 only has to write the bytes.
    """
    return {
        name: _deflate(array) if array.size and array.ndim else array
        for name, array in state.items()
    }


def _deflate(array: np.ndarray) -> Deflated:
    # HDF5's shuffle filter stores the first byte of every element, then the second, and so on.
    planes = np.ascontiguousarray(array).view(np.uint8).reshape(-1, array.itemsize).T
    return Deflated(array.shape, array.dtype, zlib.compress(planes.tobytes(), level=1))


def inflated(array: np.ndarray | Deflated) -> np.ndarray:
    """Return one entry of a packed state as an ordinary array."""
    if not isinstance(array, Deflated):
        return array
    planes = np.frombuffer(zlib.decompress(array.stream), np.uint8)
    by_element = np.ascontiguousarray(planes.reshape(array.dtype.itemsize, -1).T)
    return by_element.view(array.dtype).reshape(array.shape)
