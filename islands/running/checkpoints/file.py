"""Write and read a checkpoint: one HDF5 file with a run's record and its islands."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import bncore
from islands.common.errors import InputError
from islands.common.state import Deflated, Packed, State, part, under
from islands.running.checkpoints.format import (
    FORMAT_VERSION,
    WORKING,
    island_arrays,
    island_from,
    record_arrays,
    record_from,
)
from islands.running.checkpoints.migration import migrate_island, migrate_record
from islands.running.tasks.record import Record

_CHUNK_BYTES = 1 << 26


def source_fingerprint(packages: Iterable[Path]) -> bytes:
    """Return a hash of all the Python source in these folders, wherever they are installed."""
    digest = hashlib.sha256()
    for package in packages:
        for source in sorted(package.rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest().encode()


# This is computed on import, since the files might be upgraded while a long job runs.
CODE_FINGERPRINT = source_fingerprint([Path(__file__).parents[2], Path(bncore.__file__).parent])


class DamagedCheckpoint(Exception):
    """A checkpoint cannot be read, or fails a checksum."""


class _DeferringFile(io.FileIO):
    """A file that raises a write error only when it is closed, since HDF5 can crash on one."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        length = len(rest)
        try:
            while rest and not self._failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return length

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._failure:
            raise self._failure


def _store(file: h5py.File, group: str, arrays: Packed) -> None:
    """Write arrays into a group. Each one that has any data gets a checksum."""
    for name, array in arrays.items():
        path = f"{group}/{name}"
        if isinstance(array, Deflated):
            dataset = file.create_dataset(
                path, array.shape, array.dtype, chunks=array.shape, shuffle=True, compression="gzip"
            )
            dataset.id.write_direct_chunk((0,) * len(array.shape), array.stream)
        elif array.size and array.ndim:
            rows = min(len(array), max(1, _CHUNK_BYTES * len(array) // array.nbytes))
            file.create_dataset(path, data=array, chunks=(rows, *array.shape[1:]), fletcher32=True)
        else:
            file[path] = array


def _fetch(group: h5py.Group, skip: str | None = None) -> State:
    """Read all the arrays below a group, except those in its member `skip`."""
    arrays: State = {}
    for name in group:
        if name == skip:
            continue
        item = group[name]
        if isinstance(item, h5py.Group):
            arrays |= under(name, _fetch(item))
        else:
            arrays[name] = item[...]
    return arrays


def write_checkpoint(path: Path, record: Record, islands: Iterable[Packed]) -> None:
    """Write a checkpoint. Each island is written as it arrives, so rank 0 holds one at a time."""
    # From version 1.10 of its file format, HDF5 also checksums its own structure.
    with _DeferringFile(path, "w+") as raw, h5py.File(raw, "w", libver="v110") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["code_fingerprint"] = np.bytes_(CODE_FINGERPRINT)
        _store(file, "run", record_arrays(record))
        for number, state in enumerate(islands):
            _store(file, f"islands/{number}", island_arrays(state, record.progress.task))


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    """Open a checkpoint, and turn any failure to make sense of it into DamagedCheckpoint."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has checkpoint format {version}, and this release of islands reads "
                    f"up to format {FORMAT_VERSION}; upgrade islands"
                )
            yield file
    except (InputError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise DamagedCheckpoint(f"{path} is damaged ({error})") from error


def read_format_version(path: Path) -> int:
    """Return the version of the format in which a checkpoint was written."""
    with _opened(path) as file:
        return int(file.attrs["format_version"])


def read_record(path: Path, check_islands: bool) -> Record:
    """Read a checkpoint's record. With `check_islands`, also verify every island's checksums."""
    with _opened(path) as file:
        record = record_from(migrate_record(_fetch(file["run"]), file.attrs["format_version"]))
        # `file.get` is no use here, because it treats a damaged group as an absent one.
        if check_islands and "islands" in file:
            for number in file["islands"]:
                _fetch(file["islands"][number])
        return record


def read_island(path: Path, number: int, only: str = "") -> State:
    """Read the state of rank `number`, which is empty if it had no work in progress.

    The working state is left out unless this very code wrote it. `only` names a lasting part of
    the state, such as "best", to be returned alone.
    """
    with _opened(path) as file:
        name = f"islands/{number}"
        if name not in file:
            return {}
        is_same_code = file.attrs.get("code_fingerprint") == CODE_FINGERPRINT
        arrays = _fetch(file[name], skip=None if is_same_code and not only else WORKING)
        state = island_from(migrate_island(arrays, file.attrs["format_version"]))
        return part(only, state) if only else state
